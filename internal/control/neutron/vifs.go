package neutron

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/openstack"
	"github.com/ingot-metal/ingot/internal/store"
)

// A Choice limits a VIF to one port or one group, by UUID.
type Choice struct{ Port, Group string }

// Choose returns the free link that suits a VIF best: one on its physical
// network, then a group, then a port with pxe_enabled.
func (w *Wiring) Choose(choice Choice, physical []string) (Link, error) {
	var best Link
	bestScore, reasons := -1, ""
	for _, l := range w.Links {
		named := (l.Group != nil && l.Group.UUID == choice.Group) || (l.Group == nil && l.Ports[0].UUID == choice.Port)
		if choice != (Choice{}) && !named {
			continue
		}
		if why := w.taken(l, physical); why != "" {
			reasons += fmt.Sprintf("; %s will not do, since %s", l, why)
			continue
		}
		score := 0
		for _, merit := range []bool{slices.Contains(physical, l.physical()), l.Group != nil, l.Group != nil || l.Ports[0].PXEEnabled} {
			if score *= 2; merit {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = l, score
		}
	}
	if bestScore < 0 {
		return best, model.Invalid.Errorf("Node %s has not enough free physical ports%s.", w.Node.Label(), model.Shorten(reasons, 1000))
	}
	return best, nil
}

// taken says why a link cannot get a VIF, or returns "".
func (w *Wiring) taken(l Link, physical []string) string {
	if why := w.unfit(l); why != "" {
		return why
	}
	hasVIF := func(p *model.Port) bool { return Link{Ports: []*model.Port{p}}.VIF() != "" }
	switch {
	case l.VIF() != "" || slices.ContainsFunc(l.Ports, hasVIF):
		return "it has a VIF"
	case !reaches(l, physical):
		return "it is on another physical network"
	case l.Group != nil:
		return ""
	}
	// A group's ports stand alone only once one of them has a VIF of its own.
	for _, other := range w.Links {
		if g := other.Group; g != nil && g.UUID == l.Ports[0].PortGroupUUID && (other.VIF() != "" || !slices.ContainsFunc(other.Ports, hasVIF)) {
			return "it is in a port group"
		}
	}
	return ""
}

// Plug picks a link for a VIF that the context's asker may see, and gives the
// VIF the link's address. With connect, it binds the VIF too.
func (f *Fabric) Plug(ctx context.Context, w *Wiring, vif string, choice Choice, connect bool) (Link, error) {
	if _, err := w.Choose(choice, nil); err != nil {
		return Link{}, err
	}
	port, err := f.Neutron.VisiblePort(ctx, vif)
	switch {
	case errors.Is(err, model.NotFound):
		return Link{}, model.Invalid.Errorf("Neutron has no port %s that this project may use.", vif)
	case err != nil:
		return Link{}, err
	case (port.Host != "" && port.Host != w.Node.UUID) || port.Name == f.Mark:
		return Link{}, model.Invalid.Errorf("The Neutron port %s is in use by another host.", vif)
	}
	var physical []string
	if slices.ContainsFunc(w.Links, func(l Link) bool { return l.physical() != "" }) {
		if physical, err = f.Neutron.PhysicalNetworksOf(ctx, port); err != nil {
			return Link{}, err
		}
	}
	l, err := w.Choose(choice, physical)
	switch {
	case err != nil:
		return l, err
	case connect:
		if err = f.bind(ctx, w, l, vif, nil); err == nil {
			_, err = f.Pending(ctx, w.Node)
		}
		if err != nil {
			err = errors.Join(err, f.Unplug(ctx, w, vif))
		}
		return l, err
	case port.Host != "":
		err = f.unbind(ctx, port)
	}
	if err == nil && l.mac() != "" {
		err = f.Neutron.UpdatePort(ctx, vif, openstack.PortFields{MAC: l.mac()})
	}
	return l, err
}

// SetVIF records a link's VIF, or that it has none.
func SetVIF(tx *store.Tx, l Link, vif string) (err error) {
	set := func(info *model.Object) error {
		if *info = info.Without(model.TenantNetwork.VIFKey()); vif != "" {
			*info = info.With(model.TenantNetwork.VIFKey(), vif)
		}
		return nil
	}
	if l.Group != nil {
		_, err = store.PortGroups.Change(tx, l.Group.UUID, func(g *model.PortGroup) error { return set(&g.InternalInfo) })
	} else {
		_, err = store.Ports.Change(tx, l.Ports[0].UUID, func(p *model.Port) error { return set(&p.InternalInfo) })
	}
	return err
}

// Free returns an error while Hold has the node.
func Free(n *model.Node) error {
	if until := n.Network.HeldUntil; !until.IsZero() && time.Now().Before(until) {
		return model.Locked.Errorf("Node %s is locked while its Neutron ports are changed; please retry.", n.Label())
	}
	return nil
}

// A Change works on a node's Neutron ports, and returns what records its success.
type Change func(context.Context, *Wiring) (record func(*store.Tx, *model.Node) error, err error)

// Hold runs a change on a node that has no operation, and keeps one from
// starting meanwhile. admit can refuse the node.
func (f *Fabric) Hold(ctx context.Context, ident string, admit func(*Wiring) error, change Change) error {
	// A request that is given up on may still be carried out, so the hold lasts longer than the work.
	patience := f.Neutron.Timeout()
	until := model.Now().Add(3 * patience)
	var w *Wiring
	err := f.Store.Write(ctx, func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, ident, func(n *model.Node) (err error) {
			if w, err = Read(tx.Reader, n); err != nil {
				return err
			}
			if err := admit(w); err != nil {
				return err
			}
			if n.State.Passing() {
				return model.Locked.Errorf("Node %s is locked by its operation; please retry when it has ended.", n.Label())
			}
			err, n.Network.HeldUntil = Free(n), until
			return err
		})
		return err
	})
	if err != nil {
		return err
	}
	// A client that goes away must not leave the change half done.
	ctx = context.WithoutCancel(ctx)
	working, cancel := context.WithDeadline(ctx, until.Add(-patience))
	defer cancel()
	write, failure := change(working, w)
	end := func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, w.Node.UUID, func(n *model.Node) error {
			if !n.Network.HeldUntil.Equal(until) || Free(n) == nil {
				return model.Unavailable.Errorf("The change of the ports of node %s took too long, and was not recorded.", n.Label())
			}
			if n.Network.HeldUntil = (time.Time{}); failure == nil {
				return write(tx, n)
			}
			return nil
		})
		return err
	}
	if err := f.Store.Write(ctx, end); failure == nil {
		return err
	}
	return failure
}
