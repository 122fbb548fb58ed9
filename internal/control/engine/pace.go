package engine

import (
	"context"
	"time"
)

// Work that could only queue stays in the database. There it delays no request,
// and does not keep its node locked.
const (
	// fewTasks are started however crowded the server is.
	fewTasks = 32
	// claimBatch is how many are started at a time.
	claimBatch = 8
	// longestYield keeps a flood of requests from stopping the work.
	longestYield = 100 * time.Millisecond
)

// hasRoom reports whether an operation may start without waiting its turn.
func (e *Engine) hasRoom(current *term) bool {
	running := current.running.Load()
	return running < maxTasks && !current.isDraining() && (running < fewTasks || !e.store.Crowded())
}

func (e *Engine) giveWay(ctx context.Context, current *term) {
	if current.running.Load() >= fewTasks {
		e.store.GiveWay(ctx, longestYield)
	}
}
