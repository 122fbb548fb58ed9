package neutron

import (
	"context"
	"errors"
	"fmt"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// Sweep removes the ports that an operation could not: Neutron was down to the
// last, carried out a request late, or the node was deleted.
func (f *Fabric) Sweep(ctx context.Context, conductorGroup string) error {
	return errors.Join(f.finishLeaving(ctx, conductorGroup), f.removeStrays(ctx))
}

func (f *Fabric) finishLeaving(ctx context.Context, conductorGroup string) error {
	var resting []lifecycle.State
	for _, state := range lifecycle.States() {
		if !state.Passing() {
			resting = append(resting, state)
		}
	}
	nodes, err := store.Nodes.List(f.Store.Read(ctx), store.Query{
		Where:   []store.Cond{store.Set("network", true), store.In("provision_state", resting...), store.Equal("conductor_group", conductorGroup)},
		Columns: []string{"network"},
	})
	errs := []error{err}
	for _, n := range nodes {
		if !n.Network.Temporary() {
			continue
		}
		err := f.Hold(ctx, n.UUID, func(w *Wiring) error {
			if !w.Node.Network.Temporary() {
				return model.Locked.Errorf("an operation has seen to it")
			}
			return nil
		}, func(ctx context.Context, w *Wiring) (func(*store.Tx, *model.Node) error, error) {
			return Left, f.Leave(ctx, w)
		})
		if errors.Is(err, model.Unavailable) {
			return err
		} else if err != nil && !errors.Is(err, model.Locked) && !errors.Is(err, model.NotFound) {
			errs = append(errs, fmt.Errorf("node %s: %w", n.UUID, err))
		}
	}
	return errors.Join(errs...)
}

// Left records that a node is on no network.
func Left(tx *store.Tx, n *model.Node) error {
	if n.Network.On != "" {
		if err := tx.Record(n, model.Event{Type: "network", Text: fmt.Sprintf("Left the %s network", n.Network.On)}); err != nil {
			return err
		}
	}
	n.Network = model.NetworkState{}
	return Record(tx, n, "", nil)
}

// removeStrays reads each node after Neutron's list. That a node is to have
// ports is committed before any is made, so one in the list is either wanted
// now or never again.
func (f *Fabric) removeStrays(ctx context.Context) error {
	ports, err := f.Neutron.Ports(ctx, "name", f.Mark)
	errs := []error{err}
	for _, port := range ports {
		if port.Name != f.Mark || port.DeviceOwner != deviceOwner {
			continue
		}
		n, err := store.Nodes.GetBy(f.Store.Read(ctx), "uuid", port.DeviceID)
		if errors.Is(err, model.NotFound) || (err == nil && !n.Network.Temporary()) {
			err = f.Neutron.DeletePort(ctx, port.ID)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
