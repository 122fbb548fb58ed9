package wire

import (
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// Past is what another service recorded of a node that has been imported.
type Past struct {
	History []PastEvent `json:"history,omitempty"`
	// Inventory is the result of its last inspection.
	Inventory *model.Inventory `json:"inventory,omitempty"`
}

// PastEvent is an entry of a node's history, as Ironic lists it.
type PastEvent struct {
	UUID        string    `json:"uuid"`
	CreatedAt   time.Time `json:"created_at"`
	Severity    string    `json:"severity,omitempty"`
	Type        string    `json:"event_type,omitempty"`
	Text        string    `json:"event,omitempty"`
	Conductor   string    `json:"conductor,omitempty"`
	User        string    `json:"user,omitempty"`
	Project     string    `json:"project,omitempty"`
	State       string    `json:"state,omitempty"`
	TargetState string    `json:"target_provision_state,omitempty"`
	Seconds     float64   `json:"duration_seconds,omitempty"`
}

// PastStored says how much of a Past was new.
type PastStored struct {
	Entries   int  `json:"history_entries"`
	Inventory bool `json:"inventory"`
	// Kept is set if Ingot has enrolled or worked on the node, so that nothing was stored.
	Kept bool `json:"kept"`
}
