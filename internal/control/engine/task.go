package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// maxCrashes bounds how often one phase is retried after a crash, in case it
// is the phase that brings the server down.
const maxCrashes = 5

// ErrHalt is wrapped in a phase's error if, after a crash, the phase could
// not find out what the device did. It has the effect of model.Halt.
var ErrHalt = errors.New("the server stopped part-way, and it is not safe to try again")

// Task is one claim on an operation.
type Task struct {
	// Node is as of the last commit, with the updates since. Change it only
	// through Update.
	Node *model.Node
	// Op may be revised after its cursor. Op.Crashed tells a phase that an
	// earlier run of it may have acted.
	Op *model.Operation
	// Scratch is the flow's, for the length of the claim.
	Scratch any

	engine *Engine
	term   *term
	// committed is the node as of the last commit.
	committed model.Node
	// phases belong to the step at the cursor, once they have been asked for.
	phases []Phase
	// secrets are kept out of errors.
	secrets []string
	// begun is set once the current step is past its preparatory phases.
	begun bool
	// pending is what the next commit must write.
	pending []func(*store.Tx, *model.Node) error
}

// Update changes the node now, and again in the next commit on the stored
// node, so that what others wrote meanwhile is kept.
func (t *Task) Update(edit func(*model.Node)) {
	edit(t.Node)
	t.Write(func(_ *store.Tx, n *model.Node) error {
		edit(n)
		return nil
	})
}

// Write adds to the next commit. An error fails the operation, unless it is the database's outage.
func (t *Task) Write(fn func(*store.Tx, *model.Node) error) { t.pending = append(t.pending, fn) }

// Record adds an entry to the node's history in the next commit.
func (t *Task) Record(e model.Event) {
	if e.Type == "" {
		e.Type = string(t.Op.Work)
	}
	t.Write(func(tx *store.Tx, n *model.Node) error { return tx.Record(n, e) })
}

// Commit stores the operation and what is pending in the middle of a phase,
// which so makes its intent durable before it acts. The phase must return any error.
func (t *Task) Commit(ctx context.Context) error { return t.commit(ctx, t.save) }

// Conceal keeps secrets out of any error that this task reports.
func (t *Task) Conceal(secrets ...string) { t.secrets = append(t.secrets, secrets...) }

func (t *Task) run(ctx context.Context) {
	// ahead is set while the cursor is past what was last committed.
	ahead := false
	for ctx.Err() == nil {
		phase, err := t.current(ctx)
		if err == nil {
			err = t.obstacle(phase, ahead)
		}
		if err == nil && phase == nil {
			if err = t.finish(ctx); err == nil {
				return
			}
		}
		if err == nil && (ahead || t.Op.Phase == "") {
			err = t.enter(ctx, phase, ahead)
		}
		var outcome model.Outcome
		if err == nil {
			ahead = false
			outcome, err = t.call(ctx, phase)
		}
		if err == nil && outcome.Pause != "" {
			if err = t.park(ctx, phase, outcome); err == nil {
				return
			}
		}
		switch {
		case errors.Is(err, errReleased), errors.Is(err, errOusted), err != nil && ctx.Err() != nil:
			return
		case errors.Is(err, errAbortArrived):
		case err != nil:
			t.breakDown(err)
			ahead = true
		default:
			t.advance(outcome.Checkpoint)
			ahead = true
		}
	}
}

// current returns the phase to run, passing over finished steps, or nil at
// the end of the plan.
func (t *Task) current(ctx context.Context) (*Phase, error) {
	for t.Op.Cursor < len(t.Op.Plan) {
		if t.phases == nil {
			t.Conceal(t.Op.Step().Args.Secrets()...)
			if err := t.guard(func() (err error) {
				t.phases, err = t.engine.flow.Phases(ctx, t, t.Op.Step())
				return err
			}); err != nil {
				return nil, err
			}
		}
		at := t.needed(0)
		if t.Op.Phase != "" {
			if at = t.index(); at < 0 {
				return nil, fmt.Errorf("the node was changed, and the phase %q no longer applies to it", t.Op.Phase)
			}
		}
		if at >= 0 {
			return &t.phases[at], nil
		}
		t.finishStep()
	}
	return nil, nil
}

func (t *Task) index() int {
	return slices.IndexFunc(t.phases, func(p Phase) bool { return p.Name == t.Op.Phase })
}

// needed returns the first phase from start on that applies, or -1.
func (t *Task) needed(start int) int {
	for i := start; i < len(t.phases); i++ {
		if when := t.phases[i].When; when == nil || when() {
			return i
		}
	}
	return -1
}

// obstacle returns the reason, if any, not to go on to phase.
func (t *Task) obstacle(phase *Phase, ahead bool) error {
	op := t.Op
	resumed := phase != nil && op.Phase != "" && !ahead
	t.begun = t.begun || (resumed && !phase.Preparatory)
	switch {
	case op.Crashed && op.FromBackup():
		return fmt.Errorf("%w (it was restored from a backup)", ErrHalt)
	case resumed && op.Crashed && phase.Crash == model.Halt:
		return ErrHalt
	case op.Crashed && op.Crashes > maxCrashes:
		return fmt.Errorf("%w (it stopped here %d times)", ErrHalt, op.Crashes)
	case op.Inbox.Abort && op.Breakdown == nil && (!t.begun || phase.Interruptible):
		return errAborted
	}
	return nil
}

// enter makes it durable that phase is about to run. That can be left out at
// the start of a claim if the phase would be repeated anyway.
func (t *Task) enter(ctx context.Context, phase *Phase, ahead bool) error {
	if t.Op.Phase == "" {
		t.Op.Crashed = false
	}
	if t.term.isDraining() {
		return t.release(ctx)
	}
	before := t.Op.Phase
	t.Op.Phase, t.Op.PhaseStartedAt = phase.Name, model.Now()
	if !ahead && phase.Crash == model.Repeat {
		return nil
	}
	err := t.commit(ctx, t.saveProgress)
	if err != nil {
		t.Op.Phase = before
	}
	return err
}

func (t *Task) call(ctx context.Context, phase *Phase) (outcome model.Outcome, err error) {
	t.begun = t.begun || !phase.Preparatory
	// The time for which no server ran is not the machine's fault.
	if t.Op.Crashed || t.Op.PhaseStartedAt.IsZero() {
		t.Op.PhaseStartedAt = model.Now()
	}
	if t.Op.Crashed {
		t.Record(model.Event{Text: fmt.Sprintf("Resumed %s (%s) after its server stopped", t.Op.Step().ID(), phase.Name)})
	}
	t.engine.opts.Log.Debug("running", "node", t.Node.Label(), "step", t.Op.Step().ID(), "phase", phase.Name)
	err = t.guard(func() (err error) {
		outcome, err = phase.Run(ctx)
		return err
	})
	if err == nil && outcome.Pause != "" && outcome.Pause != model.PauseHold && !model.Now().Before(outcome.Deadline) {
		err = fmt.Errorf("timed out waiting for %s%s", outcome.WaitingFor, t.lastSign())
	}
	return outcome, err
}

func (t *Task) lastSign() string {
	sign := t.Node.LastSign
	if sign.At.Before(t.Op.CreatedAt) {
		return ""
	}
	return fmt.Sprintf("; the last sign of life was %s, %s ago", sign.What, time.Since(sign.At).Round(time.Second))
}

// guard turns a panic into an error, so that one node cannot stop the server.
func (t *Task) guard(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			t.engine.opts.Log.Error("panic", "node", t.Node.Label(), "panic", p, "stack", string(debug.Stack()))
			err = errBug
		}
	}()
	return fn()
}

// advance moves past a phase that is done.
func (t *Task) advance(checkpoint model.Object) {
	if back := t.phases[t.index()].Back; back != "" {
		t.moveTo(back)
		return
	}
	next := t.needed(t.index() + 1)
	if next < 0 {
		t.finishStep()
		return
	}
	t.moveTo(t.phases[next].Name)
	t.Op.Checkpoint = checkpoint
}

func (t *Task) finishStep() {
	if step := t.Op.Step(); step.Interface != "" {
		t.Record(model.Event{Text: "Step " + step.ID() + " done", Duration: time.Since(t.Op.StepStartedAt)})
	}
	t.nextStep()
}

func (t *Task) nextStep() {
	t.Op.Cursor++
	t.Op.StepStartedAt, t.Op.Journal, t.phases, t.begun = model.Now(), "", nil, false
	t.moveTo("")
}

func (t *Task) moveTo(phase string) {
	op := t.Op
	op.Phase, op.Checkpoint, op.Crashed, op.Crashes = phase, "", false, 0
	op.Pause, op.WaitingFor, op.Deadline, op.Interruptible = "", "", time.Time{}, false
}
