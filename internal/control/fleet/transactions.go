package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// Tx is the transaction that a use case takes part in.
type Tx struct{ tx *store.Tx }

// NoTx has a use case read what is committed, and make its own transaction.
var NoTx Tx

type actorKey struct{}

// WithActor says who asks for all that is done with the returned context.
func WithActor(ctx context.Context, actor model.Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

func actorOf(ctx context.Context) model.Actor {
	actor, _ := ctx.Value(actorKey{}).(model.Actor)
	return actor
}

func (s *Services) read(ctx context.Context, in Tx) store.Reader {
	if in == NoTx {
		return s.Store.Read(ctx)
	}
	return in.tx.Reader
}

// writeIn is write, or else a part of a batch. A batch cannot wait for a node's
// lock, so the whole of it is tried again.
func (s *Services) writeIn(ctx context.Context, in Tx, fn func(*store.Tx) error) error {
	if in == NoTx {
		return s.write(ctx, fn)
	}
	return in.tx.Savepoint(fn)
}

// write runs a transaction in the actor's name, again if a node is locked.
func (s *Services) write(ctx context.Context, fn func(*store.Tx) error) error {
	return s.retryWhileLocked(ctx, func() error { return s.writeOnce(ctx, fn) })
}

func (s *Services) writeOnce(ctx context.Context, fn func(*store.Tx) error) error {
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Actor = actorOf(ctx)
		return fn(tx)
	})
}

// retryWhileLocked gives a lock a little time to pass, since most last milliseconds.
func (s *Services) retryWhileLocked(ctx context.Context, try func() error) error {
	giveUp := time.Now().Add(s.Config.Ingot.LockWait)
	pauses := backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 2, MaxInterval: 100 * time.Millisecond}
	for {
		err := try()
		if !errors.Is(err, model.Locked) || time.Now().After(giveUp) {
			return err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return err
		}
	}
}

// Outage says what is wrong with the database, if that is the cause of err.
func Outage(err error) string { return store.Outage(err) }
