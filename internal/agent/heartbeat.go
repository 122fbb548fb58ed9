package agent

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/ingot-metal/ingot/internal/agentproto"
)

// heartbeats beats until the context ends: at once, at intervals, and whenever a step ends.
func (a *Agent) heartbeats(ctx context.Context, port uint) {
	timeout := a.state.get().Config.HeartbeatTimeout
	for failures := 0; ; {
		err := a.heartbeat(ctx, port)
		if ctx.Err() != nil {
			return
		}
		wait := heartbeatInterval(timeout, rand.Float64())
		if err != nil {
			a.log.Warn("heartbeat failed", "error", err)
			// A restarted server is waiting for this beat to carry on.
			if worthRetrying(err) {
				wait = min(wait, backoff(failures, 8*time.Second))
			}
			failures++
		} else {
			failures = 0
		}
		pause(ctx, wait, a.commands.ended)
	}
}

func heartbeatInterval(timeoutSeconds int, random float64) time.Duration {
	if timeoutSeconds <= 0 {
		timeoutSeconds = 300
	}
	return time.Duration(float64(min(timeoutSeconds, 86400)) * (0.3 + 0.3*random) * float64(time.Second))
}

func (a *Agent) heartbeat(ctx context.Context, port uint) (err error) {
	host := a.settings.AdvertiseHost
	if host == "" {
		if host, err = a.client.localAddress(ctx); err != nil {
			return err
		}
	}
	if a.state.get().Certificate.Host != host {
		cert, err := newCertificate(host)
		if err != nil {
			return err
		}
		if err := a.state.update(func(s *state) { s.Certificate = cert }); err != nil {
			return err
		}
	}
	s := a.state.get()
	return a.client.call(ctx, http.MethodPost, "/v1/heartbeat/"+url.PathEscape(s.NodeUUID), agentproto.Heartbeat{
		CallbackURL: "https://" + hostPort(host, port),
		Token:       s.Config.Token,
		Version:     Version(),
		VerifyCA:    s.Certificate.Cert,
	}, nil, s.Config.Token)
}
