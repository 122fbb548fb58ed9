package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// The TakeOver methods store a record as another service holds it. They keep
// the rules that every stored record meets, but not those on what may change in
// which state: the change has already happened.

// Follows reports whether an import may replace a stored node by n. Once Ingot
// has worked on a node, what another service says of it is out of date.
func (f Nodes) Follows(stored, n *model.Node) bool {
	if stored.State == lifecycle.Available && stored.InstanceUUID != "" && stored.InstanceUUID != n.InstanceUUID {
		return false // It has been promised to someone.
	}
	return stored.Stale.Imported
}

// Fit replaces the interfaces that Ingot lacks by the defaults. It returns a
// sentence for each, and whether one of them decides what a deploy does.
func (f Nodes) Fit(n *model.Node) (replaced []string, vital bool) {
	hardware, err := f.s.Machines.Registry.Type(n.Driver)
	if err != nil {
		return nil, false // TakeOver refuses the node.
	}
	for _, kind := range model.InterfaceKinds() {
		name, offered := n.Interfaces.Of(kind), hardware.Names(kind)
		if *name != "" && !slices.Contains(offered, *name) {
			replaced = append(replaced, fmt.Sprintf("Ingot has no %s_interface %s for %s, and uses %s.", kind, *name, n.Driver, offered[0]))
			vital = vital || slices.Contains([]model.InterfaceKind{
				model.PowerInterface, model.ManagementInterface, model.BootInterface, model.DeployInterface, model.NetworkInterface, model.StorageInterface,
			}, kind)
			*name = ""
		}
		if *name == "" {
			*name = offered[0]
		}
	}
	return replaced, vital
}

// FitDeployment reads from Ironic's driver_internal_info what its deploy chose
// for the present instance alone.
func (f Nodes) FitDeployment(n *model.Node, internal model.Object) {
	n.Deployment = model.Deployment{}
	if internal.Text("automatic_lessee") == "true" {
		n.Deployment.Lessee = n.Lessee
	}
	if original, deploy := internal.Text("original_deploy_interface"), n.Interfaces.Of(model.DeployInterface); original != "" {
		if hardware, err := f.s.Machines.Registry.Type(n.Driver); err == nil && slices.Contains(hardware.Names(model.DeployInterface), *deploy) {
			n.Deployment.Method, *deploy = *deploy, original
		}
	}
}

// ErrNotOnlyImported says that what another service knows of a node is out of date.
var ErrNotOnlyImported = model.Conflict.Errorf("Ingot has enrolled or worked on this node.")

// TakeOverPast stores an imported node's history and, unless it is nil, its
// inventory. It reports how many entries were new, and whether the inventory was.
func (f Nodes) TakeOverPast(ctx context.Context, ident string, history []model.Event, inventory *model.Inventory) (entries int, newInventory bool, err error) {
	err = f.s.writeOnce(ctx, func(tx *store.Tx) error {
		n, err := store.Nodes.Get(tx.Reader, ident)
		if err != nil {
			return err
		}
		if !n.Stale.Imported {
			return ErrNotOnlyImported
		}
		if entries, err = tx.MergeHistory(n.UUID, history); err != nil || inventory == nil {
			return err
		}
		stored, _, err := store.Inventories.Get(tx.Reader, n.UUID)
		if newInventory = stored != *inventory; err != nil || !newInventory {
			return err
		}
		return store.Inventories.Put(tx, n.UUID, *inventory)
	})
	return entries, newInventory, err
}

// TakeOver stores a node in its state, and starts nothing.
func (f Nodes) TakeOver(ctx context.Context, in Tx, n *model.Node) error {
	switch {
	case !n.State.Known() || n.State.Passing():
		return model.Conflict.Errorf("A node cannot be imported in the state %q. Let its operation end, or abort it.", model.Shorten(string(n.State), 80))
	case n.TargetState != "" && !n.TargetState.Known():
		return model.Invalid.Errorf("The target_provision_state is unknown.")
	case n.PowerState != "" && n.PowerState != model.PowerOn && n.PowerState != model.PowerOff:
		return model.Invalid.Errorf("The power_state must be power on, power off or null.")
	}
	return f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		// The other service's word is fresh, but says nothing of what Ingot did after a backup.
		n.Stale.Imported, n.Stale.Contradicted = true, false
		n.ReasonByPerson = false
		since := n.StateChangedAt
		err := replace(tx, store.Nodes, n, func(old *model.Node) error {
			if old == nil {
				old = &model.Node{}
			}
			if n.InstanceUUID != old.InstanceUUID {
				n.AllocationUUID = ""
			}
			if err := unlocked(old); err != nil {
				return err
			}
			if old.State.HasWorkload() && (!n.State.HasWorkload() || n.InstanceUUID != old.InstanceUUID) {
				// The volumes were those of an instance that has ended.
				if err := store.VolumeTargets.DeleteWhere(tx, store.Equal("node_uuid", n.UUID)); err != nil {
					return err
				}
			}
			return f.check(tx, old, n)
		})
		if err == nil && !n.StateChangedAt.Equal(since) {
			_, err = store.Nodes.Change(tx, n.UUID, func(n *model.Node) error {
				n.StateChangedAt = since
				return nil
			})
		}
		if err != nil {
			return err
		}
		return tx.Record(n, model.Event{Type: "import", Text: fmt.Sprintf("Imported in the state %q", n.State)})
	})
}

// TakeOver stores a part of a node.
func (f parts[T]) TakeOver(ctx context.Context, in Tx, rec *T) error {
	return f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		n, err := f.join(tx, rec)
		if err != nil {
			return err
		}
		return replace(tx, f.table, rec, func(old *T) error {
			if port, ok := any(rec).(*model.Port); ok {
				// Inspection may have stored a part of a link, which a request could not.
				return checkPort(tx, n, &model.Port{LocalLinkConnection: port.LocalLinkConnection, SmartNIC: port.SmartNIC}, port)
			}
			return f.check(tx, n, old, rec)
		})
	})
}

// TakeOver stores a record that belongs to no node.
func (c catalogue[T]) TakeOver(ctx context.Context, in Tx, rec *T) error {
	return c.s.writeIn(ctx, in, func(tx *store.Tx) error {
		return replace(tx, c.table, rec, func(*T) error { return c.check(rec) })
	})
}

// TakeOver stores an allocation with its outcome. It chooses no node.
func (f Allocations) TakeOver(ctx context.Context, in Tx, a *model.Allocation) error {
	if granted := a.State == model.AllocationActive; (!granted && a.State != model.AllocationError) || granted != (a.NodeUUID != "") {
		return model.Conflict.Errorf("An allocation can be imported only if it is active and has a node, or has failed and has none.")
	}
	if a.NodeUUID == "" {
		return f.catalogue.TakeOver(ctx, in, a)
	}
	return f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		_, err := referenced(store.Nodes.Change(tx, a.NodeUUID, func(n *model.Node) error {
			if n.InstanceUUID != a.UUID {
				return model.Conflict.Errorf("The allocation is not the instance of its node %s.", n.Label())
			}
			n.AllocationUUID = a.UUID
			return replace(tx, store.Allocations, a, func(*model.Allocation) error { return checkAllocation(a) })
		}))
		return err
	})
}

// replace stores rec under its UUID. check is given the stored record, or nil.
func replace[T any](tx *store.Tx, table *store.Table[T], rec *T, check func(old *T) error) error {
	old, err := table.Get(tx.Reader, table.UUID(rec))
	if err != nil && !errors.Is(err, model.NotFound) {
		return err
	}
	if err := check(old); err != nil {
		return err
	}
	if old == nil {
		return table.Insert(tx, rec)
	}
	return table.Update(tx, old, rec)
}
