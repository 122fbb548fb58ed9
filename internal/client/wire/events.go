package wire

import "github.com/ingot-metal/ingot/internal/model/lifecycle"

// RefetchEvent starts every stream: anything may have changed before it.
type RefetchEvent struct {
	// Missed is set if events since the first may have been lost.
	Missed bool `json:"missed"`
}

// NodeEvent is a reason to read a node again.
type NodeEvent struct {
	NodeUUID string   `json:"node_uuid"`
	NodeName Optional `json:"node_name"`
	// Gone is set if the node was deleted, or is no longer the caller's.
	Gone bool `json:"gone,omitempty"`
}

// HistoryEvent carries a new entry of a node's history.
type HistoryEvent struct {
	NodeEvent
	UUID        string          `json:"uuid"`
	CreatedAt   Time            `json:"created_at"`
	Severity    string          `json:"severity"`
	Type        Optional        `json:"event_type"`
	Text        string          `json:"event"`
	User        Optional        `json:"user"`
	Project     Optional        `json:"project"`
	State       lifecycle.State `json:"state"`
	TargetState Optional        `json:"target_provision_state"`
	Seconds     float64         `json:"duration_seconds,omitempty"`
}
