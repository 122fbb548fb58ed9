package engine

import (
	"context"
	"errors"
	"testing"
	"time"
)

// No timer runs here, as in the first instant after a pause.
func TestWorkSeesALapsedLeaseBeforeAnyTimer(t *testing.T) {
	type key struct{}
	for name, consult := range map[string]func(context.Context) error{
		"asking": func(ctx context.Context) error { return ctx.Err() },
		"deriving": func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return ctx.Err()
		},
	} {
		f, e := newFence(), &Engine{}
		e.fence.Store(f)
		request, hangUp := context.WithCancel(context.WithValue(t.Context(), key{}, "kept"))
		ctx := e.Leased(request)
		hangUp()
		if f.until.Store(new(time.Now().Add(time.Hour))); consult(ctx) != nil || ctx.Value(key{}) != "kept" {
			t.Errorf("%s: work is stopped, or has lost its values, within the lease", name)
		}
		if f.until.Store(new(time.Now())); consult(ctx) == nil || !errors.Is(context.Cause(ctx), errLeaseLost) {
			t.Errorf("%s: work goes on after the lease", name)
		}
		if f.holdUntil(time.Now().Add(time.Hour)); consult(ctx) == nil {
			t.Errorf("%s: a late renewal has revived the work", name)
		}
	}
}
