package api

import (
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/forward"
	"github.com/ingot-metal/ingot/internal/store"
)

// nearHardware lists the starts of the paths, under a node, whose answer needs
// the node's BMC, or the files and settings of the servers that reach it.
var nearHardware = []string{"states/", "management/", "vmedia", "vendor_passthru", "validate", "plan", "steps", "console", "vifs"}

// forwarding makes the routes that need a node's hardware run on a server of
// the node's conductor group.
func forwarding(routes []route) []route {
	for i, r := range routes {
		_, rest, ofNode := strings.Cut(r.path, "/v1/nodes/{ident}/")
		if !ofNode || !slices.ContainsFunc(nearHardware, func(start string) bool { return strings.HasPrefix(rest, start) }) {
			continue
		}
		// A serial line has one client, so only the node's own conductor opens it.
		console := strings.Contains(rest, "console")
		routes[i].handle = func(c *call) error {
			servers, err := c.betterPlaced(console)
			switch {
			case err != nil:
				return err
			case servers == nil:
				return r.handle(c)
			}
			c.status, err = c.api.Peers.Forward(c.ResponseWriter, c.request, c.caller, servers)
			return err
		}
	}
	return routes
}

// betterPlaced returns the servers that should answer instead of this one, if any.
func (c *call) betterPlaced(onlyConductor bool) ([]model.Server, error) {
	n, err := (&resource[model.Node]{table: store.Nodes, namedSince: nodeNames}).fetch(c)
	if model.KindOf(err) != "" {
		return nil, nil //nolint:nilerr // The route has its own way to refuse.
	} else if err != nil {
		return nil, err
	}
	roster := c.api.Store.Roster()
	if n.ConductorGroup == roster.Self.Group && (!onlyConductor || roster.Mine(n) || forward.Forwarded(c.request)) {
		return nil, nil
	}
	if forward.Forwarded(c.request) {
		return nil, model.Unavailable.Errorf("Node %s has just moved to another conductor group. Try again.", n.Label())
	}
	if roster, err = c.read().Roster(); err != nil {
		return nil, err
	}
	switch conductor := roster.Conductor(n); {
	case conductor == nil:
		return nil, model.NoConductor(model.NotFound, n)
	case roster.IsSelf(*conductor):
		return nil, nil
	case onlyConductor:
		return []model.Server{*conductor}, nil
	default:
		return roster.Group(*conductor), nil
	}
}
