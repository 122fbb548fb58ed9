package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// maxHistory is how many commands the agent remembers.
const maxHistory = 100

// handler is one command of the API.
type handler struct {
	run func(ctx context.Context, params json.RawMessage) (any, error)
	// background commands answer RUNNING, and send a heartbeat when they end.
	background bool
	// final commands end the API when they succeed.
	final bool
}

// apiError is a refused request.
type apiError struct {
	status     int
	kind, text string
}

func (e apiError) Error() string { return e.text }

var errVersionMismatch = errors.New("the steps were listed by another version of the agent")

// execution is a command that was accepted. The runner's lock guards command.
type execution struct {
	command proto.Command
	done    chan struct{}
	// request is a digest of the name and the parameters.
	request [sha256.Size]byte
	// read is set once a caller has been shown how the command ended.
	read bool
}

// runner runs one command at a time and remembers the results.
type runner struct {
	handlers map[string]handler
	log      *slog.Logger
	// ended receives when a background command ends.
	ended chan struct{}
	// finished is closed when a final command has succeeded.
	finished chan struct{}
	running  sync.WaitGroup

	mu      sync.Mutex
	history []*execution
	closed  bool
}

func newRunner(handlers map[string]handler, log *slog.Logger) *runner {
	return &runner{handlers: handlers, log: log, ended: make(chan struct{}, 1), finished: make(chan struct{})}
}

// start runs the command under ctx, which is the agent's: a command outlives its request.
func (r *runner) start(ctx context.Context, req proto.Request) (e *execution, background bool, err error) {
	h, known := r.handlers[req.Name]
	if !known {
		return nil, false, apiError{http.StatusBadRequest, "InvalidCommandError", fmt.Sprintf("Unknown command: %.100s", req.Name)}
	}
	digest := sha256.Sum256(append([]byte(req.Name), req.Params...))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, false, apiError{http.StatusServiceUnavailable, "AgentIsStopping", "the agent takes no more commands"}
	}
	if n := len(r.history); n > 0 {
		last := r.history[n-1]
		running := last.command.Status == proto.Running
		// No server asks for the same work anew before it has read how it ended,
		// so until then the same request is a retry after a lost reply.
		if last.request == digest && (running || h.background && !last.read) {
			r.log.Info("a command came twice, and runs once", "command", req.Name)
			if !running {
				r.announce()
			}
			return last, h.background, nil
		}
		if running {
			return nil, false, apiError{http.StatusConflict, "AgentIsBusy", "agent is busy executing " + last.command.Name}
		}
	}
	r.log.Debug("command accepted", "command", req.Name)
	_, name, _ := strings.Cut(req.Name, ".")
	e = &execution{command: proto.Command{ID: uuid.NewString(), Name: name, Status: proto.Running}, done: make(chan struct{}), request: digest}
	if r.history = append(r.history, e); len(r.history) > maxHistory {
		r.history = slices.Delete(r.history, 0, 1)
	}
	r.running.Go(func() {
		progress := func(p proto.Progress) {
			r.mu.Lock()
			defer r.mu.Unlock()
			e.command.Progress = &p
		}
		result, err := call(context.WithValue(ctx, progressKey{}, progress), h, req.Params)
		r.finish(e, h, result, err)
	})
	return e, h.background, nil
}

// call turns a panic into a failed command, so that the server learns of it.
func call(ctx context.Context, h handler, params json.RawMessage) (result json.RawMessage, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("a fault in the agent: %v", p)
		}
	}()
	value, err := h.run(ctx, params)
	if value == nil {
		return nil, err
	}
	result, unfit := json.Marshal(value)
	return result, errors.Join(err, unfit)
}

type progressKey struct{}

// reportProgress shows in the command that ctx belongs to how far it has come.
func reportProgress(ctx context.Context, p proto.Progress) {
	if report, ok := ctx.Value(progressKey{}).(func(proto.Progress)); ok {
		report(p)
	}
}

func (r *runner) finish(e *execution, h handler, result json.RawMessage, err error) {
	if err != nil {
		r.log.Error("command failed", "command", e.command.Name, "error", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	e.command.Status, e.command.Result = proto.Succeeded, result
	if err != nil {
		e.command.Status = proto.Failed
		e.command.Error = &proto.Error{Type: "CommandExecutionError", Code: http.StatusInternalServerError, Message: err.Error(), Details: err.Error()}
		if errors.Is(err, errVersionMismatch) {
			e.command.Status, e.command.Error.Type = proto.VersionMismatch, "VersionMismatch"
		}
	}
	close(e.done)
	if h.final && err == nil {
		r.closed = true
		close(r.finished)
	}
	if h.background {
		r.announce()
	}
}

func (r *runner) announce() {
	select {
	case r.ended <- struct{}{}:
	default:
	}
}

// stop refuses further commands and waits for the running one.
func (r *runner) stop() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.running.Wait()
}

func (r *runner) view(e *execution) proto.Command {
	r.mu.Lock()
	defer r.mu.Unlock()
	return e.show()
}

// receipt says only that a command was accepted. It may be lost on the way, so it does not count as read.
func (r *runner) receipt(e *execution) proto.Command {
	r.mu.Lock()
	defer r.mu.Unlock()
	return proto.Command{ID: e.command.ID, Name: e.command.Name, Status: proto.Running}
}

func (e *execution) show() proto.Command {
	e.read = e.command.Status != proto.Running
	return e.command
}

func (r *runner) list() proto.CommandList {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := proto.CommandList{Commands: []proto.Command{}}
	for _, e := range r.history {
		list.Commands = append(list.Commands, e.show())
	}
	return list
}

func (r *runner) find(id string) *execution {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.history {
		if e.command.ID == id {
			return e
		}
	}
	return nil
}
