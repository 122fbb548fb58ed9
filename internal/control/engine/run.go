package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// maxCrashes bounds how often one phase is retried after a crash, in case it
// is the phase that brings the server down.
const maxCrashes = 5

// run goes through the phases until the operation ends, parks or is lost.
func (t *Task) run(ctx context.Context) {
	for ctx.Err() == nil {
		claimOver, err := t.runNext(ctx)
		switch {
		case err == nil && claimOver:
			return
		case err == nil:
		case errors.Is(err, errReleased), errors.Is(err, errNotOwner), ctx.Err() != nil:
			return
		case errors.Is(err, errAbortArrived):
			// The next round sees the abort, and decides whether it must wait.
		default:
			t.breakDown(err)
			t.movedOn = true
		}
	}
}

// runNext runs one phase, or ends the operation if none is left. It reports
// whether the claim is over, as it is once the operation has ended or parked.
func (t *Task) runNext(ctx context.Context) (claimOver bool, err error) {
	phase, err := t.currentPhase(ctx)
	if err != nil {
		return false, err
	}
	// An earlier claim has entered a phase that is resumed.
	resumed := phase != nil && t.Op.Phase != "" && !t.movedOn
	if resumed && !phase.Preparatory {
		t.begun = true
	}
	if err := t.checkMayGoOn(phase, resumed); err != nil {
		return false, err
	}
	if phase == nil {
		return true, t.finish(ctx)
	}
	if !resumed {
		if err := t.enter(ctx, phase); err != nil {
			return false, err
		}
	}
	t.movedOn = false
	outcome, err := t.call(ctx, phase)
	if err != nil {
		return false, err
	}
	if outcome.Pause != "" {
		return true, t.park(ctx, phase, outcome)
	}
	t.advance(outcome.Checkpoint)
	t.movedOn = true
	return false, nil
}

// checkMayGoOn returns the reason, if any, not to run phase, which is nil at the end of the plan.
func (t *Task) checkMayGoOn(phase *Phase, resumed bool) error {
	op := t.Op
	aborting := op.Inbox.Abort && op.Breakdown == nil
	switch {
	case op.Crashed && op.FromBackup():
		return fmt.Errorf("%w (it was restored from a backup)", ErrHalt)
	case op.Crashed && resumed && phase.Crash == model.Halt:
		return ErrHalt
	case op.Crashed && op.Crashes > maxCrashes:
		return fmt.Errorf("%w (it stopped here %d times)", ErrHalt, op.Crashes)
	case aborting && (!t.begun || phase.Interruptible):
		return errAborted
	}
	return nil
}

// enter makes it durable that phase is about to run. That can be left out at
// the start of a claim if the phase would be repeated anyway.
func (t *Task) enter(ctx context.Context, phase *Phase) error {
	if t.Op.Phase == "" {
		t.Op.Crashed = false
	}
	if t.term.isDraining() {
		return t.release(ctx)
	}
	before := t.Op.Phase
	t.Op.Phase = phase.Name
	t.Op.PhaseStartedAt = model.Now()
	if !t.movedOn && phase.Crash == model.Repeat {
		return nil
	}
	if err := t.commit(ctx, t.saveProgress); err != nil {
		t.Op.Phase = before
		return err
	}
	return nil
}

// call runs phase, and turns a wait that is past its deadline into an error.
func (t *Task) call(ctx context.Context, phase *Phase) (outcome model.Outcome, err error) {
	defer t.recoverPanic(&err)
	if !phase.Preparatory {
		t.begun = true
	}
	// The time for which no server ran is not the machine's fault.
	if t.Op.Crashed || t.Op.PhaseStartedAt.IsZero() {
		t.Op.PhaseStartedAt = model.Now()
	}
	step := t.Op.Step().ID()
	if t.Op.Crashed {
		t.Record(model.Event{Text: fmt.Sprintf("Resumed %s (%s) after its server stopped", step, phase.Name)})
	}
	t.engine.opts.Log.Debug("running", "node", t.Node.Label(), "step", step, "phase", phase.Name)
	outcome, err = phase.Run(ctx)
	if err != nil {
		return outcome, err
	}
	if outcome.Stalled && t.Op.Inbox.Abort && t.Op.Breakdown == nil {
		return outcome, errAborted
	}
	hasDeadline := outcome.Pause != "" && outcome.Pause != model.PauseHold
	if hasDeadline && !model.Now().Before(outcome.Deadline) {
		return outcome, fmt.Errorf("timed out waiting for %s%s", outcome.WaitingFor, t.lastSignOfLife())
	}
	return outcome, nil
}

func (t *Task) lastSignOfLife() string {
	sign := t.Node.LastSign
	if sign.At.Before(t.Op.CreatedAt) {
		return ""
	}
	return fmt.Sprintf("; the last sign of life was %s, %s ago", sign.What, time.Since(sign.At).Round(time.Second))
}

// recoverPanic is deferred. It turns a panic into an error, so that one node cannot stop the server.
func (t *Task) recoverPanic(err *error) {
	p := recover()
	if p == nil {
		return
	}
	t.engine.opts.Log.Error("panic", "node", t.Node.Label(), "panic", p, "stack", string(debug.Stack()))
	*err = errBug
}
