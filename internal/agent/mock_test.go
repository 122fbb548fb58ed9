package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const (
	testToken = "secret-token-0123456789abcdefghijklmnop"
	testNode  = "11111111-2222-3333-4444-555555555555"
	// patience only ends a test that has already failed.
	patience = 4 * time.Minute
)

// mockServer plays the server's part, and calls the agent as the server does.
type mockServer struct {
	*httptest.Server
	t           *testing.T
	beats       chan proto.Heartbeat
	inspections chan report
	// callbacks are the posts to ironic-inspector's route.
	callbacks chan json.RawMessage
	// version is the minor number of the newest API version.
	version atomic.Int32
	// droppedBeats is how many heartbeats get no answer.
	droppedBeats atomic.Int32

	mu sync.Mutex
	// refusals are the statuses of the next lookups.
	refusals []int
	revealed bool
	lookups  []string
	files    map[string][]byte

	// dial replaces the callback's address, for a guest behind port forwarding.
	dial string
	// gone is closed if the agent can no longer call.
	gone   <-chan struct{}
	agent  proto.Heartbeat
	client *http.Client
}

func newMockServer(t *testing.T) *mockServer {
	m := &mockServer{t: t, beats: make(chan proto.Heartbeat, 1000), inspections: make(chan report, 100), callbacks: make(chan json.RawMessage, 100), files: map[string][]byte{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"default_version": {"version": "1.%d"}}`, cmp.Or(m.version.Load(), 96))
	})
	mux.HandleFunc("GET /v1/lookup", m.lookup)
	mux.HandleFunc("POST /v1/continue", func(w http.ResponseWriter, r *http.Request) {
		var data json.RawMessage
		if err := json.NewDecoder(r.Body).Decode(&data); err != nil || r.Header.Get("X-OpenStack-Ironic-API-Version") != "" {
			t.Errorf("bad inspection request: %v, %v", err, r.Header)
		}
		m.callbacks <- data
		fmt.Fprintf(w, `{"uuid": %q}`, testNode)
	})
	mux.HandleFunc("POST /v1/continue_inspection", func(w http.ResponseWriter, r *http.Request) {
		var data report
		if err := json.NewDecoder(r.Body).Decode(&data); err != nil || r.Header.Get("X-OpenStack-Ironic-API-Version") != "1.84" {
			t.Errorf("bad inspection request: %v, %v", err, r.Header)
		}
		m.inspections <- data
		m.lookup(w, r)
	})
	mux.HandleFunc("POST /v1/heartbeat/"+testNode, func(w http.ResponseWriter, r *http.Request) {
		if m.droppedBeats.Add(-1) >= 0 {
			panic(http.ErrAbortHandler) // as when the server is killed
		}
		if have, want := r.Header.Get("X-OpenStack-Ironic-API-Version"), fmt.Sprint("1.", cmp.Or(m.version.Load(), 84)); have != want {
			t.Errorf("a heartbeat in version %s, not %s", have, want)
		}
		var beat proto.Heartbeat
		if json.NewDecoder(r.Body).Decode(&beat) == nil {
			m.beats <- beat
		}
		w.WriteHeader(http.StatusAccepted)
	})
	mux.HandleFunc("GET /files/{name}", func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		data := m.files[r.PathValue("name")]
		m.mu.Unlock()
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
	m.Server = httptest.NewTLSServer(mux)
	t.Cleanup(m.Close)
	return m
}

func (m *mockServer) lookup(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lookups = append(m.lookups, r.URL.Path+" "+r.URL.Query().Get("addresses")+r.URL.Query().Get("node_uuid"))
	if len(m.refusals) > 0 {
		w.WriteHeader(m.refusals[0])
		m.refusals = m.refusals[1:]
		return
	}
	config := proto.Config{HeartbeatTimeout: 3600, Token: testToken}
	if m.revealed {
		config.Token = proto.Masked
	}
	m.revealed = true
	_ = json.NewEncoder(w).Encode(proto.Lookup{Node: proto.Node{UUID: testNode}, Config: config})
}

func (m *mockServer) fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(m.Certificate().Raw))
}

// offer serves an image, and returns the arguments that deploy it from base.
func (m *mockServer) offer(base string, image []byte) proto.WriteImageArgs {
	m.mu.Lock()
	defer m.mu.Unlock()
	sum := fmt.Sprintf("%x", sha256.Sum256(image))
	m.files[sum] = image
	return proto.WriteImageArgs{Image: proto.ImageInfo{URLs: []string{base + "/files/" + sum + "?signature=hush"}, Checksum: sum}}
}

func receive[T any](m *mockServer, what string, c <-chan T) (v T) {
	t := m.t
	t.Helper()
	select {
	case v = <-c:
	case <-m.gone:
		t.Fatalf("the agent ended before its %s", what)
	case <-time.After(patience):
		t.Fatalf("no %s came", what)
	}
	return v
}

// connect waits for a heartbeat and trusts only the certificate in it.
func (m *mockServer) connect() {
	m.t.Helper()
	m.agent = receive(m, "heartbeat", m.beats)
	roots := x509.NewCertPool()
	if m.agent.Token != testToken || !roots.AppendCertsFromPEM([]byte(m.agent.VerifyCA)) {
		m.t.Fatalf("bad heartbeat: %+v", m.agent)
	}
	m.client = &http.Client{Timeout: patience, Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if m.dial != "" {
				address = m.dial
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
}

func (m *mockServer) request(method, path string, body, reply any) int {
	m.t.Helper()
	req, err := http.NewRequest(method, m.agent.CallbackURL+path, bytes.NewReader(toJSON(m.t, body)))
	must(m.t, err)
	resp, err := m.client.Do(req)
	must(m.t, err)
	defer resp.Body.Close()
	must(m.t, json.NewDecoder(resp.Body).Decode(reply))
	return resp.StatusCode
}

func (m *mockServer) command(name string, params any) (c proto.Command) {
	m.t.Helper()
	body := proto.Request{Name: name, Params: toJSON(m.t, params)}
	if status := m.request(http.MethodPost, "/v1/commands/?wait=false&agent_token="+testToken, body, &c); status != http.StatusOK {
		m.t.Fatalf("%s: HTTP %d", name, status)
	}
	return c
}

// step runs a step, and relies on the heartbeat that must follow it.
func (m *mockServer) step(kind proto.StepKind, name string, args any, node proto.Node) proto.Command {
	m.t.Helper()
	c := m.command(kind.ExecuteCommand(), proto.StepParams{Node: node, Step: &proto.Step{Interface: "deploy", Name: name, Args: toJSON(m.t, args)}})
	for ended := false; !ended; ended = c.Status != proto.Running {
		receive(m, "heartbeat after "+name, m.beats)
		m.request(http.MethodGet, "/v1/commands/"+c.ID+"?agent_token="+testToken, nil, &c)
	}
	return c
}

func succeeded(t *testing.T, c proto.Command) string {
	t.Helper()
	if c.Status != proto.Succeeded {
		t.Fatalf("%s: %s: %+v", c.Name, c.Status, c.Error)
	}
	return string(c.Result)
}

func toJSON(t *testing.T, v any) json.RawMessage {
	t.Helper()
	data, err := json.Marshal(v)
	must(t, err)
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
