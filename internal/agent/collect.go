package agent

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// collect posts the inspection data of a machine that runs its own system.
func (a *Agent) collect(ctx context.Context) error {
	defer a.client.close()
	intervals := daemonIntervals(a.settings.DaemonInterval)
	for {
		err := a.collectOnce(ctx)
		if !a.settings.Daemon {
			return err
		}
		if err == nil {
			intervals.Reset()
		} else {
			a.log.Warn("the inspection data was not stored", "error", err)
		}
		pause(ctx, intervals.NextBackOff(), nil)
		if ctx.Err() != nil {
			return nil
		}
	}
}

// daemonIntervals spread machines out, and spare a server that keeps refusing.
func daemonIntervals(usual time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: usual, Multiplier: 2, MaxInterval: 4 * usual, RandomizationFactor: 0.1}
}

func (a *Agent) collectOnce(ctx context.Context) error {
	r := a.inspect(ctx)
	var err error
	delays := retryDelays(30 * time.Second)
	for attempt := range postAttempts {
		if attempt > 0 {
			pause(ctx, delays.NextBackOff(), nil)
		}
		if _, err = a.postInspection(ctx, r); err == nil || notFound(err) || !worthRetrying(err) || ctx.Err() != nil {
			break
		}
	}
	switch {
	case notFound(err):
		return errors.Join(err, errors.New("the server needs a port with one of this machine's MAC addresses and, for an active node, [processing]permit_active_introspection"))
	case err == nil && r.Error != "":
		return errors.New(r.Error)
	}
	return err
}
