package agent

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// heartbeats beats until the context ends: at once, at intervals, and whenever a step ends.
func (a *Agent) heartbeats(ctx context.Context, e endpoint) {
	timeout := a.state.get().Config.HeartbeatTimeout
	delays := retryDelays(8 * time.Second)
	for {
		err := a.heartbeat(ctx, e)
		if ctx.Err() != nil {
			return
		}
		wait := heartbeatInterval(timeout, rand.Float64())
		if err != nil {
			a.log.Warn("heartbeat failed", "error", err)
			// A restarted server is waiting for this beat to carry on.
			if worthRetrying(err) {
				wait = min(wait, delays.NextBackOff())
			}
		} else {
			delays.Reset()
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

func (a *Agent) heartbeat(ctx context.Context, e endpoint) error {
	host, err := a.advertisedHost(ctx)
	if err != nil {
		return err
	}
	if e.selfSigned && a.state.get().Certificate.Host != host {
		cert, err := newCertificate(host)
		if err != nil {
			return err
		}
		if err := a.state.update(func(s *state) { s.Certificate = cert }); err != nil {
			return err
		}
	}
	s := a.state.get()
	beat := proto.Heartbeat{CallbackURL: e.scheme + "://" + hostPort(host, e.port), Token: s.Config.Token, Version: Version()}
	if e.selfSigned {
		beat.VerifyCA = s.Certificate.Cert
	}
	a.log.Debug("heartbeat", "callback", beat.CallbackURL)
	return a.client.call(ctx, http.MethodPost, "/v1/heartbeat/"+url.PathEscape(s.NodeUUID), beat, nil, s.Config.Token)
}

// advertisedHost is never a link-local address, which the server could not call.
func (a *Agent) advertisedHost(ctx context.Context) (string, error) {
	switch s := a.settings; {
	case s.AdvertiseHost != "":
		return s.AdvertiseHost, nil
	case s.NetworkInterface == "":
		return routeTo(ctx, a.client.serverURLs())
	}
	for _, prefix := range hardware.Addresses(a.settings.NetworkInterface) {
		if !prefix.Addr().IsLinkLocalUnicast() {
			return prefix.Addr().String(), nil
		}
	}
	return "", fmt.Errorf("the interface %q has no address to advertise", a.settings.NetworkInterface)
}
