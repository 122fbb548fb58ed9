package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
)

// call is one request and its reply.
type call struct {
	http.ResponseWriter
	api     *API
	request *http.Request
	id      string
	version int
	status  int
	// cachedView is made on first use.
	cachedView *schema.View
	// route is the pattern that the path matched.
	route string
	// caller is nil where there are no logins; target is whose record the path names.
	caller *policy.Caller
	target schema.Target
	actor  model.Actor
	// claimedUser is the name in a login that failed.
	claimedUser string
	shownPath   string
	// acts is set if the request asks for a change. unaudited requests never go into the audit log, and audited ones have.
	acts, unaudited, audited bool
	// jsonSuffix is set if ".json" was taken off the end of the path.
	jsonSuffix bool
	// record is the one that the path names, once it has been read.
	record any
	// tx is set while the call works inside a transaction.
	tx fleet.Tx
	// releaseBody is set while the call has a place in a bodyBudget.
	releaseBody func()
}

func (c *call) ctx() context.Context    { return c.request.Context() }
func (c *call) path(name string) string { return c.request.PathValue(name) }

// within returns the call as it is inside a transaction.
func (c *call) within(tx fleet.Tx) *call {
	inner := *c
	inner.tx, inner.cachedView = tx, nil
	return &inner
}

// view is how records are shown to this caller, and parsed.
func (c *call) view() *schema.View {
	if c.cachedView == nil {
		scheme := "http://"
		if c.request.TLS != nil {
			scheme = "https://"
		}
		c.cachedView = &schema.View{
			Caller:    c,
			BaseURL:   strings.TrimSuffix(cmp.Or(c.api.Config.API.PublicEndpoint, scheme+c.request.Host), "/"),
			Conductor: c.api.Fleet.Servers.Conductor,
			MaskRule:  rules.Masked,
		}
	}
	c.cachedView.Version, c.cachedView.Ident = c.version, c.path("ident")
	return c.cachedView
}

// baseURL is what links start with.
func (c *call) baseURL() string { return c.view().BaseURL }

// links are Ironic's two links to a path, which starts after /v1.
func (c *call) links(path string) json.RawMessage { return c.view().AppendLinks(nil, path) }

// locate names, in the reply's header, where the result is to be found.
func (c *call) locate(parts ...string) {
	location := c.baseURL() + "/v1"
	for _, part := range parts {
		location += "/" + url.PathEscape(part)
	}
	c.Header().Set("Location", location)
}

func (c *call) send(status int, body []byte) error {
	if status < http.StatusBadRequest {
		c.audit(status, "")
	}
	if body != nil {
		h := c.Header()
		h["Content-Type"], h["Content-Length"] = []string{"application/json"}, []string{strconv.Itoa(len(body))}
		h["X-Content-Type-Options"] = []string{"nosniff"}
	}
	c.status = status
	c.WriteHeader(status)
	_, _ = c.Write(body) // A client that has gone needs no answer.
	return nil
}

// sendFile streams a download. A failure on the way breaks the connection, so that no client takes a part for the whole.
func (c *call) sendFile(mediaType binaryFile, name string, write func(io.Writer) error) error {
	c.Header().Set("Content-Type", string(mediaType))
	c.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	c.Header().Set("X-Content-Type-Options", "nosniff")
	c.status = http.StatusOK
	if err := write(c.ResponseWriter); err != nil {
		c.api.Log.Error("a download failed", "id", c.id, "error", model.Redact(err.Error()))
		panic(http.ErrAbortHandler)
	}
	return nil
}

// buffers spares the collector a page of several megabytes for each request.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// sendBuilt sends what build appends to an empty buffer.
func (c *call) sendBuilt(status int, build func([]byte) ([]byte, error)) (err error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	if *buffer, err = build((*buffer)[:0]); err != nil {
		return err
	}
	return c.send(status, *buffer)
}

func (c *call) reply(status int, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.send(status, data)
}

func (c *call) ok(body any) error { return c.reply(http.StatusOK, body) }

// done answers with an empty body, unless there is an error to report.
func (c *call) done(status int, err error) error {
	if err != nil {
		return err
	}
	return c.send(status, nil)
}

var statusOf = map[model.ErrorKind]int{
	model.Invalid:       http.StatusBadRequest,
	model.Unsupported:   http.StatusBadRequest,
	model.Forbidden:     http.StatusForbidden,
	model.NotFound:      http.StatusNotFound,
	model.NotAcceptable: http.StatusNotAcceptable,
	model.Conflict:      http.StatusConflict,
	model.Locked:        http.StatusConflict,
	model.TooLarge:      http.StatusRequestEntityTooLarge,
	model.TooMany:       http.StatusTooManyRequests,
	model.DeviceFailed:  http.StatusBadGateway,
	model.Unavailable:   http.StatusServiceUnavailable,
}

func (c *call) fail(err error) {
	status, known := statusOf[model.KindOf(err)]
	text := model.Shorten(model.Redact(err.Error()), model.MaxMessage)
	if !known {
		if c.ctx().Err() == nil {
			c.api.Log.Error("a request failed", "id", c.id, "method", c.request.Method, "path", c.request.URL.Path, "error", text)
		}
		status, text = http.StatusInternalServerError, "The server could not carry out the request; its log has the cause under "+c.id+"."
		if outage := fleet.Outage(err); outage != "" {
			status, text = http.StatusServiceUnavailable, outage
		}
	}
	c.audit(status, text)
	fault := struct {
		Code   string  `json:"faultcode"`
		Text   string  `json:"faultstring"`
		Detail *string `json:"debuginfo"`
	}{Code: "Client", Text: text}
	if status >= http.StatusInternalServerError {
		fault.Code = "Server"
	}
	c.sendError(status, fault)
}

// protocolError answers a request that reached no route, in the shape that
// Ironic gives those.
func (c *call) protocolError(status int, text string) {
	c.sendError(status, struct {
		Code        string `json:"code"`
		Title       string `json:"title"`
		Description string `json:"description"`
	}{strconv.Itoa(status) + " " + http.StatusText(status), http.StatusText(status), text})
}

// sendError puts JSON inside a JSON string, as clients expect.
func (c *call) sendError(status int, inner any) {
	c.Header().Del("Location")
	_ = c.reply(status, map[string]string{"error_message": model.NewObject(inner).JSON()})
}
