package model

import (
	"fmt"
	"strings"
)

// Staleness says why a node's record may not describe its machine.
type Staleness struct {
	// Imported is set from an import until Ingot is asked to act on the node.
	// The other service may still be in charge.
	Imported bool
	// Restored is set on every node of a restored backup.
	Restored bool
	// Contradicted is set once the machine of such a record has been found in
	// another power state.
	Contradicted bool
}

// Any reports whether the record may be stale, and so is no order to Ingot.
func (s Staleness) Any() bool { return s != Staleness{} }

// AwaitsConfirmation reports whether the machine may have a tenant that the
// record does not know of. Power cannot clear a restored node that seems free,
// since a tenant's machine may be off.
func (n *Node) AwaitsConfirmation() bool {
	return n.Stale.Contradicted || (n.Stale.Restored && !n.State.HasWorkload())
}

// Disagrees reports whether a power state is news against a record that may be stale.
func (n *Node) Disagrees(actual PowerState) bool {
	return n.Stale.Any() && n.PowerState != "" && actual != "" && actual != n.PowerState
}

const heldReason = "The record may be out of date: "

// IsHeld reports whether the node's maintenance is that of HoldForPerson.
func (n *Node) IsHeld() bool { return strings.HasPrefix(n.MaintenanceReason, heldReason) }

// HoldForPerson records a power state that Disagrees, and sets maintenance.
func (n *Node) HoldForPerson(actual PowerState) {
	origin := "imported"
	if n.Stale.Restored {
		origin = "restored from a backup"
	}
	reason := fmt.Sprintf(heldReason+"it was %s and says %q, but the machine was found in the state %q, so it may have another tenant. "+
		"Check it, then run: ingot node confirm %s", origin, n.PowerState, actual, n.Label())
	// A maintenance for another cause stays as it is.
	if !n.Maintenance {
		n.EnterMaintenance("", reason)
	}
	n.Stale.Contradicted = true
	n.ObservePower(actual)
}
