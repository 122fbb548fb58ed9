package monitor

import (
	"context"
	"errors"
	"fmt"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// strike counts a bad reading, and reports whether there were too many.
func (w *Watcher) strike(nodeUUID string) bool {
	before, _ := w.strikes.LoadOrStore(nodeUUID, 0)
	count := before.(int) + 1
	if count > w.Config.Conductor.SyncRetries {
		w.strikes.Delete(nodeUUID)
		return true
	}
	w.strikes.Store(nodeUUID, count)
	return false
}

// act changes a node, unless anything else did while its BMC was being read.
func (w *Watcher) act(ctx context.Context, seen *model.Node, change func(tx *store.Tx, old, n *model.Node) error) error {
	return w.Store.Write(ctx, func(tx *store.Tx) error {
		old, err := store.Nodes.Get(tx.Reader, seen.UUID)
		if err != nil || !old.UpdatedAt.Equal(seen.UpdatedAt) {
			return err
		}
		return change(tx, old, new(*old))
	})
}

// readPower takes a driver's panic for a bad reading, so that the node shows it.
func (w *Watcher) readPower(ctx context.Context, m *machine.Machine) (state model.PowerState, err error) {
	err = w.survive(func() (err error) {
		state, err = m.PowerState(ctx)
		return err
	}, m.Target.Info.Secrets()...)
	return state, err
}

func (w *Watcher) syncPower(ctx context.Context, m *machine.Machine) error {
	recorded := m.Node.PowerState
	actual, err := w.readPower(ctx, m)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, driver.ErrLoginRefused), err != nil && w.strike(m.Node.UUID):
		return w.powerFailure(ctx, m, recorded, "Its power state could not be read: "+model.Redact(err.Error(), m.Target.Info.Secrets()...))
	case err != nil:
		return err
	case actual == "" || actual == recorded:
		w.strikes.Delete(m.Node.UUID)
		return nil
	case m.Node.Disagrees(actual):
		return w.act(ctx, m.Node, func(tx *store.Tx, old, n *model.Node) error {
			n.HoldForPerson(actual)
			return store.Nodes.Update(tx, old, n)
		})
	}
	// Nobody knows what a failed machine is in the middle of, so it is left alone.
	target := model.PowerTarget(recorded)
	force := w.Config.Conductor.SyncForce && recorded != "" && !m.Node.State.Failed() && flow.CheckPower(ctx, m, target) == nil
	if force && w.strike(m.Node.UUID) {
		return w.powerFailure(ctx, m, actual, fmt.Sprintf("It should be in the state %q, but does not stay there.", recorded))
	}
	return w.act(ctx, m.Node, func(tx *store.Tx, old, n *model.Node) error {
		if recorded != "" {
			text := fmt.Sprintf("Found in the state %q instead of %q", actual, recorded)
			if err := tx.Record(n, model.Event{Type: "monitoring", Text: text}); err != nil {
				return err
			}
		}
		if force {
			return w.Engine.Start(tx, old, n, flow.NewOperation(lifecycle.PowerWork, model.Request{Power: target}))
		}
		n.ObservePower(actual)
		return store.Nodes.Update(tx, old, n)
	})
}

func (w *Watcher) powerFailure(ctx context.Context, m *machine.Machine, state model.PowerState, reason string) error {
	reason = model.Shorten(reason, model.MaxMessage)
	return w.act(ctx, m.Node, func(tx *store.Tx, old, n *model.Node) error {
		n.ObservePower(state)
		n.EnterMaintenance(model.PowerFailure, reason)
		if n.LastError == "" {
			n.LastError = reason
		}
		return store.Nodes.Update(tx, old, n)
	})
}

// recoverPower ends the maintenance of a node whose BMC answers again.
func (w *Watcher) recoverPower(ctx context.Context, m *machine.Machine) error {
	state, err := w.readPower(ctx, m)
	if errors.Is(err, driver.ErrLoginRefused) {
		return nil // The node says so already, and waits for a person.
	}
	if err != nil || state == "" {
		return err
	}
	return w.act(ctx, m.Node, func(tx *store.Tx, old, n *model.Node) error {
		if n.LastError == n.MaintenanceReason {
			n.LastError = ""
		}
		n.LeaveMaintenance()
		if n.Disagrees(state) {
			n.HoldForPerson(state)
		}
		n.ObservePower(state)
		return store.Nodes.Update(tx, old, n)
	})
}
