package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/nettest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const testMAC = "52:54:00:00:00:01"

func TestANodeThatIsNotUnderInspectionIsLookedUp(t *testing.T) {
	t.Parallel()
	m := newMockServer(t)
	m.refusals = []int{http.StatusNotFound}
	start(t, m, testAgent(t, m, "--inspection-collectors=default"))
	if len(m.lookups) < 2 || m.lookups[1] != "/v1/lookup "+testMAC {
		t.Errorf("got %q", m.lookups)
	}
}

func TestTheCallbackNamesTheNodeForLookup(t *testing.T) {
	t.Parallel()
	m := newMockServer(t)
	start(t, m, testAgent(t, m, "--inspection-callback-url", m.URL+"/v1/continue"))
	var data map[string]json.RawMessage
	must(t, json.Unmarshal(receive(m, "inspection", m.callbacks), &data))
	if !slices.Equal(m.lookups, []string{"/v1/lookup " + testMAC + testNode}) || string(data["error"]) != "null" || data["logs"] == nil ||
		!strings.Contains(string(data["inventory"]), `"bmc_address":null`) {
		t.Errorf("got %q and %s", m.lookups, data)
	}
}

func TestVersionsAreNegotiated(t *testing.T) {
	t.Parallel()
	m := newMockServer(t)
	m.version.Store(61)
	disktest.WantError(t, testAgent(t, m).lookup(t.Context(), nil), "needs 1.62")
	m.version.Store(68)
	start(t, m, testAgent(t, m))()

	// Before 1.68 a heartbeat cannot carry a certificate.
	m = newMockServer(t)
	m.version.Store(62)
	beat := firstBeat(t, m, testAgent(t, m))
	if beat.VerifyCA != "" || !strings.HasPrefix(beat.CallbackURL, "http://127.0.0.1:") {
		t.Errorf("got %+v", beat)
	}
	wantStatus(t, &http.Transport{}, beat.CallbackURL)
}

func firstBeat(t *testing.T, m *mockServer, a *Agent) proto.Heartbeat {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = a.run(ctx)
	}()
	t.Cleanup(func() {
		cancel()
		<-ended
	})
	return receive(m, "heartbeat", m.beats)
}

func wantStatus(t *testing.T, transport *http.Transport, base string) {
	t.Helper()
	transport.DisableKeepAlives = true
	resp, err := (&http.Client{Transport: transport}).Get(base + "/v1/status")
	must(t, err)
	defer resp.Body.Close()
	var s status
	if err := json.NewDecoder(resp.Body).Decode(&s); err != nil || s.Version != Version() || s.StartedAt == 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestTheNextURLServesWhenOneIsDown(t *testing.T) {
	t.Parallel()
	m, dropped := newMockServer(t), atomic.Int32{}
	down := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		dropped.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer down.Close()
	stopping := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		dropped.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer stopping.Close()
	start(t, m, testAgent(t, m, "--api-url", down.URL+","+stopping.URL+","+m.URL))
	if dropped.Load() != 2 {
		t.Errorf("the dead servers were tried %d times", dropped.Load())
	}
}

func TestTLSOptions(t *testing.T) {
	t.Parallel()
	m, dir := newMockServer(t), t.TempDir()
	own, err := newCertificate("127.0.0.1")
	must(t, err)
	cert, key := writeFile(t, dir+"/cert", own.Cert), writeFile(t, dir+"/key", own.Key)
	ca := writeFile(t, dir+"/ca", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.Certificate().Raw})))
	lookUp := func(args ...string) error {
		a := testAgent(t, m, append(args, "--api-fingerprint=")...)
		defer a.client.close()
		_, err := a.client.negotiate(t.Context())
		return err
	}
	must(t, lookUp("--cafile", ca))
	must(t, lookUp("--insecure"))
	disktest.WantError(t, lookUp("--cafile", cert), "certificate")

	strict := httptest.NewUnstartedServer(m.Config.Handler)
	strict.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}
	strict.StartTLS()
	defer strict.Close()
	must(t, lookUp("--api-url", strict.URL, "--cafile", ca, "--certfile", cert, "--keyfile", key))
	disktest.WantError(t, lookUp("--api-url", strict.URL, "--cafile", ca), "tls")
	disktest.WantError(t, lookUp("--api-url", strict.URL, "--cafile", ca, "--certfile", cert, "--keyfile", key, "--tls-min-version=1.3"), "protocol version")

	beat := firstBeat(t, m, testAgent(t, m, "--listen-tls", "--tls-cert-file", cert, "--tls-key-file", key, "--network-interface=lo"))
	// The server's clock may be years from the machine's.
	roots, past := x509.NewCertPool(), func() time.Time { return time.Now().AddDate(-10, 0, 0) }
	if roots.AppendCertsFromPEM([]byte(own.Cert)); beat.VerifyCA != "" {
		t.Errorf("got %+v", beat)
	}
	wantStatus(t, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Time: past}}, beat.CallbackURL)
}

func TestTheAdvertisedAddressReachesTheServerAndIsNotLinkLocal(t *testing.T) {
	if !nettest.Private(t, "169.254.0.2/16", "198.51.100.2/24", "192.0.2.2/24") {
		return
	}
	m := newMockServer(t)
	_, err := testAgent(t, m, "--api-url=https://169.254.0.2").advertisedHost(t.Context())
	disktest.WantError(t, err, "only the link-local address")
	for _, urls := range []string{"https://192.0.2.2", "https://169.254.0.2,https://203.0.113.1,https://192.0.2.2"} {
		if host, err := testAgent(t, m, "--api-url", urls).advertisedHost(t.Context()); host != "192.0.2.2" {
			t.Errorf("%s: got %q, %v", urls, host, err)
		}
	}
}

func answering(with string) func(context.Context, string) (*url.URL, error) {
	return func(context.Context, string) (*url.URL, error) { return url.Parse(with) }
}

func TestDiscoveryIsOptInAndWeakensNothing(t *testing.T) {
	t.Parallel()
	m, dir := newMockServer(t), t.TempDir()
	a := testAgent(t, m, "--api-url=mdns", "--state-dir", dir)
	a.findService = answering(strings.Replace(m.URL, "https", "http", 1))
	disktest.WantError(t, a.locateServer(t.Context()), "needs https")
	a.findService = answering(m.URL)
	start(t, m, a)()

	// Neither a restarted agent nor one with a URL asks.
	for _, args := range [][]string{{"--api-url=mdns", "--state-dir", dir}, {"--use-mdns"}} {
		a = testAgent(t, m, args...)
		a.findService = nil
		if err := a.locateServer(t.Context()); err != nil || a.client.serverURLs()[0].String() != m.URL {
			t.Errorf("%v: got %v, %v", args, a.client.serverURLs(), err)
		}
	}
}

func collecting(t *testing.T, m *mockServer, args ...string) *Agent {
	s, err := ParseSettings(nil, append([]string{"collect", "--api-fingerprint", m.fingerprint(), "--hardware-manager-dir", t.TempDir()}, args...), io.Discard)
	must(t, err)
	a, err := newAgent(s, hardware.Machine{Root: testAgent(t, m).machine.Root}, io.Discard)
	must(t, err)
	a.findService = answering(m.URL)
	return a
}

func TestCollect(t *testing.T) {
	t.Parallel()
	m := newMockServer(t)
	must(t, collecting(t, m, "--inspection_callback_url", "mdns").collect(t.Context()))
	if len(m.callbacks) != 1 || len(m.lookups) != 0 {
		t.Errorf("got %d posts, and lookups %q", len(m.callbacks), m.lookups)
	}
	disktest.WantError(t, collecting(t, m, "--inspection_callback_url", m.URL+"/v1/absent/route").collect(t.Context()), "permit_active_introspection")
	disktest.WantError(t, collecting(t, m, "--use_mdns", "--inspection_collectors=dmi-decode").collect(t.Context()), "no SMBIOS")

	m = newMockServer(t)
	daemon := collecting(t, m, "--use_mdns", "--introspection_daemon", "--introspection_daemon_post_interval=0.01")
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- daemon.collect(ctx) }()
	for range 3 {
		receive(m, "post", m.callbacks)
	}
	stop()
	must(t, <-ended)
	intervals := daemonIntervals(time.Hour)
	for _, want := range []time.Duration{time.Hour, 2 * time.Hour, 4 * time.Hour, 4 * time.Hour} {
		if got := intervals.NextBackOff(); (got - want).Abs() > want/10 {
			t.Errorf("posts are %v apart, want about %v", got, want)
		}
	}
}

func TestACommandSentTwiceRunsOnce(t *testing.T) {
	t.Parallel()
	m, release, runs := newMockServer(t), make(chan struct{}), atomic.Int32{}
	a := testAgent(t, m)
	a.commands.handlers["test.slow"] = handler{background: true, run: func(context.Context, json.RawMessage) (any, error) {
		<-release
		return runs.Add(1), nil
	}}
	start(t, m, a)
	first, during := m.command("test.slow", members{"n": 1}), m.command("test.slow", members{"n": 1})
	other := proto.Request{Name: "test.slow", Params: []byte(`{"n": 2}`)}
	if got := m.request(http.MethodPost, "/v1/commands/?agent_token="+testToken, other, &fault{}); got != http.StatusConflict {
		t.Errorf("another command got %d", got)
	}
	close(release)
	receive(m, "heartbeat", m.beats)
	if after := m.command("test.slow", members{"n": 1}); during.ID != first.ID || after.ID != first.ID || runs.Load() != 1 {
		t.Errorf("it ran %d times", runs.Load())
	}
	// Once the result has been read, the same request is new work.
	m.request(http.MethodGet, "/v1/commands/?agent_token="+testToken, nil, &proto.CommandList{})
	var again proto.Command
	m.request(http.MethodPost, "/commands/?wait=true&agent_token="+testToken, proto.Request{Name: "test.slow", Params: []byte(`{"n":1}`)}, &again)
	if again.ID == first.ID || succeeded(t, again) != "2" {
		t.Errorf("got %+v", again)
	}
	if inventory := succeeded(t, m.command("poll.get_hardware_info", nil)); !strings.Contains(inventory, testMAC) {
		t.Errorf("got %s", inventory)
	}
}
