package engine

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

const (
	firstRetry   = 20 * time.Millisecond
	longestRetry = 2 * time.Second
	// maxRefusals is how often a commit may fail for an unknown cause.
	maxRefusals = 5
)

var (
	errNotOwner     = errors.New("the operation has another owner")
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
	log := t.engine.opts.Log.With("node", t.Node.Label())
	refusals := 0
	try := func() (change, error) {
		c, err := t.write(ctx, save)
		switch {
		case err == nil:
			return c, nil
		case ctx.Err() != nil, errors.Is(err, errAbortArrived), errors.Is(err, errNotOwner):
			return c, backoff.Permanent(err)
		case store.Temporary(err):
			return c, err
		case errors.Is(err, store.ErrPanic):
			log.Error("panic", "error", err)
			return c, backoff.Permanent(errBug)
		case model.KindOf(err) != "":
			return c, backoff.Permanent(err)
		}
		refusals++
		if refusals < maxRefusals {
			return c, err
		}
		log.Error("cannot commit progress; giving up", "error", err)
		return c, backoff.Permanent(errNotStored)
	}
	c, err := backoff.Retry(ctx, try,
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: longestRetry}),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) { log.Error("cannot commit progress; trying again", "error", err) }),
	)
	switch {
	case err == nil:
		*t.Op = *c.op
		t.committed = *c.node
		t.resetToCommitted()
	case errors.Is(err, errAbortArrived):
		t.Op.Inbox.Abort = true
	default:
		// What tidies up must go by what was stored, not by what was meant to be.
		t.resetToCommitted()
	}
	return err
}

func (t *Task) resetToCommitted() {
	*t.Node = t.committed
	t.pending = nil
}

// write is one try at a commit.
func (t *Task) write(ctx context.Context, save func(change) error) (change, error) {
	var c change
	err := t.engine.store.Write(ctx, func(tx *store.Tx) error {
		tx.Actor = t.Op.Request.Actor
		oldNode, oldOp, err := t.fetchOwned(tx)
		if err != nil {
			return err
		}
		c = change{tx: tx, oldNode: oldNode, node: new(*oldNode), oldOp: oldOp, op: new(*t.Op)}
		c.op.Inbox = oldOp.Inbox
		for _, write := range t.pending {
			if err := write(tx, c.node); err != nil {
				return err
			}
		}
		return save(c)
	})
	return c, err
}

// fetchOwned returns the stored node and operation, unless the task's claim on them has ended.
func (t *Task) fetchOwned(tx *store.Tx) (*model.Node, *model.Operation, error) {
	n, op, err := tx.NodeAndOperation(t.Op.NodeUUID, t.Op.UUID)
	if err != nil {
		return nil, nil, err
	}
	if op == nil || op.Owner != t.term.lease || op.Epoch != t.Op.Epoch {
		return nil, nil, errNotOwner
	}
	return n, op, nil
}

// hasUnseenAbort reports whether an abort was stored after the task last looked.
func (t *Task) hasUnseenAbort(c change) bool {
	return c.op.Inbox.Abort && !t.Op.Inbox.Abort
}

// saveProgress refuses to go further past an abort that the task has not seen.
func (t *Task) saveProgress(c change) error {
	if t.hasUnseenAbort(c) {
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

// park gives the operation up until its wake time or the next signal.
func (t *Task) park(ctx context.Context, phase *Phase, outcome model.Outcome) error {
	return t.commit(ctx, func(c change) error {
		op := c.op
		op.Owner = ""
		op.Crashed = false
		op.Crashes = 0
		op.Interruptible = phase.Interruptible
		op.Pause = outcome.Pause
		op.Checkpoint = outcome.Checkpoint
		op.Deadline = outcome.Deadline
		op.WaitingFor = model.Shorten(model.Redact(outcome.WaitingFor, t.secrets...), model.MaxMessage)
		op.WakeAt = outcome.Deadline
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
		c.op.Owner = ""
		c.op.WakeAt = model.Now()
		c.op.PhaseStartedAt = time.Time{}
		if err := t.save(c); err != nil {
			return err
		}
		return t.engine.announceDueWork(c.tx)
	})
	if err != nil {
		return err
	}
	return errReleased
}

// conclude deletes the operation, and starts any that the flow has follow it.
func (t *Task) conclude(ctx context.Context) error {
	return t.commit(ctx, func(c change) error {
		if t.hasUnseenAbort(c) {
			return errAbortArrived
		}
		if err := store.Operations.Delete(c.tx, c.oldOp); err != nil {
			return err
		}
		c.node.Reservation, c.tx.WorkBegan = "", c.op.CreatedAt
		next, err := t.engine.flow.Conclude(c.tx, c.node, c.op)
		if err != nil {
			return err
		}
		if c.op.Request.Turn != "" {
			c.tx.AfterCommit(t.engine.AdmitSoon)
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
