package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/agentproto"
)

// register finds the node and gets the token. It never gives up: the server's
// own time limit decides when a boot has failed.
func (a *Agent) register(ctx context.Context) error {
	var inspection *report
	if len(a.settings.Collectors) > 0 {
		a.awaitRoute(ctx)
		inspection = a.inspect(ctx)
	}
	for attempt := 0; ; attempt++ {
		a.awaitRoute(ctx)
		var found agentproto.Lookup
		var err error
		if inspection != nil {
			inspection.Inventory.Interfaces = a.machine.NICs()
			err = a.client.call(ctx, http.MethodPost, "/v1/continue_inspection", inspection, &found, "")
			if err == nil {
				a.log.Info("posted the inspection data")
			}
			if err == nil || !worthRetrying(err) {
				inspection = nil
			}
		} else {
			err = a.lookup(ctx, &found)
		}
		if err == nil {
			if err = a.accept(found); err == nil {
				return nil
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		a.log.Info("the server has no work for this machine yet", "error", err)
		pause(ctx, backoff(attempt, 30*time.Second), a.host.addressChanged())
	}
}

func (a *Agent) awaitRoute(ctx context.Context) {
	for waited := 0; ctx.Err() == nil; waited++ {
		_, err := a.client.localAddress(ctx)
		if err == nil {
			return
		}
		if waited%30 == 10 {
			a.log.Warn("no route to the server yet", "error", err)
		}
		pause(ctx, time.Second, a.host.addressChanged())
	}
}

func (a *Agent) lookup(ctx context.Context, found *agentproto.Lookup) error {
	var macs []string
	for _, nic := range a.machine.NICs() {
		macs = append(macs, nic.MACAddress)
	}
	if len(macs) == 0 {
		return errors.New("this machine has no Ethernet interface to be known by")
	}
	return a.client.call(ctx, http.MethodGet, "/v1/lookup?addresses="+url.QueryEscape(strings.Join(macs, ",")), nil, found, "")
}

func (a *Agent) accept(found agentproto.Lookup) error {
	if masked(found.Config.Token) {
		found.Config.Token = a.settings.Token
	}
	if masked(found.Config.Token) {
		return errors.New("the reply has no token: it was given out earlier, and the server makes a new one when it boots this machine again")
	}
	if found.Node.UUID == "" {
		return errors.New("the reply names no node")
	}
	a.log.Info("found the node", "node", found.Node.UUID)
	return a.state.update(func(s *state) { s.NodeUUID, s.Config = found.Node.UUID, found.Config })
}

func masked(token string) bool { return strings.Trim(token, "*") == "" }

// backoff starts near a second. The jitter spreads out a rack that booted together.
func backoff(attempt int, limit time.Duration) time.Duration {
	d := time.Second
	for ; attempt > 1 && d < limit; attempt-- {
		d = d * 3 / 2
	}
	d = min(d, limit)
	return d*3/4 + rand.N(d/2+1)
}

// pause waits for the time to pass, for wake, or for the context to end.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}
