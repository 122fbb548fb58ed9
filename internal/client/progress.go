package client

import (
	"context"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Progress is how far the work on a node has come. Operation is empty at rest.
type Progress struct {
	Operation lifecycle.Work `json:"operation"`
	StartedAt time.Time      `json:"started_at"`
	// TidyingUp is set once the work has failed, and Steps only clear up after it.
	TidyingUp bool `json:"tidying_up"`
	// Steps can grow, when the agent says which it has.
	Steps []StepProgress `json:"steps"`
	Phase string         `json:"phase"`
	// Bytes is nil unless the agent reports them.
	Bytes *ByteProgress `json:"bytes"`
}

// StepProgress is one step of the work under way.
type StepProgress struct {
	// Interface is empty for the set-up and tear-down that Ingot adds.
	Interface string `json:"interface"`
	Step      string `json:"step"`
	InBand    bool   `json:"in_band"`
	// State is done, running or pending.
	State   string  `json:"state"`
	Seconds float64 `json:"seconds"`
}

// ByteProgress is how far an erase or an image has come. Total is 0 if it is not known.
type ByteProgress struct {
	Activity string `json:"activity"`
	Done     int64  `json:"done"`
	Total    int64  `json:"total"`
}

// GetProgress reads the progress of a node's work.
func (c *Client) GetProgress(ctx context.Context, node string) (*Progress, error) {
	return call[Progress](ctx, c, http.MethodGet, "/ingot"+NodePath(node)+"/progress", nil)
}
