package engine

import (
	"context"
	"errors"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// recoverOrphans learns which servers are alive, and frees the work of the others.
func (e *Engine) recoverOrphans(ctx context.Context) error {
	if !e.store.SingleServer() {
		if err := e.store.Write(ctx, (*store.Tx).DropExpiredServers); err != nil {
			return err
		}
		if err := e.store.RefreshRoster(ctx); err != nil {
			return err
		}
	}
	orphans, err := store.Operations.Where(e.store.Read(ctx), store.Orphaned())
	if err != nil || len(orphans) == 0 {
		return err
	}
	return writeEach(ctx, e.store, orphans, func(tx *store.Tx, orphan *model.Operation) error {
		_, _, err := e.reassign(tx, orphan.NodeUUID, func(op *model.Operation) bool {
			if op.UUID != orphan.UUID || op.Owner != orphan.Owner {
				return false
			}
			op.Owner = ""
			op.WakeAt = model.Now()
			op.Crashed = true
			op.Crashes++
			return true
		})
		if err != nil {
			return err
		}
		return e.announceDueWork(tx)
	})
}

// writeEach calls write for all items in one transaction. If the database
// refuses that, each gets its own, so that one bad record holds up no other.
func writeEach[T any](ctx context.Context, s *store.Store, items []T, write func(*store.Tx, T) error) error {
	err := s.Write(ctx, func(tx *store.Tx) error {
		for _, item := range items {
			if err := write(tx, item); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil || store.Temporary(err) || ctx.Err() != nil {
		return err
	}
	var failures []error
	for _, item := range items {
		failures = append(failures, s.Write(ctx, func(tx *store.Tx) error { return write(tx, item) }))
	}
	return errors.Join(failures...)
}

// announceDueWork makes every server look for due work once tx is committed.
func (e *Engine) announceDueWork(tx *store.Tx) error {
	tx.AfterCommit(e.wake)
	return tx.Notify(store.WorkDue)
}

// claimDue starts the work that is due, and returns how long to idle.
func (e *Engine) claimDue(ctx context.Context, current *term) (time.Duration, error) {
	room := int(maxTasks - current.running.Load())
	if room <= 0 {
		return maxIdle / 10, nil
	}
	e.giveWay(ctx, current)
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
	err = writeEach(ctx, e.store, due, func(tx *store.Tx, nodeUUID string) error {
		n, op, err := e.reassign(tx, nodeUUID, func(op *model.Operation) bool {
			if op.Owner != "" || op.WakeAt.IsZero() || op.WakeAt.After(now) {
				return false
			}
			op.Owner = current.lease
			op.WakeAt = time.Time{}
			op.Epoch++
			return true
		})
		if err == nil && op != nil {
			tx.AfterCommit(func() { e.spawn(current, n, op) })
		}
		return err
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
	}
	if err != nil {
		return nil, nil, err
	}
	oldOp, err := tx.Operation(nodeUUID)
	if err != nil || oldOp == nil {
		return nil, nil, err
	}
	n, op := *oldNode, *oldOp
	agreed := edit(&op)
	if !agreed {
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
