package fleet

import (
	"context"
	"errors"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/control/neutron"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

const maxVIFs = 256

// VIFs lists the tenant's network ports that belong to a node.
func (f Nodes) VIFs(ctx context.Context, n *model.Node) (vifs []string, err error) {
	if !n.UsesNeutron() {
		return n.VIFs, nil
	}
	w, err := neutron.Read(f.s.Store.Read(ctx), n)
	if err != nil {
		return nil, err
	}
	for _, l := range w.Attached() {
		vifs = append(vifs, l.VIF())
	}
	return vifs, nil
}

// AttachVIF gives the node a tenant's network port. Nova takes any 409 to mean
// that the VIF is already attached, so nothing else is a conflict or a lock.
func (f Nodes) AttachVIF(ctx context.Context, n *model.Node, vif string, choice neutron.Choice) error {
	if !n.UsesNeutron() {
		return f.noteVIFs(ctx, n.UUID, func(vifs []string) []string {
			if slices.Contains(vifs, vif) {
				return vifs
			}
			return append(vifs, vif)
		})
	}
	id, isUUID := model.ParseUUID(vif)
	if !isUUID {
		return model.Invalid.Errorf("The VIF must be the UUID of a Neutron port.")
	}
	err := f.rewire(ctx, n, func(w *neutron.Wiring) error {
		if l, attached := linkOf(w, id); attached {
			return model.Conflict.Errorf("The VIF %s is already attached to %s.", id, l)
		} else if w.Node.State.Passing() {
			return model.Invalid.Errorf("A VIF cannot be attached while node %s is in the state %q.", w.Node.Label(), w.Node.State)
		}
		return nil
	}, func(ctx context.Context, w *neutron.Wiring) (func(*store.Tx, *model.Node) error, error) {
		n := w.Node
		running := !n.Network.Temporary() && (n.Network.On == model.TenantNetwork || n.State == lifecycle.Active || n.State == lifecycle.Rescue)
		l, err := f.s.Flows.Fabric.Plug(ctx, w, id, choice, running)
		return recordVIF(ctx, l, id, "Attached the VIF "+id+" to "), err
	})
	if errors.Is(err, model.Locked) {
		return model.Unavailable.Errorf("%s", err.Error())
	}
	return err
}

// DetachVIF undoes AttachVIF.
func (f Nodes) DetachVIF(ctx context.Context, n *model.Node, vif string) error {
	if !n.UsesNeutron() {
		return f.noteVIFs(ctx, n.UUID, func(vifs []string) []string {
			return slices.DeleteFunc(vifs, func(id string) bool { return id == vif })
		})
	}
	id, _ := model.ParseUUID(vif)
	return f.rewire(ctx, n, func(w *neutron.Wiring) error {
		if _, attached := linkOf(w, id); !attached {
			return model.Invalid.Errorf("The VIF %s is not attached to node %s.", model.Shorten(vif, 80), w.Node.Label())
		}
		return nil
	}, func(ctx context.Context, w *neutron.Wiring) (func(*store.Tx, *model.Node) error, error) {
		l, _ := linkOf(w, id)
		return recordVIF(ctx, l, "", "Detached the VIF "+id+" from "), f.s.Flows.Fabric.Unplug(ctx, w, id)
	})
}

func linkOf(w *neutron.Wiring, vif string) (neutron.Link, bool) {
	for _, l := range w.Attached() {
		if l.VIF() == vif {
			return l, true
		}
	}
	return neutron.Link{}, false
}

func recordVIF(ctx context.Context, l neutron.Link, vif, sentence string) func(*store.Tx, *model.Node) error {
	return func(tx *store.Tx, n *model.Node) error {
		if err := neutron.SetVIF(tx, l, vif); err != nil {
			return err
		}
		tx.Actor = actorOf(ctx)
		return tx.Record(n, model.Event{Type: "network", Text: sentence + l.String()})
	}
}

// rewire is neutron.Hold for a request.
func (f Nodes) rewire(ctx context.Context, n *model.Node, admit func(*neutron.Wiring) error, change neutron.Change) error {
	if f.s.Flows.Fabric == nil {
		return flow.ErrNoNeutron
	}
	return f.s.retryWhileLocked(ctx, func() error {
		return f.s.Flows.Fabric.Hold(ctx, n.UUID, func(w *neutron.Wiring) error {
			if !w.Node.UsesNeutron() {
				return errRewired
			}
			return admit(w)
		}, func(ctx context.Context, w *neutron.Wiring) (func(*store.Tx, *model.Node) error, error) {
			write, err := change(ctx, w)
			// Neutron's status would be read as one about the node.
			if kind := model.KindOf(err); kind == model.Conflict || kind == model.NotFound || kind == model.Forbidden {
				err = model.Invalid.Errorf("%s", err.Error())
			}
			return write, err
		})
	})
}

var errRewired = model.Unavailable.Errorf("The node's network interface has just changed. Try again.")

// noteVIFs is for the network interface noop, which has no switch to program.
// It ignores the node's lock, and can be repeated.
func (f Nodes) noteVIFs(ctx context.Context, ident string, change func([]string) []string) error {
	return f.s.write(ctx, func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, ident, func(n *model.Node) error {
			if n.VIFs = change(slices.Clone(n.VIFs)); len(n.VIFs) > maxVIFs {
				return model.Invalid.Errorf("A node can have at most %d VIFs.", maxVIFs)
			} else if n.UsesNeutron() {
				return errRewired
			}
			return nil
		})
		return err
	})
}

// checkNetworkInterface keeps a node from forgetting ports that Neutron still has for it.
func checkNetworkInterface(r store.Reader, old, n *model.Node) error {
	if !old.UsesNeutron() || *old.Interfaces.Of(model.NetworkInterface) == *n.Interfaces.Of(model.NetworkInterface) {
		return nil
	}
	w, err := neutron.Read(r, old)
	if err == nil && (old.Network.Temporary() || len(w.Attached()) > 0) {
		return model.Conflict.Errorf("The network interface of node %s cannot change while it has VIFs, or ports on the agent's networks.", n.Label())
	}
	n.Network = model.NetworkState{}
	return err
}

// withoutVIF refuses what would leave Neutron with a wrong idea of a port or group.
func withoutVIF(n *model.Node, internalInfo model.Object, what string) error {
	if vif := internalInfo.Text(model.TenantNetwork.VIFKey()); vif != "" && n.UsesNeutron() {
		return model.Conflict.Errorf("%s while the VIF %s is attached. Detach it first.", what, vif)
	}
	return nil
}

// NoteNetworkEvent puts what the network service reports about an address into
// the history of the node that has it. Other addresses are not Ingot's concern.
func (f Nodes) NoteNetworkEvent(ctx context.Context, mac, text string) error {
	return f.s.write(ctx, func(tx *store.Tx) error {
		ports, err := store.Ports.Where(tx.Reader, store.Equal("address", mac))
		if err != nil || len(ports) == 0 {
			return err
		}
		n, err := store.Nodes.Get(tx.Reader, ports[0].NodeUUID)
		if err != nil {
			return err
		}
		return tx.Record(n, model.Event{Type: "network", Text: text})
	})
}
