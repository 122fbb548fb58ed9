package redfish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	logoutTimeout   = 10 * time.Second
	parallelLogouts = 128
)

// pool gives calls their turn at each BMC, and keeps one login per BMC because
// some have only a few slots.
type pool struct {
	idle    time.Duration
	running context.Context
	stop    context.CancelFunc

	mu    sync.Mutex
	slots map[string]*slot
}

// slot is one BMC.
type slot struct {
	// turn is a lock whose wait can be cancelled. It guards login.
	turn  chan struct{}
	login *login
	// users and timer are guarded by the pool's mutex.
	users int
	timer *time.Timer
}

func newPool(idle time.Duration) *pool {
	p := &pool{idle: idle, slots: map[string]*slot{}}
	p.running, p.stop = context.WithCancel(context.Background())
	return p
}

// use waits for the BMC's turn and runs work with a login for a.
func (p *pool) use(ctx context.Context, a account, o *Options, work func(*login) error) error {
	s := p.enter(a.origin)
	defer p.leave(a.origin, s)
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return fmt.Errorf("still busy with an earlier command: %w", ctx.Err())
	}
	if p.running.Err() != nil {
		return model.Unavailable.Errorf("the driver is shutting down")
	}
	if s.login != nil && (s.login.account != a || s.login.distrusted) {
		_ = s.logout(ctx) // The new login will show whether the BMC is in trouble.
	}
	if s.login == nil {
		l, err := newLogin(a, o)
		if err != nil {
			return err
		}
		s.login = l
	}
	return work(s.login)
}

func (p *pool) enter(origin string) *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.slots[origin]
	if s == nil {
		s = &slot{turn: make(chan struct{}, 1)}
		p.slots[origin] = s
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	s.users++
	return s
}

func (p *pool) leave(origin string, s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.users--; s.users == 0 && p.running.Err() == nil {
		s.timer = time.AfterFunc(p.idle, func() { p.expire(origin, s) })
	}
}

// expire deletes an idle login. The slot stays listed meanwhile, so that a
// call that arrives waits its turn.
func (p *pool) expire(origin string, s *slot) {
	select {
	case s.turn <- struct{}{}:
	default:
		return // In use again; the last user sets a new timer.
	}
	defer func() { <-s.turn }()
	_ = s.logout(context.Background()) // The BMC times the session out by itself.
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.users == 0 && p.slots[origin] == s {
		delete(p.slots, origin)
	}
}

func (p *pool) close() error {
	p.stop()
	p.mu.Lock()
	slots := slices.Collect(maps.Values(p.slots))
	for _, s := range slots {
		if s.timer != nil {
			s.timer.Stop()
		}
	}
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(parallelLogouts)
	errs := make([]error, len(slots))
	for i, s := range slots {
		group.Go(func() error {
			s.turn <- struct{}{} // Its holder has been cancelled.
			defer func() { <-s.turn }()
			errs[i] = s.logout(ctx)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return errors.Join(errs...)
}

func (s *slot) logout(ctx context.Context) error {
	l := s.login
	if l == nil {
		return nil
	}
	s.login = nil
	ctx, cancel := context.WithTimeout(ctx, logoutTimeout)
	defer cancel()
	if err := l.close(ctx); err != nil {
		return model.DeviceFailed.Errorf("Redfish BMC %s: logging out: %w", l.origin, err)
	}
	return nil
}
