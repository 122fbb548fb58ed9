package api

import (
	"cmp"
	"context"
	"net"
	"sync"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	// smallBody is the most that is read without a place in a budget, so that
	// heartbeats and most other requests never wait for one.
	smallBody = 64 << 10
	// budgetShares is how many clients it takes to use up a budget. Each may
	// have as many bytes in flight as the largest body that it can send.
	budgetShares = 4
	budgetWait   = 30 * time.Second
)

// bodyBudget bounds the bytes of the large bodies that are being worked on. The
// zero value is ready for use.
type bodyBudget struct {
	mu       sync.Mutex
	total    int64
	byClient map[string]int64
	// freed, if anyone waits, is closed when bytes are given back.
	freed chan struct{}
}

// take waits until there is room for size more bytes of a client, who may have
// share of them.
func (b *bodyBudget) take(ctx context.Context, client string, size, share int64) error {
	for {
		freed := b.tryTake(client, size, share)
		if freed == nil {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tryTake returns nil if it took the bytes, and otherwise what to wait for.
func (b *bodyBudget) tryTake(client string, size, share int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byClient[client]+size > share || b.total+size > budgetShares*share {
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		return b.freed
	}
	if b.byClient == nil {
		b.byClient = map[string]int64{}
	}
	b.byClient[client] += size
	b.total += size
	return nil
}

func (b *bodyBudget) giveBack(client string, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= size
	b.byClient[client] -= size
	if b.byClient[client] == 0 {
		delete(b.byClient, client)
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

// reserveBody holds a place for a large body until the call ends. Routes that
// need no login have a budget of their own, so strangers cannot starve users.
func (c *call) reserveBody(size int64) error {
	budget, share := &c.api.userBodies, maxProvisionBody.bytes
	client := cmp.Or(c.actor.Project, c.actor.User)
	if client == "" {
		budget, share = &c.api.strangerBodies, maxInspectionBody.bytes
		client, _, _ = net.SplitHostPort(c.request.RemoteAddr)
	}
	ctx, cancel := context.WithTimeout(c.ctx(), budgetWait)
	defer cancel()
	if budget.take(ctx, client, size, share) != nil {
		return model.Unavailable.Errorf("The server is working on too many large requests. Try again later.")
	}
	c.releaseBody = func() { budget.giveBack(client, size) }
	return nil
}

// end gives back what the call has held.
func (c *call) end() {
	if c.releaseBody != nil {
		c.releaseBody()
	}
}
