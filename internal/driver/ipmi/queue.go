package ipmi

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// forgetAfter is how long the queue of an unused BMC is kept.
const forgetAfter = 10 * time.Minute

// queues gives calls their turn at each BMC.
type queues struct {
	mu        sync.Mutex
	byAddress map[string]*queue
	swept     time.Time
	closed    bool
	calls     sync.WaitGroup
}

type queue struct {
	// turn is a lock whose wait can be cancelled. It guards free and suite.
	turn chan struct{}
	// free is when the BMC has rested.
	free time.Time
	// suite is the cipher suite that last worked.
	suite int
	// users and left are guarded by the mutex of queues.
	users int
	left  time.Time
}

// use runs work once the BMC is free and has rested.
func (qs *queues) use(ctx context.Context, address string, rest time.Duration, work func(lastSuite *int) error) error {
	q := qs.enter(address)
	if q == nil {
		return model.Unavailable.Errorf("the driver is shutting down")
	}
	defer qs.leave(q)
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return fmt.Errorf("still busy with an earlier command: %w", ctx.Err())
	}
	if err := pause(ctx, time.Until(q.free)); err != nil {
		return fmt.Errorf("the command was not sent: %w", err)
	}
	defer func() { q.free = time.Now().Add(rest) }()
	return work(&q.suite)
}

// enter returns nil after close.
func (qs *queues) enter(address string) *queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.closed {
		return nil
	}
	if qs.byAddress == nil {
		qs.byAddress = map[string]*queue{}
	}
	if time.Since(qs.swept) > forgetAfter {
		qs.swept = time.Now()
		maps.DeleteFunc(qs.byAddress, func(_ string, q *queue) bool { return q.users == 0 && time.Since(q.left) > forgetAfter })
	}
	q := qs.byAddress[address]
	if q == nil {
		q = &queue{turn: make(chan struct{}, 1)}
		qs.byAddress[address] = q
	}
	q.users++
	qs.calls.Add(1)
	return q
}

func (qs *queues) leave(q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q.users--
	q.left = time.Now()
	qs.calls.Done()
}

func (qs *queues) close() {
	qs.mu.Lock()
	qs.closed = true
	qs.mu.Unlock()
	qs.calls.Wait()
}
