package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

var errLeaseLost = model.Unavailable.Errorf("this server's lease has expired")

// Run works until ctx ends, and then hands back what is unfinished.
func (e *Engine) Run(ctx context.Context) {
	var listening sync.WaitGroup
	defer listening.Wait()
	changes := make(chan struct{}, 1)
	listening.Go(func() {
		e.store.Listen(ctx, func(topic store.Topic) {
			switch topic {
			case store.WorkDue:
				e.wake()
			case store.ServersChanged:
				select {
				case changes <- struct{}{}:
				default:
				}
			}
		})
	})
	for ctx.Err() == nil {
		if err := e.serveTerm(ctx, changes); err != nil && ctx.Err() == nil {
			e.opts.Log.Error("all work is stopped until a new lease can be had", "error", err)
			sleep(ctx, min(maxIdle, e.opts.Lease))
		}
	}
}

// AwaitLease returns when this server first holds a lease, or ctx ends.
func (e *Engine) AwaitLease(ctx context.Context) {
	for e.fence.Load() == nil && ctx.Err() == nil {
		sleep(ctx, 5*time.Millisecond)
	}
}

func (e *Engine) serveTerm(ctx context.Context, changes <-chan struct{}) error {
	f := newFence()
	inner, cancel := context.WithCancel(f.closed)
	defer cancel()
	current := &term{lease: uuid.NewString(), ctx: fenced{inner, f}, cancel: cancel}
	began, doubts := time.Now(), e.store.InDoubtCommits()
	if err := e.store.Write(ctx, func(tx *store.Tx) error { return tx.AddServer(current.lease, e.opts.Lease) }); err != nil {
		return err
	}
	e.hold(f, began)
	// Renewing has a goroutine of its own, so that no wait for a node's lock can delay it.
	var renewing sync.WaitGroup
	renewing.Go(func() { e.keepLease(current, f, doubts) })
	defer e.endTerm(current, &renewing)
	if err := e.store.RefreshRoster(ctx); err != nil {
		return err
	}
	e.term.Store(current)
	e.fence.Store(f)

	var surveyed time.Time
	for ctx.Err() == nil {
		if current.ctx.Err() != nil {
			return errLeaseLost
		}
		var err error
		if time.Since(surveyed) >= e.opts.Lease/8 {
			surveyed, err = time.Now(), e.survey(ctx)
		}
		idle, claimErr := e.claimDue(ctx, current)
		if err = errors.Join(err, claimErr); err != nil && ctx.Err() == nil {
			e.opts.Log.Error("cannot schedule work", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-inner.Done():
		case <-e.kick:
		case <-changes:
			surveyed = time.Time{}
		case <-time.After(min(idle, e.opts.Lease/8)):
		}
	}
	return nil
}

// hold lets work go on under a lease that was asked for at began. It stops by
// our own clock before others may take it over by the database's.
func (e *Engine) hold(f *fence, began time.Time) {
	if !e.store.SingleServer() {
		f.holdUntil(began.Add(e.opts.Lease * 3 / 4))
	}
}

// keepLease renews the lease until the term ends.
func (e *Engine) keepLease(current *term, f *fence, doubts int64) {
	for wait := e.opts.Lease / 4; ; {
		if sleep(current.ctx, wait); current.ctx.Err() != nil {
			return
		}
		began, held := time.Now(), false
		err := e.store.Write(current.ctx, func(tx *store.Tx) (err error) {
			held, err = tx.RenewServer(current.lease, e.opts.Lease)
			return err
		})
		switch {
		// A commit in doubt may have claimed work that nobody runs. Only a new lease frees that.
		case err == nil && !held, e.store.InDoubtCommits() != doubts:
			f.close()
		case err == nil:
			e.hold(f, began)
			wait = e.opts.Lease / 4
		case current.ctx.Err() == nil:
			e.opts.Log.Error("cannot renew the lease", "error", err)
			wait = e.opts.Lease / 20
		}
	}
}

// endTerm gives the others this server's nodes at once, and each running
// operation as soon as its phase has ended.
func (e *Engine) endTerm(current *term, renewing *sync.WaitGroup) {
	e.term.Store(nil)
	current.mu.Lock()
	current.draining = true
	current.mu.Unlock()
	impatience := time.AfterFunc(e.opts.Grace, current.cancel)
	defer impatience.Stop()
	if !e.store.SingleServer() {
		// If this fails, so will giving up the lease, which is reported.
		_ = e.store.Write(current.ctx, func(tx *store.Tx) error { return tx.RetireServer(current.lease) })
		_ = e.store.RefreshRoster(current.ctx)
	}
	current.tasks.Wait()
	current.cancel()
	renewing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), e.opts.Lease/4)
	defer cancel()
	if err := e.store.Write(ctx, func(tx *store.Tx) error { return tx.DropServer(current.lease) }); err != nil {
		e.opts.Log.Warn("cannot give up the lease; it will expire", "error", err)
	}
}
