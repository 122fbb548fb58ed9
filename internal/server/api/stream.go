package api

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

const (
	maxStreams       = 1024
	maxStreamsOfUser = 128
	streamBacklog    = 4096
	// streamPing keeps proxies from closing a quiet stream.
	streamPing = 15 * time.Second
	// streamPatience is how long a client may leave an event unread.
	streamPatience = 30 * time.Second
	// streamGap lets the changes of a busy fleet share a write.
	streamGap = 10 * time.Millisecond
)

func (a *API) eventRoutes() []route {
	return []route{
		get("/ingot/v1/events", 0, func(c *call) error { return a.stream(c, "") }),
		get("/ingot/v1/nodes/{ident}/events", 0, onNode(func(c *call, n *model.Node) error { return a.stream(c, n.UUID) })),
	}
}

// streamCount bounds the open streams.
type streamCount struct {
	mu     sync.Mutex
	all    int
	byUser map[string]int
}

func (s *streamCount) admit(user string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all >= maxStreams || s.byUser[user] >= maxStreamsOfUser {
		return model.Unavailable.Errorf("A server keeps at most %d event streams open, and %d for one user. Follow many nodes with one stream.", maxStreams, maxStreamsOfUser)
	}
	if s.byUser == nil {
		s.byUser = map[string]int{}
	}
	s.all++
	s.byUser[user]++
	return nil
}

func (s *streamCount) release(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all--
	if s.byUser[user]--; s.byUser[user] == 0 {
		delete(s.byUser, user)
	}
}

// stream sends server-sent events about one node, or about all if node is empty.
func (a *API) stream(c *call, node string) error {
	q := c.query(parameters{"history": 0})
	interest := store.Interest{Node: node, History: q.flag("history"), Backlog: streamBacklog}
	if q.err != nil {
		return q.err
	}
	if err := a.streams.admit(c.actor.User); err != nil {
		return err
	}
	defer a.streams.release(c.actor.User)
	sub := a.Store.Subscribe(interest)
	defer sub.Close()

	h := c.Header()
	h.Set("Content-Type", "text/event-stream")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Accel-Buffering", "no")
	c.status = http.StatusOK
	out := appendEvent([]byte("retry: 1000\n"), "refetch", refetchEvent{})
	ping := time.NewTicker(streamPing)
	defer ping.Stop()
	for ended := false; c.push(out) == nil && !ended; {
		time.Sleep(streamGap)
		select {
		case <-c.ctx().Done():
			return nil
		case <-sub.Ended:
			return nil
		case <-ping.C:
			// A login that has been taken away must not live on in its stream.
			_, err := a.Auth.Authenticate(c.request)
			out, ended = appendEvent(nil, "ping", struct{}{}), err != nil
		case <-sub.Ready:
			out, ended = c.events(sub, node)
		}
	}
	return nil
}

// push sends at once. Its deadline replaces the server's for the whole reply.
func (c *call) push(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	control := http.NewResponseController(c.ResponseWriter)
	if err := control.SetWriteDeadline(time.Now().Add(streamPatience)); err != nil {
		return err
	}
	_, err := c.Write(data)
	return errors.Join(err, control.Flush())
}

type refetchEvent struct {
	Missed bool `json:"missed"`
}

type nodeEvent struct {
	Node string   `json:"node_uuid"`
	Name optional `json:"node_name"`
	Gone bool     `json:"gone,omitempty"`
}

type historyEvent struct {
	nodeEvent
	UUID     string          `json:"uuid"`
	At       timestamp       `json:"created_at"`
	Severity model.Severity  `json:"severity"`
	Type     optional        `json:"event_type"`
	Text     string          `json:"event"`
	User     optional        `json:"user"`
	Project  optional        `json:"project"`
	State    lifecycle.State `json:"state"`
	Target   optional        `json:"target_provision_state"`
	Seconds  float64         `json:"duration_seconds,omitempty"`
}

func appendEvent(b []byte, name string, data any) []byte {
	return append(appendJSON(append(b, "event: "+name+"\ndata: "...), data), "\n\n"...)
}

// events renders what waits for the caller: history first, then each node once.
// It reports whether the one node that the stream is about has gone.
func (c *call) events(sub *store.Subscription, only string) (out []byte, gone bool) {
	scope := c.scope()
	sees := func(rule string, h store.Holders) bool {
		return (only != "" || scope.Includes(h.Owner, h.Lessee)) && c.may(rule, policy.Target{NodeOwner: h.Owner, NodeLessee: h.Lessee})
	}
	changes, missed := sub.Take()
	var order []string
	hints := map[string]nodeEvent{}
	for _, change := range changes {
		hint := nodeEvent{change.Node, optional(change.Name), change.Deleted}
		if e := change.Entry; e != nil {
			if sees("node:get", change.After) && sees("node:history:get", change.After) {
				out = appendEvent(out, "history", historyEvent{
					hint, e.UUID, timestamp(e.CreatedAt), e.Severity, optional(e.Type), e.Text,
					optional(e.Actor.User), optional(e.Actor.Project), e.State, optional(e.TargetState), e.Duration.Seconds(),
				})
			}
			continue
		}
		if !sees("node:get", change.After) {
			if !sees("node:get", change.Before) {
				continue
			}
			hint = nodeEvent{Node: change.Node, Gone: true}
		}
		if _, listed := hints[change.Node]; !listed {
			order = append(order, change.Node)
		}
		hints[change.Node] = hint
	}
	for _, node := range order {
		out = appendEvent(out, "node", hints[node])
	}
	if missed {
		out = appendEvent(out, "refetch", refetchEvent{Missed: true})
	}
	return out, hints[only].Gone
}
