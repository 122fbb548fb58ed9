package redfish

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
)

const (
	password = `s3cr"et-pw`

	getSystem   = "GET /redfish/v1/Systems/1"
	patchSystem = "PATCH /redfish/v1/Systems/1"
	postReset   = "POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset"
	postSession = "POST /redfish/v1/SessionService/Sessions"
)

type object = map[string]any

// rig is a simulated BMC behind a proxy that can give it a vendor's faults.
type rig struct {
	*Driver
	target  *driver.Target
	bmc     *bmc.Server
	machine *bmc.FakeMachine
	front   *httptest.Server
	pass    http.Handler

	mu     sync.Mutex
	routes map[string]http.HandlerFunc
	seen   map[string]int
}

func quick() Options {
	return Options{ConnectionRetryInterval: time.Millisecond, PostBootRetryDelay: time.Millisecond, PostBootRetryAttempts: 4}
}

func newRig(t *testing.T, o Options) *rig {
	t.Helper()
	r := &rig{Driver: New(o), machine: bmc.NewFakeMachine(), routes: map[string]http.HandlerFunc{}, seen: map[string]int{}}
	var err error
	r.bmc, err = bmc.StartRedfish(bmc.Config{
		Addr: "127.0.0.1:0", Username: "admin", Password: password, UEFI: true, Machine: r.machine,
		MACs: []string{"52:54:00:aa:bb:01", "52:54:00:aa:bb:02"},
	})
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: r.bmc.Addr()})
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	r.pass = proxy
	r.front = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		route := req.Method + " " + req.URL.RequestURI()
		r.mu.Lock()
		r.seen[route]++
		handler := r.routes[route]
		r.mu.Unlock()
		if handler == nil {
			handler = proxy.ServeHTTP
		}
		handler(w, req)
	}))
	r.target = &driver.Target{Info: model.NewObject(r.bmc.DriverInfo()).With("redfish_address", r.front.URL)}
	t.Cleanup(func() {
		_ = r.Close()
		r.front.Close()
		_ = r.bmc.Close()
	})
	return r
}

func (r *rig) with(key string, value any) *driver.Target {
	return &driver.Target{Info: r.target.Info.With(key, value)}
}

func (r *rig) on(route string, handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.routes[route] = handler
}

// first lets handler take the next n requests of a route.
func (r *rig) first(n int, route string, handler http.HandlerFunc) {
	until := r.count(route) + n
	r.on(route, func(w http.ResponseWriter, req *http.Request) {
		if r.count(route) <= until {
			handler(w, req)
		} else {
			r.pass.ServeHTTP(w, req)
		}
	})
}

func (r *rig) count(route string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[route]
}

// change replaces top-level properties in the replies of a route.
func (r *rig) change(route string, properties object) {
	r.on(route, func(w http.ResponseWriter, req *http.Request) {
		genuine := httptest.NewRecorder()
		r.pass.ServeHTTP(genuine, req)
		document := object{}
		_ = json.Unmarshal(genuine.Body.Bytes(), &document)
		maps.Copy(document, properties)
		w.WriteHeader(genuine.Code)
		_ = json.NewEncoder(w).Encode(document)
	})
}

// loseAnswer carries a request out and then drops the connection.
func (r *rig) loseAnswer(w http.ResponseWriter, req *http.Request) {
	r.pass.ServeHTTP(httptest.NewRecorder(), req)
	hangUp(w, req)
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func setBody(req *http.Request, body []byte) {
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}

func link(path string) object { return object{"@odata.id": path} }

func (r *rig) read(t *testing.T, target *driver.Target) error {
	_, err := r.PowerState(t.Context(), target)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func same[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func fails(t *testing.T, err error, kind model.ErrorKind, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v (%s), want %s with %q", err, model.KindOf(err), kind, words)
	}
	if strings.Contains(err.Error(), "s3cr") {
		t.Errorf("a secret is in %q", err)
	}
}
