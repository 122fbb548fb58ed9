package engine

import (
	"context"
	"errors"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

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

	engine *Engine
	term   *term
	// job is nil until the flow has been bound to the task.
	job Job
	// committed is the node as of the last commit.
	committed model.Node
	// phases belong to the step at the cursor, once they have been asked for.
	phases []Phase
	// secrets are kept out of errors.
	secrets []string
	// begun is set once the current step is past its preparatory phases.
	begun bool
	// movedOn is set while the operation is past the phase that was last committed.
	movedOn bool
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
