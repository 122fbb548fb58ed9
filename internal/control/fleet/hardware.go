package fleet

import (
	"context"
	"time"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// Hardware acts on a machine outside the provision states.
type Hardware struct{ s *Services }

// SetPower starts a change of power. A timeout of 0 is the configured one.
func (f Hardware) SetPower(ctx context.Context, ident string, target model.PowerTarget, timeout time.Duration) error {
	return f.s.retryWhileLocked(ctx, func() error {
		m, err := f.s.Machines.Load(ctx, ident)
		if err != nil {
			return err
		}
		if err := flow.CheckPower(ctx, m, target); err != nil {
			return err
		}
		return f.s.writeOnce(ctx, func(tx *store.Tx) error {
			old, err := store.Nodes.Get(tx.Reader, m.Node.UUID)
			if err != nil {
				return err
			}
			if err := mayChangePower(tx, m.Node, old); err != nil {
				return err
			}
			n := *old
			if !n.State.Failed() {
				n.LastError = ""
			}
			if err := tx.Record(&n, model.Event{Type: "request", Text: "Asked for " + string(target)}); err != nil {
				return err
			}
			if err := tx.ForgetRefusedLogins(n.UUID); err != nil {
				return err
			}
			request := model.Request{Power: target, PowerTimeout: timeout, Actor: tx.Actor}
			return f.s.Engine.Start(tx, old, &n, flow.NewOperation(lifecycle.PowerWork, request))
		})
	})
}

func mayChangePower(tx *store.Tx, checked, n *model.Node) error {
	op, err := tx.Operation(n.UUID)
	if err != nil {
		return err
	}
	if op != nil && op.Work == lifecycle.CleanWork {
		return model.Invalid.Errorf("The power of node %s cannot be changed while it is in the state %q: that could harm a firmware update or an erase. Abort the cleaning first.", n.Label(), n.State)
	}
	if err := unchanged(checked, n); err != nil {
		return err
	}
	if op != nil && (op.Pause == "" || op.Pause == model.PauseDevice || !op.Interruptible) {
		return model.Locked.Errorf("Node %s is locked by a step that must not lose power; please retry when it has ended.", n.Label())
	}
	return nil
}

// Validate checks the settings of each interface, without contacting hardware.
func (f Hardware) Validate(ctx context.Context, ident string) (map[model.InterfaceKind]error, error) {
	m, err := f.s.Machines.Load(ctx, ident)
	if err != nil {
		return nil, err
	}
	results := map[model.InterfaceKind]error{}
	for _, kind := range model.InterfaceKinds() {
		results[kind] = m.Validate(kind)
	}
	results[model.DeployInterface] = f.s.Flows.ValidateDeploy(ctx, m)
	results[model.NetworkInterface] = f.s.Flows.ValidateNetwork(ctx, m)
	return results, nil
}
