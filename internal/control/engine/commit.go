package engine

import (
	"context"
	"errors"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 2 * time.Second
	// maxRefusals is how often a commit may fail for an unknown cause.
	maxRefusals = 5
)

var (
	errOusted       = errors.New("the operation has another owner")
	errReleased     = errors.New("the operation was handed back")
	errBug          = errors.New("a fault in Ingot; the server's log has the details")
	errNotStored    = errors.New("its progress could not be stored; the server's log has the cause")
	errAbortArrived = errors.New("an abort has arrived")
)

// change is one commit: the stored records, and what they are to become.
type change struct {
	tx            *store.Tx
	oldNode, node *model.Node
	oldOp, op     *model.Operation
}

// commit writes what is pending and calls save, if we still own the operation.
// It outlasts a database that is down or full, for as long as the lease does.
// After any other failure it drops what is pending, and returns an error.
func (t *Task) commit(ctx context.Context, save func(change) error) error {
	refusals := 0
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		var c change
		err := t.engine.store.Write(ctx, func(tx *store.Tx) (err error) {
			if c, err = t.begin(tx); err != nil {
				return err
			}
			return save(c)
		})
		switch {
		case err == nil:
			*t.Node, t.committed, *t.Op, t.pending = *c.node, *c.node, *c.op, nil
			return nil
		case errors.Is(err, errAbortArrived):
			t.Op.Inbox.Abort = true
			return err
		case errors.Is(err, errOusted) || ctx.Err() != nil:
			return err
		case store.Temporary(err):
		case errors.Is(err, store.ErrPanic):
			t.engine.opts.Log.Error("panic", "node", t.Node.Label(), "error", err)
			t.dropPending()
			return errBug
		case model.KindOf(err) != "":
			t.dropPending()
			return err
		default:
			refusals++
		}
		if refusals == maxRefusals {
			t.engine.opts.Log.Error("cannot commit progress; giving up", "node", t.Node.Label(), "error", err)
			t.dropPending()
			return errNotStored
		}
		t.engine.opts.Log.Error("cannot commit progress; trying again", "node", t.Node.Label(), "error", err)
		sleep(ctx, delay)
	}
}

// dropPending lets what tidies up go by what was stored, not by what was meant to be.
func (t *Task) dropPending() { *t.Node, t.pending = t.committed, nil }

func (t *Task) begin(tx *store.Tx) (c change, err error) {
	c.tx, tx.Actor = tx, t.Op.Request.Actor
	if c.oldNode, err = store.Nodes.Get(tx.Reader, t.Op.NodeUUID); err == nil {
		c.oldOp, err = store.Operations.Get(tx.Reader, t.Op.UUID)
	}
	switch {
	case errors.Is(err, model.NotFound):
		return c, errOusted
	case err != nil:
		return c, err
	case c.oldOp.Owner != t.term.lease || c.oldOp.Epoch != t.Op.Epoch:
		return c, errOusted
	}
	c.node, c.op = new(*c.oldNode), new(*t.Op)
	c.op.Inbox = c.oldOp.Inbox
	for _, write := range t.pending {
		if err := write(tx, c.node); err != nil {
			return c, err
		}
	}
	return c, nil
}

// saveProgress refuses to go further past an abort that the task has not seen.
func (t *Task) saveProgress(c change) error {
	if c.op.Inbox.Abort && !t.Op.Inbox.Abort {
		return errAbortArrived
	}
	return t.save(c)
}

func (t *Task) save(c change) error {
	if err := store.Operations.Update(c.tx, c.oldOp, c.op); err != nil {
		return err
	}
	return t.engine.saveNode(c.tx, c.oldNode, c.node, c.op)
}

func (t *Task) park(ctx context.Context, phase *Phase, outcome model.Outcome) error {
	return t.commit(ctx, func(c change) error {
		op := c.op
		op.Owner, op.Crashed, op.Crashes, op.Interruptible = "", false, 0, phase.Interruptible
		op.Pause, op.Deadline, op.WakeAt, op.Checkpoint = outcome.Pause, outcome.Deadline, outcome.Deadline, outcome.Checkpoint
		op.WaitingFor = model.Shorten(model.Redact(outcome.WaitingFor, t.secrets...), model.MaxMessage)
		if soon := model.Now().Add(outcome.Poll); outcome.Poll > 0 && soon.Before(op.WakeAt) {
			op.WakeAt = soon
		}
		// A signal that came while the phase ran may be what it waits for.
		if op.Inbox.Signals != t.Op.Inbox.Signals {
			op.WakeAt = model.Now()
		}
		c.tx.AfterCommit(t.engine.wake)
		return t.save(c)
	})
}

// release hands the operation back between two phases, so that stopping the
// server is not taken for a crash.
func (t *Task) release(ctx context.Context) error {
	err := t.commit(ctx, func(c change) error {
		c.op.Owner, c.op.WakeAt, c.op.PhaseStartedAt = "", model.Now(), time.Time{}
		if err := t.save(c); err != nil {
			return err
		}
		return t.engine.rouse(c.tx)
	})
	if err != nil {
		return err
	}
	return errReleased
}

func (t *Task) conclude(ctx context.Context) error {
	return t.commit(ctx, func(c change) error {
		if c.op.Inbox.Abort && !t.Op.Inbox.Abort {
			return errAbortArrived
		}
		if err := store.Operations.Delete(c.tx, c.oldOp); err != nil {
			return err
		}
		c.node.Reservation = ""
		next, err := t.engine.flow.Conclude(c.tx, c.node, c.op)
		if err != nil {
			return err
		}
		if next != nil {
			c.tx.Actor = next.Request.Actor
			return t.engine.Start(c.tx, c.oldNode, c.node, next)
		}
		if c.node.State.Passing() {
			// An operation that this one was stacked on may be due.
			c.tx.AfterCommit(t.engine.wake)
		}
		return store.Nodes.Update(c.tx, c.oldNode, c.node)
	})
}
