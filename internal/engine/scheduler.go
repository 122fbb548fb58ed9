package engine

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

const claimBatch = 128

var errLeaseLost = errors.New("this server's lease has expired")

// Run works until ctx ends, and then hands back what is unfinished.
func (e *Engine) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := e.serveTerm(ctx); err != nil && ctx.Err() == nil {
			e.opts.Log.Error("all work is stopped until a new lease can be had", "error", err)
			sleep(ctx, min(maxIdle, e.opts.Lease))
		}
	}
}

func (e *Engine) serveTerm(ctx context.Context) error {
	current := &term{lease: uuid.NewString()}
	current.ctx, current.cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer current.cancel()
	// Work stops by our own clock before others may take it over by the database's.
	safe := e.opts.Lease * 3 / 4
	expiry := time.AfterFunc(safe, current.cancel)
	defer expiry.Stop()
	if err := e.store.Write(ctx, func(tx *store.Tx) error { return tx.AddServer(current.lease, e.opts.Lease) }); err != nil {
		return err
	}
	e.term.Store(current)
	defer e.endTerm(current)

	var renewed time.Time
	for ctx.Err() == nil {
		if current.ctx.Err() != nil {
			return errLeaseLost
		}
		var err error
		if began := time.Now(); began.Sub(renewed) >= e.opts.Lease/4 {
			if err = e.renew(ctx, current); errors.Is(err, errLeaseLost) {
				current.cancel()
				return err
			} else if err == nil {
				renewed = began
				expiry.Reset(safe - time.Since(began))
			}
		}
		idle, claimErr := e.claimDue(ctx, current)
		if err = errors.Join(err, claimErr); err != nil && ctx.Err() == nil {
			e.opts.Log.Error("cannot schedule work", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-e.kick:
		case <-time.After(min(idle, e.opts.Lease/4)):
		}
	}
	return nil
}

func (e *Engine) endTerm(current *term) {
	e.term.Store(nil)
	current.mu.Lock()
	current.draining = true
	current.mu.Unlock()
	impatience := time.AfterFunc(e.opts.Grace, current.cancel)
	defer impatience.Stop()
	current.tasks.Wait()
	if err := e.store.Write(context.Background(), func(tx *store.Tx) error { return tx.DropServer(current.lease) }); err != nil {
		e.opts.Log.Warn("cannot give up the lease; it will expire", "error", err)
	}
}

// renew extends our lease, and frees the work of servers that have lost theirs.
func (e *Engine) renew(ctx context.Context, current *term) error {
	return e.store.Write(ctx, func(tx *store.Tx) error {
		if held, err := tx.RenewServer(current.lease, e.opts.Lease); err != nil {
			return err
		} else if !held {
			return errLeaseLost
		}
		if err := tx.DropExpiredServers(); err != nil {
			return err
		}
		orphans, err := store.Operations.Where(tx.Reader, store.Orphaned())
		if err != nil {
			return err
		}
		for _, orphan := range orphans {
			_, _, err := e.reassign(tx, orphan.NodeUUID, func(op *model.Operation) bool {
				if op.UUID != orphan.UUID || op.Owner != orphan.Owner {
					return false
				}
				op.Owner, op.WakeAt, op.Crashed = "", model.Now(), true
				op.Attempt++
				return true
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// claimDue starts the work that is due, and returns how long to idle.
func (e *Engine) claimDue(ctx context.Context, current *term) (time.Duration, error) {
	room := int(maxTasks - current.running.Load())
	if room <= 0 {
		return maxIdle / 10, nil
	}
	now := model.Now()
	due, err := e.store.Read(ctx).DueNodes(now, min(room, claimBatch))
	if err != nil {
		return maxIdle, err
	}
	if len(due) == 0 {
		next, err := e.store.Read(ctx).NextWake()
		if next.IsZero() {
			return maxIdle, err
		}
		return min(maxIdle, time.Until(next)), err
	}
	err = e.store.Write(ctx, func(tx *store.Tx) error {
		for _, nodeUUID := range due {
			n, op, err := e.reassign(tx, nodeUUID, func(op *model.Operation) bool {
				if op.Owner != "" || op.WakeAt.IsZero() || op.WakeAt.After(now) {
					return false
				}
				op.Owner, op.WakeAt = current.lease, time.Time{}
				op.Epoch++
				return true
			})
			if err != nil {
				return err
			}
			if op != nil {
				tx.AfterCommit(func() { e.spawn(current, n, op) })
			}
		}
		return nil
	})
	if err != nil {
		return maxIdle, err
	}
	return 0, nil
}

// reassign changes who owns a node's operation, if edit, looking at it under
// the node's lock, agrees. Otherwise it returns nils.
func (e *Engine) reassign(tx *store.Tx, nodeUUID string, edit func(*model.Operation) bool) (*model.Node, *model.Operation, error) {
	oldNode, err := store.Nodes.Get(tx.Reader, nodeUUID)
	if errors.Is(err, model.NotFound) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	oldOp, err := tx.Operation(nodeUUID)
	if err != nil || oldOp == nil {
		return nil, nil, err
	}
	n, op := *oldNode, *oldOp
	if !edit(&op) {
		return nil, nil, nil
	}
	if err := store.Operations.Update(tx, oldOp, &op); err != nil {
		return nil, nil, err
	}
	tx.Actor = op.Request.Actor
	return &n, &op, e.saveNode(tx, oldNode, &n, &op)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
