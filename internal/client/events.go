package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ingot-metal/ingot/internal/client/wire"
)

// EventKind says what an Event is.
type EventKind string

// The kinds of event.
const (
	// Refetch starts every connection: anything may have changed before it.
	Refetch EventKind = "refetch"
	// NodeChanged is a reason to read a node again.
	NodeChanged EventKind = "node"
	// HistoryAdded carries a new entry of a node's history.
	HistoryAdded EventKind = "history"
	// Ping comes every 15 seconds. A waiter should read its node then too, since
	// a server that dies just after a commit tells nobody of it.
	Ping EventKind = "ping"
)

const (
	// streamSilence is how long a stream may lack even a ping.
	streamSilence = 50 * time.Second
	maxEventLine  = 1 << 20
)

// An Event is one message of the server's live stream. Its Kind says which part is filled.
type Event struct {
	Kind EventKind `json:"kind"`
	wire.RefetchEvent
	wire.HistoryEvent
}

// EventFilter says what to follow.
type EventFilter struct {
	// Node is a name or UUID, or empty for all the caller's nodes.
	Node string
	// History asks for HistoryAdded events too.
	History bool
}

// Events follows the server's changes. Once it has begun, it connects again
// through a short absence of the server. It ends with an error, which is the
// context's if that ended, or after the event that says that its one node is gone.
func (c *Client) Events(ctx context.Context, filter EventFilter) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		begun, ended, missed := false, false, 0
		for {
			err := c.follow(ctx, filter, func(e Event) bool {
				e.Missed = e.Missed || (begun && e.Kind == Refetch)
				begun, missed = true, 0
				ended = !yield(e, nil) || (e.Gone && filter.Node != "")
				return !ended
			})
			if ended {
				return
			}
			if missed++; begun && passing(err) && missed <= maxMissedPolls {
				err = c.pause(ctx, min(firstPoll*time.Duration(missed), lastPoll))
			}
			if err = cmp.Or(ctx.Err(), err); err != nil {
				yield(Event{}, err)
				return
			}
		}
	}
}

// follow reads one connection. It returns an error unless take ended it.
func (c *Client) follow(ctx context.Context, filter EventFilter, take func(Event) bool) error {
	path := "/ingot/v1/events"
	if filter.Node != "" {
		path = "/ingot" + NodePath(filter.Node) + "/events"
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(streamSilence, cancel)
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path+"?history="+strconv.FormatBool(filter.History), nil)
	if err != nil || request.URL.Host == "" {
		return errors.New("the server's URL or the request's path is not valid")
	}
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set("User-Agent", "ingot")
	unreachable := func(err error) error {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return &Unreachable{Server: request.URL.Scheme + "://" + request.URL.Host, Err: err}
	}
	endless := *c.HTTP
	endless.Timeout = 0
	response, err := endless.Do(request)
	if err != nil {
		return unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reply, _ := io.ReadAll(io.LimitReader(response.Body, maxEventLine))
		return parseError(response.StatusCode, reply)
	}
	err = readEvents(response.Body, func(e Event) bool {
		// The time that the caller takes is not the server's silence.
		watchdog.Stop()
		defer watchdog.Reset(streamSilence)
		return take(e)
	})
	if err != nil && !errors.Is(err, errBadEvent) {
		return unreachable(err)
	}
	return err
}

var errBadEvent = errors.New("the event stream is not what this API sends")

// readEvents parses server-sent events. It returns an error unless take ended it.
func readEvents(r io.Reader, take func(Event) bool) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxEventLine)
	var kind EventKind
	var data []byte
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); {
		case string(field) == "event":
			kind = EventKind(value)
		case string(field) == "data":
			if data = append(append(data, value...), '\n'); len(data) > maxEventLine {
				return errBadEvent
			}
		case len(lines.Bytes()) == 0 && len(data) > 0:
			var e Event
			if err := json.Unmarshal(data, &e); err != nil {
				return fmt.Errorf("%w: %w", errBadEvent, err)
			}
			if e.Kind, kind, data = kind, "", data[:0]; !take(e) {
				return nil
			}
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}
