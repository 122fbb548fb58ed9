package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// collect posts the inspection data of a machine that runs its own system.
func (a *Agent) collect(ctx context.Context) error {
	defer a.client.close()
	for failures := 0; ; {
		err := a.collectOnce(ctx)
		switch {
		case !a.settings.Daemon:
			return err
		case err != nil:
			a.log.Warn("the inspection data was not stored", "error", err)
			failures++
		default:
			failures = 0
		}
		if pause(ctx, daemonInterval(a.settings.DaemonInterval, failures, rand.Float64()), nil); ctx.Err() != nil {
			return nil
		}
	}
}

// daemonInterval spreads machines out, and spares a server that keeps refusing.
func daemonInterval(usual time.Duration, failures int, random float64) time.Duration {
	return time.Duration(float64(usual<<min(failures, 2)) * (0.9 + 0.2*random))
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
