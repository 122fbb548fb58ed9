package store

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// longQueue is a number of background writes that keeps either database busy.
	longQueue = 32
	yieldStep = 2 * time.Millisecond
)

// Crowded reports whether more background work would only queue: for the cores,
// where Go makes a request wait behind all that is runnable, or for its commits.
func (s *Store) Crowded() bool {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	return float64(runnable[0].Value.Uint64()) > float64(runtime.GOMAXPROCS(0)) || s.backgroundWrites.Load() > longQueue
}

// GiveWay waits while the server is crowded, and returns what is left of patience.
func (s *Store) GiveWay(ctx context.Context, patience time.Duration) time.Duration {
	giveUp := time.Now().Add(patience)
	for time.Now().Before(giveUp) && ctx.Err() == nil && s.Crowded() {
		pause(ctx, yieldStep)
	}
	return time.Until(giveUp)
}
