package fleet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/control/inspection"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// resolveTime bounds the DNS queries for the BMCs of one lookup.
const resolveTime = 5 * time.Second

func underInspection(n *model.Node) bool {
	return n.Agent.Expected && (n.State == lifecycle.Inspecting || n.State == lifecycle.InspectWait)
}

// identify returns the node that posted a report, or nil if nothing in it is
// known. Evidence that points at two nodes is taken for neither.
func (f Agents) identify(ctx context.Context, nodeUUID string, report *inspection.Report) (*model.Node, error) {
	r, macs, bmcs := f.s.Store.Read(ctx), report.MACs(), report.BMCs()
	if nodeUUID == "" && len(macs) == 0 && len(bmcs) == 0 {
		return nil, model.Invalid.Errorf("A lookup needs a valid MAC address, a BMC address or a node_uuid.")
	}
	ports, err := store.Ports.Where(r, store.In("address", macs...))
	if err != nil {
		return nil, err
	}
	for _, p := range ports {
		if nodeUUID != "" && p.NodeUUID != nodeUUID {
			return nil, errNoNode
		}
		nodeUUID = p.NodeUUID
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTime)
	defer cancel()
	// Names are resolved only where they can decide something.
	owners, err := withBMC(ctx, r, bmcs, nodeUUID == "", store.In("provision_state", lifecycle.Inspecting, lifecycle.InspectWait))
	switch {
	case err != nil:
		return nil, err
	case nodeUUID == "" && len(owners) == 0:
		return nil, nil
	case nodeUUID == "" && len(owners) > 1:
		return nil, errNoNode
	case nodeUUID == "":
		nodeUUID = owners[0]
	}
	n, err := f.find(r, nodeUUID, nil)
	if err == nil && len(owners) > 0 && !hasBMC(ctx, n, bmcs, true) {
		return nil, errNoNode
	}
	return n, err
}

// withBMC lists the nodes that meet cond and have a BMC at one of the addresses.
func withBMC(ctx context.Context, r store.Reader, bmcs []netip.Addr, resolve bool, cond store.Cond) ([]string, error) {
	if len(bmcs) == 0 {
		return nil, nil
	}
	nodes, err := store.Nodes.List(r, store.Query{Where: []store.Cond{cond}, Columns: []string{"driver_info"}})
	var owners []string
	for _, n := range nodes {
		if hasBMC(ctx, n, bmcs, resolve) {
			owners = append(owners, n.UUID)
		}
	}
	if err == nil && ctx.Err() != nil {
		// A name that was not tried might have made a second match.
		err = model.Unavailable.Errorf("The names of the BMCs could not be resolved in time.")
	}
	return owners, err
}

func hasBMC(ctx context.Context, n *model.Node, bmcs []netip.Addr, resolve bool) bool {
	return slices.ContainsFunc(inspection.BMCHosts(n.DriverInfo), func(host string) bool {
		address, err := netip.ParseAddr(host)
		addresses := []netip.Addr{address}
		if err != nil && resolve {
			addresses, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", host) // An unknown name matches nothing.
		}
		return slices.ContainsFunc(addresses, func(a netip.Addr) bool { return slices.Contains(bmcs, a.WithZone("").Unmap()) })
	})
}
