package store

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/ingot-metal/ingot/internal/model"
)

// Holders are the projects that a node belongs to.
type Holders struct{ Owner, Lessee string }

// Change says that a transaction wrote a node or its history. Changes may
// arrive in another order than their commits, so one is only a reason to read
// the node again.
type Change struct {
	Node, Name string
	// Before is zero for a new node.
	Before, After Holders
	Deleted       bool
	// Entry is set if the change is a new entry of the node's history.
	Entry *model.Event `json:",omitempty"`
	// power is set if an instance's power has come to rest. Other servers are not told.
	power bool
}

// touch is a Change in the form that costs a transaction nothing to note.
type touch struct {
	old, node *model.Node
	entry     *model.Event
	deleted   bool
}

// touches are what one transaction has to announce.
type touches struct {
	list []touch
	room [4]touch
}

func (t *touches) add(one touch) {
	if t.list == nil {
		t.list = t.room[:0]
	}
	t.list = append(t.list, one)
}

func (t touch) change() *Change {
	c := &Change{Node: t.node.UUID, Name: t.node.Name, After: Holders{t.node.Owner, t.node.Lessee}, Deleted: t.deleted, Entry: t.entry}
	if t.old != nil {
		c.Before = Holders{t.old.Owner, t.old.Lessee}
		c.power = t.node.HasSteadyInstance() && (t.old.PowerState != t.node.PowerState || t.old.TargetPowerState != "")
	}
	return c
}

// Interest is what a subscriber wants to hear.
type Interest struct {
	// Node is a UUID, or empty for every node.
	Node string
	// History asks for the changes that have an Entry too.
	History bool
	// OwnPowerChanges asks only for the changes of an instance's power that this server stored.
	OwnPowerChanges bool
	// Backlog is how many changes may wait before they are dropped.
	Backlog int
	// relays is set for the subscription that tells the other servers.
	relays bool
}

// wantsOthers reports whether the other servers must pass their changes on.
func (i Interest) wantsOthers() bool { return !i.relays && !i.OwnPowerChanges }

// Subscription collects changes. It never makes a writer wait.
type Subscription struct {
	// Ready gets a value when there is something to take.
	Ready chan struct{}
	// Ended is closed when the server stops.
	Ended <-chan struct{}

	feed     *feed
	interest Interest
	waiting  []*Change
	missed   bool
}

// feed hands the changes to subscriptions.
type feed struct {
	// open counts the subscriptions, and local those that want other servers' changes.
	open, local atomic.Int32
	// joined tells the relay of a new subscription.
	joined, ended chan struct{}

	mu     sync.Mutex
	byNode map[string]map[*Subscription]bool
}

func newFeed() *feed {
	return &feed{joined: make(chan struct{}, 1), ended: make(chan struct{}), byNode: map[string]map[*Subscription]bool{}}
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Subscribe hears of every commit that a read made after it might not see.
func (s *Store) Subscribe(interest Interest) *Subscription {
	f := s.feed
	sub := &Subscription{Ready: make(chan struct{}, 1), Ended: f.ended, feed: f, interest: interest}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byNode[interest.Node] == nil {
		f.byNode[interest.Node] = map[*Subscription]bool{}
	}
	f.byNode[interest.Node][sub] = true
	if f.open.Add(1); interest.wantsOthers() {
		f.local.Add(1)
		nudge(f.joined)
	}
	return sub
}

// RunFeed exchanges changes with the other servers of the database until ctx
// ends, and then ends every subscription. Call it once.
func (s *Store) RunFeed(ctx context.Context, log *slog.Logger) {
	defer close(s.feed.ended)
	if p, shared := s.db.(*postgres); shared {
		s.relay(ctx, p.config, log)
	}
	<-ctx.Done()
}

// Take returns the changes since the last call. If missed is set there were
// others too, of any node.
func (s *Subscription) Take() (changes []*Change, missed bool) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	changes, missed = s.waiting, s.missed
	s.waiting, s.missed = nil, false
	return changes, missed
}

// Close ends the subscription. Call it once.
func (s *Subscription) Close() {
	f := s.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if delete(f.byNode[s.interest.Node], s); len(f.byNode[s.interest.Node]) == 0 {
		delete(f.byNode, s.interest.Node)
	}
	if f.open.Add(-1); s.interest.wantsOthers() {
		f.local.Add(-1)
	}
}

// committed must look for subscribers after the commit: one that comes later
// still will read what was written.
func (f *feed) committed(t *touches) {
	if f.open.Load() == 0 || len(t.list) == 0 {
		return
	}
	changes := make([]*Change, len(t.list))
	for i, one := range t.list {
		changes[i] = one.change()
	}
	f.publish(changes, false)
}

func (f *feed) publish(changes []*Change, remote bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range changes {
		for _, key := range [...]string{"", c.Node} {
			for sub := range f.byNode[key] {
				switch {
				case remote && sub.interest.relays, c.Entry != nil && !sub.interest.History, sub.interest.OwnPowerChanges && !c.power:
					continue
				case len(sub.waiting) >= sub.interest.Backlog:
					sub.missed = true
				default:
					sub.waiting = append(sub.waiting, c)
				}
				nudge(sub.Ready)
			}
		}
	}
}

// miss tells this server's subscribers that some changes did not reach them.
func (f *feed) miss() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, subs := range f.byNode {
		for sub := range subs {
			if sub.interest.wantsOthers() {
				sub.missed = true
				nudge(sub.Ready)
			}
		}
	}
}
