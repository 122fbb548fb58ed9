package engine

import (
	"context"
	"sync/atomic"
	"time"
)

// A fence closes for good when a lease may have run out. A timer is not
// enough: when a paused process goes on, its work can run before its timers.
// So the context of all work looks at the clock whenever it is consulted.
type fence struct {
	closed context.Context
	close  func()
	timer  *time.Timer
	// until is nil for a lease that nobody can take away.
	until atomic.Pointer[time.Time]
}

func newFence() *fence {
	closed, cancel := context.WithCancelCause(context.Background())
	return &fence{closed: closed, close: func() { cancel(errLeaseLost) }}
}

// holdUntil sets or moves the time of closing.
func (f *fence) holdUntil(until time.Time) {
	f.check()
	f.until.Store(&until)
	if f.timer == nil {
		f.timer = time.AfterFunc(time.Until(until), f.close)
	} else {
		f.timer.Reset(time.Until(until))
	}
}

func (f *fence) check() {
	// The monotonic clock stands still while a host is suspended; the wall clock does not.
	if until := f.until.Load(); until != nil && (time.Until(*until) <= 0 || time.Until(until.Round(0)) <= 0) {
		f.close()
	}
}

// fenced is a context that descends from fence.closed.
type fenced struct {
	context.Context
	fence *fence
}

func (c fenced) Done() <-chan struct{} {
	c.fence.check()
	return c.Context.Done()
}

func (c fenced) Err() error {
	c.fence.check()
	return c.Context.Err()
}

// withValues is a context with the values of another.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any {
	if v := c.values.Value(key); v != nil {
		return v
	}
	return c.Context.Value(key)
}

// Leased returns a context for a request's own call to a device. It outlasts
// a client that hangs up, but not this server's lease.
func (e *Engine) Leased(ctx context.Context) context.Context {
	ctx = context.WithoutCancel(ctx)
	f := e.fence.Load()
	if f == nil {
		return ctx
	}
	return withValues{fenced{f.closed, f}, ctx}
}
