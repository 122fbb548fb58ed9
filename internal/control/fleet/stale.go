package fleet

import (
	"context"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

func errUnconfirmed(n *model.Node) error {
	cause := "was restored from a backup"
	if n.Stale.Contradicted {
		cause = "is contradicted by its machine"
	}
	return model.Invalid.Errorf("The record of node %s %s, so the machine may have a tenant that Ingot does not know of. "+
		"Check it, then run: ingot node confirm %[1]s", n.Label(), cause)
}

// harmsUnknownTenant reports work that could harm a tenant whom the record does
// not know of. Verifying and adopting touch nothing on the machine.
func harmsUnknownTenant(n *model.Node, t lifecycle.Transition) bool {
	harmless := t.Work == "" || t.Work == lifecycle.VerifyWork || t.Work == lifecycle.AdoptWork
	return !harmless && n.AwaitsConfirmation()
}

// takeCharge notes that Ingot has been asked to act on a node. That is worth
// one more try of a login that was refused.
func takeCharge(tx *store.Tx, n *model.Node, verb lifecycle.Verb) error {
	n.Stale.Imported = false
	if verb == lifecycle.Undeploy || verb == lifecycle.Rebuild {
		n.Stale = model.Staleness{} // What the machine holds is Ingot's doing from now on.
	}
	return tx.ForgetRefusedLogins(n.UUID)
}

// Confirm takes a person's word that a record which may be stale is true. It
// first compares the power state, which is enforced again from then on.
func (f Nodes) Confirm(ctx context.Context, ident string) error {
	m, err := f.s.Machines.Load(ctx, ident)
	if err != nil || !m.Node.Stale.Any() {
		return err
	}
	var actual model.PowerState
	if m.Node.State != lifecycle.Enroll {
		if actual, err = m.PowerState(ctx); err != nil {
			return err
		}
	}
	var refusal error
	err = f.s.writeOnce(ctx, func(tx *store.Tx) error {
		refusal = nil
		_, err := store.Nodes.Change(tx, m.Node.UUID, func(n *model.Node) error {
			if err := unchanged(m.Node, n); err != nil {
				return err
			}
			if n.Disagrees(actual) && !n.Stale.Contradicted {
				refusal = model.Conflict.Errorf("Node %s was found in the state %q, but its record says %q. It is held in maintenance. "+
					"Check it, and confirm it again if the rest of its record is true.", n.Label(), actual, n.PowerState)
				n.HoldForPerson(actual)
				return nil
			}
			if n.IsHeld() {
				n.LeaveMaintenance()
			}
			if actual != "" {
				n.ObservePower(actual)
			}
			n.Stale = model.Staleness{}
			return tx.Record(n, model.Event{Type: "request", Text: "Confirmed that the record is true"})
		})
		return err
	})
	if err != nil {
		return err
	}
	return refusal
}
