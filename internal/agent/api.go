package agent

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// maxRequest leaves room for a config drive.
const maxRequest = 64 << 20

// api is the command API. Commands run under ctx.
func (a *Agent) api(ctx context.Context, token string) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, serve func(*http.Request) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			if subtle.ConstantTimeCompare([]byte(req.URL.Query().Get("agent_token")), []byte(token)) != 1 {
				reply(w, nil, apiError{http.StatusUnauthorized, "Unauthorized", "Token invalid."})
				return
			}
			req.Body = http.MaxBytesReader(w, req.Body, maxRequest)
			value, err := serve(req)
			reply(w, value, err)
		})
	}
	// These say nothing of the machine, and need no token.
	for _, path := range []string{"/status", "/v1/status"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			reply(w, status{float64(a.started.UnixMilli()) / 1000, Version()}, nil)
		})
	}
	for _, path := range []string{"/v1/commands", "/v1/commands/{$}", "/commands", "/commands/{$}"} {
		route("GET "+path, func(*http.Request) (any, error) { return a.commands.list(), nil })
		route("POST "+path, func(req *http.Request) (any, error) { return a.postCommand(ctx, req) })
	}
	route("GET /v1/commands/{id}", a.getCommand)
	route("GET /commands/{id}", a.getCommand)
	route("/", func(*http.Request) (any, error) {
		return nil, apiError{http.StatusNotFound, "NotFound", "the agent serves GET and POST under /v1/commands/"}
	})
	return mux
}

type status struct {
	// StartedAt is in seconds since 1970.
	StartedAt float64 `json:"started_at"`
	Version   string  `json:"version"`
}

func (a *Agent) getCommand(req *http.Request) (any, error) {
	e := a.commands.find(req.PathValue("id"))
	if e == nil {
		return nil, apiError{http.StatusNotFound, "RequestedObjectNotFoundError", "no such command"}
	}
	if !waits(req) {
		return a.commands.view(e), nil
	}
	return a.await(req, e), nil
}

func (a *Agent) postCommand(ctx context.Context, req *http.Request) (any, error) {
	var body proto.Request
	err := json.NewDecoder(req.Body).Decode(&body)
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		return nil, apiError{http.StatusRequestEntityTooLarge, "InvalidContentError", "the request is larger than 64 MiB"}
	}
	if len(body.Params) == 0 || string(body.Params) == "null" {
		body.Params = json.RawMessage("{}")
	}
	if err != nil || body.Name == "" || body.Params[0] != '{' {
		return nil, apiError{http.StatusBadRequest, "InvalidContentError", "the body must be a JSON object with a name and an object of params"}
	}
	e, background, err := a.commands.start(ctx, body)
	if err != nil {
		return nil, err
	}
	if background && !waits(req) {
		return a.commands.receipt(e), nil
	}
	return a.await(req, e), nil
}

func waits(req *http.Request) bool { return strings.EqualFold(req.URL.Query().Get("wait"), "true") }

func (a *Agent) await(req *http.Request, e *execution) proto.Command {
	select {
	case <-e.done:
		return a.commands.view(e)
	case <-req.Context().Done():
		return a.commands.receipt(e)
	}
}

// fault is the body of a refusal. Ironic reads faultstring.
type fault struct {
	proto.Error
	FaultCode   string `json:"faultcode"`
	FaultString string `json:"faultstring"`
}

func reply(w http.ResponseWriter, value any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		e := apiError{http.StatusInternalServerError, "InternalError", err.Error()}
		errors.As(err, &e)
		f := fault{proto.Error{Type: e.kind, Code: e.status, Message: e.text, Details: e.text}, "Client", e.text}
		if e.status >= http.StatusInternalServerError {
			f.FaultCode = "Server"
		}
		w.WriteHeader(e.status)
		value = f
	}
	_ = json.NewEncoder(w).Encode(value) // the caller has gone; it can read the command list later
}
