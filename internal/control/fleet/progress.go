package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// StepState is how far a step of a plan has come.
type StepState string

// The states of a step.
const (
	StepDone    StepState = "done"
	StepRunning StepState = "running"
	StepPending StepState = "pending"
)

// StepProgress is one step of the work under way.
type StepProgress struct {
	model.Step
	State StepState
	// Took is the time so far for the running step. It is 0 where it is not known.
	Took time.Duration
}

// Progress is how far a node's operation has come. It is zero at rest. The plan
// can still grow, when the agent says which steps it has.
type Progress struct {
	Work      lifecycle.Work
	StartedAt time.Time
	// TidyingUp is set once the work has failed, and Steps only clear up after it.
	TidyingUp bool
	Steps     []StepProgress
	Phase     string
	Bytes     *proto.Progress
}

// recentEntries is how far back in history the times of finished steps are sought.
const recentEntries = 500

// Progress reports on a node's newest operation.
func (f Provision) Progress(ctx context.Context, n *model.Node) (Progress, error) {
	r := f.s.Store.Read(ctx)
	op, err := r.Operation(n.UUID)
	if err != nil || op == nil {
		return Progress{}, err
	}
	entries, err := store.History.List(r, store.Query{
		Where:   []store.Cond{store.Equal("node_uuid", n.UUID), store.Equal("event_type", op.Work)},
		Columns: []string{"created_at", "event", "duration"}, Descending: true, Limit: recentEntries,
	})
	if err != nil {
		return Progress{}, err
	}
	took := map[string][]time.Duration{}
	for _, e := range slices.Backward(entries) {
		if !e.CreatedAt.Before(op.CreatedAt) {
			took[e.Text] = append(took[e.Text], e.Duration)
		}
	}
	p := Progress{Work: op.Work, StartedAt: op.CreatedAt, TidyingUp: op.Breakdown != nil, Phase: op.Phase, Bytes: flow.Transferred(op)}
	for i, step := range op.Plan {
		shown := StepProgress{Step: step, State: StepPending}
		switch text := "Step " + step.ID() + " done"; {
		case i == op.Cursor:
			shown.State, shown.Took = StepRunning, time.Since(op.StepStartedAt)
		case i < op.Cursor:
			if shown.State = StepDone; len(took[text]) > 0 {
				shown.Took, took[text] = took[text][0], took[text][1:]
			}
		}
		p.Steps = append(p.Steps, shown)
	}
	return p, nil
}
