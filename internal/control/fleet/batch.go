package fleet

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ingot-metal/ingot/internal/store"
)

// maxDryRuns bounds the copies of the records that exist at once.
const maxDryRuns = 2

// Batches runs many use cases in one transaction.
type Batches struct {
	s *Services
	// writing lets one batch run at a time, so that other writes wait for at most one.
	writing, dryRuns *semaphore.Weighted
}

func newBatches(s *Services) Batches {
	return Batches{s: s, writing: semaphore.NewWeighted(1), dryRuns: semaphore.NewWeighted(maxDryRuns)}
}

// Run runs fn in one transaction, which fn hands to the use cases. If one of
// them fails, fn may go on but must return an error.
// fn runs again if that error is a lock.
func (f Batches) Run(ctx context.Context, fn func(Tx) error) error {
	return f.run(ctx, f.writing, f.s.Store.Write, fn)
}

// DryRun is Run on a private copy of the records: it stores nothing, and no
// write waits for it.
func (f Batches) DryRun(ctx context.Context, fn func(Tx) error) error {
	return f.run(ctx, f.dryRuns, f.s.Store.DryRun, fn)
}

// transactor is Store.Write or Store.DryRun.
type transactor func(context.Context, func(*store.Tx) error) error

func (f Batches) run(ctx context.Context, slots *semaphore.Weighted, transact transactor, fn func(Tx) error) error {
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	return f.s.retryWhileLocked(ctx, func() error {
		return transact(ctx, func(tx *store.Tx) error {
			tx.Actor = actorOf(ctx)
			return fn(Tx{tx})
		})
	})
}

// TimeLimit is how long a batch may work and still have time to commit; 0 if there is no limit.
func (f Batches) TimeLimit() time.Duration { return f.s.Store.WorkLimit() }
