package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// currentPhase returns the phase to run, passing over finished steps, or nil
// at the end of the plan.
func (t *Task) currentPhase(ctx context.Context) (*Phase, error) {
	for t.Op.Cursor < len(t.Op.Plan) {
		if t.phases == nil {
			if err := t.loadPhases(ctx); err != nil {
				return nil, err
			}
		}
		if t.Op.Phase != "" {
			return t.storedPhase()
		}
		if first := t.nextNeeded(0); first >= 0 {
			return &t.phases[first], nil
		}
		t.finishStep()
	}
	return nil, nil
}

// loadPhases asks the flow for the phases of the step at the cursor.
func (t *Task) loadPhases(ctx context.Context) (err error) {
	defer t.recoverPanic(&err)
	step := t.Op.Step()
	t.Conceal(step.Args.Secrets()...)
	if t.job == nil {
		job, err := t.engine.flow.Bind(ctx, t)
		if err != nil {
			return err
		}
		t.job = job
	}
	t.phases, err = t.job.Phases(ctx, step)
	return err
}

// storedPhase returns the phase that the operation names.
func (t *Task) storedPhase() (*Phase, error) {
	at := t.phaseIndex()
	if at < 0 {
		return nil, fmt.Errorf("the node was changed, and the phase %q no longer applies to it", t.Op.Phase)
	}
	return &t.phases[at], nil
}

func (t *Task) phaseIndex() int {
	return slices.IndexFunc(t.phases, func(p Phase) bool { return p.Name == t.Op.Phase })
}

// nextNeeded returns the first phase from start on that applies, or -1.
func (t *Task) nextNeeded(start int) int {
	for i := start; i < len(t.phases); i++ {
		if when := t.phases[i].When; when == nil || when() {
			return i
		}
	}
	return -1
}

// advance moves past a phase that is done.
func (t *Task) advance(checkpoint model.Object) {
	done := t.phaseIndex()
	if back := t.phases[done].Back; back != "" {
		t.moveToPhase(back)
		return
	}
	next := t.nextNeeded(done + 1)
	if next < 0 {
		t.finishStep()
		return
	}
	t.moveToPhase(t.phases[next].Name)
	t.Op.Checkpoint = checkpoint
}

func (t *Task) finishStep() {
	if step := t.Op.Step(); isVisible(step) {
		t.Record(model.Event{Text: "Step " + step.ID() + " done", Duration: time.Since(t.Op.StepStartedAt)})
	}
	t.moveToStep(t.Op.Cursor + 1)
}

// moveToStep forgets all that belongs to the step before.
func (t *Task) moveToStep(cursor int) {
	t.Op.Cursor = cursor
	t.Op.StepStartedAt = model.Now()
	t.Op.Journal = ""
	t.phases = nil
	t.begun = false
	t.moveToPhase("")
}

// moveToPhase forgets all that belongs to the phase before.
func (t *Task) moveToPhase(name string) {
	op := t.Op
	op.Phase = name
	op.Checkpoint = ""
	op.Crashed = false
	op.Crashes = 0
	op.Pause = ""
	op.WaitingFor = ""
	op.Deadline = time.Time{}
	op.Interruptible = false
}
