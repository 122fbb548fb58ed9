package api

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

const (
	maxStreams       = 1024
	maxStreamsOfUser = 128
	// streamPing keeps proxies from closing a quiet stream.
	streamPing = 15 * time.Second
	// streamWriteTimeout is how long a client may leave an event unread.
	streamWriteTimeout = 30 * time.Second
	// streamGap lets the changes of a busy fleet share a write.
	streamGap = 10 * time.Millisecond
)

func (a *API) eventRoutes() []route {
	allNodes := func(c *call) error { return a.stream(c, "") }
	oneNode := func(c *call, n *model.Node) error { return a.stream(c, n.UUID) }
	return []route{{
		pattern: "GET /ingot/v1/events", summary: "Follow the changes of all nodes, as server-sent events",
		rule: "node:list", reply: eventStream{}, handle: allNodes,
	}, {
		pattern: "GET /ingot/v1/nodes/{ident}/events", summary: "Follow a node's changes, as server-sent events",
		rule: "node:get", reply: eventStream{}, subject: a.nodes, handle: a.nodes.on(oneNode),
	}}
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
	withHistory := q.Bool("history")
	if q.Err != nil {
		return q.Err
	}
	if err := a.streams.admit(c.actor.User); err != nil {
		return err
	}
	defer a.streams.release(c.actor.User)
	sub := a.Fleet.Nodes.Follow(node, withHistory)
	defer sub.Close()

	h := c.Header()
	h.Set("Content-Type", "text/event-stream")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Accel-Buffering", "no")
	c.status = http.StatusOK
	out := appendEvent([]byte("retry: 1000\n"), "refetch", wire.RefetchEvent{})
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
	if err := control.SetWriteDeadline(time.Now().Add(streamWriteTimeout)); err != nil {
		return err
	}
	_, err := c.Write(data)
	return errors.Join(err, control.Flush())
}

func appendEvent(b []byte, name string, data any) []byte {
	return append(schema.AppendJSON(append(b, "event: "+name+"\ndata: "...), data), "\n\n"...)
}

// events renders what waits for the caller: history first, then each node once.
// It reports whether the one node that the stream is about has gone.
func (c *call) events(sub *fleet.Changes, only string) (out []byte, gone bool) {
	scope := c.scope()
	sees := func(rule, owner, lessee string) bool {
		return (only != "" || scope.Includes(owner, lessee)) && c.May(rule, schema.Target{NodeOwner: owner, NodeLessee: lessee})
	}
	changes, missed := sub.Take()
	var order []string
	hints := map[string]wire.NodeEvent{}
	for _, change := range changes {
		hint := wire.NodeEvent{NodeUUID: change.Node, NodeName: wire.Optional(change.Name), Gone: change.Deleted}
		seenNow := sees("node:get", change.After.Owner, change.After.Lessee)
		if change.Entry != nil {
			if seenNow && sees("node:history:get", change.After.Owner, change.After.Lessee) {
				out = appendEvent(out, "history", historyEvent(hint, change.Entry))
			}
			continue
		}
		if !seenNow {
			if !sees("node:get", change.Before.Owner, change.Before.Lessee) {
				continue
			}
			hint = wire.NodeEvent{NodeUUID: change.Node, Gone: true}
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
		out = appendEvent(out, "refetch", wire.RefetchEvent{Missed: true})
	}
	return out, hints[only].Gone
}

func historyEvent(node wire.NodeEvent, e *model.Event) wire.HistoryEvent {
	return wire.HistoryEvent{
		NodeEvent: node, UUID: e.UUID, CreatedAt: wire.At(e.CreatedAt), Severity: string(e.Severity),
		Type: wire.Optional(e.Type), Text: e.Text, User: wire.Optional(e.Actor.User), Project: wire.Optional(e.Actor.Project),
		State: e.State, TargetState: wire.Optional(e.TargetState), Seconds: e.Duration.Seconds(),
	}
}
