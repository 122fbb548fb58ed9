package fleet

import (
	"context"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// Servers tells of the servers that share the database.
type Servers struct{ Records[model.Conductor] }

// Get returns a server by its host name.
func (f Servers) Get(ctx context.Context, in Tx, host string) (*model.Conductor, error) {
	return f.table.GetBy(f.s.read(ctx, in), "uuid", host)
}

// CheckHealth returns an error unless the database can be read and written.
func (f Servers) CheckHealth(ctx context.Context) error { return f.s.Store.CheckHealth(ctx) }

// Conductor returns the host that looks after a node, or "" if its group has no live server.
func (f Servers) Conductor(n *model.Node) string {
	if conductor := f.s.Store.Roster().Conductor(n); conductor != nil {
		return conductor.Host
	}
	return ""
}

// HardwareTypes are those that this server offers.
func (f Servers) HardwareTypes() driver.Registry { return f.s.Machines.Registry }

// HostsByDriver lists the live servers that offer each hardware type.
func (f Servers) HostsByDriver(ctx context.Context) (map[string][]string, error) {
	conductors, err := f.table.Where(f.s.Store.Read(ctx))
	if err != nil {
		return nil, err
	}
	self := f.s.Store.Roster().Self
	hosts := map[string][]string{}
	for _, name := range self.Drivers {
		hosts[name] = []string{self.Host}
	}
	for _, other := range conductors {
		if other.UUID == self.Host || !time.Now().Before(other.AliveUntil) {
			continue
		}
		for _, name := range other.Drivers {
			hosts[name] = append(hosts[name], other.UUID)
		}
	}
	return hosts, nil
}

// BetterPlaced returns the servers that should answer a request about a node
// instead of this one, if any. A request is never forwarded twice.
func (f Servers) BetterPlaced(ctx context.Context, n *model.Node, where schema.Forwarding, forwarded bool) ([]model.Server, error) {
	roster := f.s.Store.Roster()
	inGroup := n.ConductorGroup == roster.Self.Group
	if inGroup && (where == schema.ToGroup || forwarded || roster.Mine(n)) {
		return nil, nil
	}
	if forwarded {
		return nil, model.Unavailable.Errorf("Node %s has just moved to another conductor group. Try again.", n.Label())
	}
	roster, err := f.s.Store.Read(ctx).Roster()
	if err != nil {
		return nil, err
	}
	switch conductor := roster.Conductor(n); {
	case conductor == nil:
		return nil, model.NoConductor(model.NotFound, n)
	case roster.IsSelf(*conductor):
		return nil, nil
	case where == schema.ToConductor:
		return []model.Server{*conductor}, nil
	default:
		return roster.Group(*conductor), nil
	}
}
