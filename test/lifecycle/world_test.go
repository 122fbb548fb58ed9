// Package lifecycle tests a whole server against simulated machines, whose
// BMCs and agents can be made to stall, fail and count what they are asked.
package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/ingot-metal/ingot/internal/openstack/openstacktest"
	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store"
)

// quick makes the server look again soon; no time limit is shortened.
const quick = `
[ingot]
power_poll_interval = 0.005
agent_poll_interval = 0.2
reset_pause = 0.01
[conductor]
sync_power_state_interval = 0
`

const patience = time.Minute

// These tests mostly wait, so more of them can run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

var errCrashed = errors.New("the server has crashed")

// world is one data folder, the servers that run on it in turn, and machines.
type world struct {
	t    *testing.T
	dir  string
	conf string
	// postgres is the URL of the database, or empty for SQLite.
	postgres string
	// cloud is nil unless the server is to use Neutron and Glance.
	cloud *openstacktest.Cloud
	// onWrite, if set, runs before each transaction.
	onWrite atomic.Pointer[func(*servertest.Server)]

	// mu is held for writing while one server gives way to the next.
	mu   sync.RWMutex
	life *life
	http *http.Client

	machines sync.Map
	serial   atomic.Int32
	ctx      context.Context
	tasks    sync.WaitGroup
}

// life is one run of the server. Once it is dead, nothing that it does has any
// effect: it can neither commit nor reach a device.
type life struct {
	server atomic.Pointer[servertest.Server]
	fuse   atomic.Pointer[fuse]
	dead   atomic.Bool
}

// fuse lists the commits and device calls that a server comes to, and ends
// its life at one of them.
type fuse struct {
	blowsAt string
	mu      sync.Mutex
	counts  map[string]int
	passed  []string
}

func (l *life) point(what string) error {
	if f := l.fuse.Load(); f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.counts[what]++
		if what = fmt.Sprint(what, " #", f.counts[what]); what == f.blowsAt {
			l.dead.Store(true)
		} else if !l.dead.Load() {
			f.passed = append(f.passed, what)
		}
	}
	if l.dead.Load() {
		return errCrashed
	}
	return nil
}

// commitName tells commits apart by who makes them and by the stored phase.
func (l *life) commitName() string {
	if l.fuse.Load() == nil {
		return ""
	}
	name := "a commit by " + committer.FindString(string(debug.Stack()))
	ops, _ := store.Operations.Where(l.server.Load().Services.Store.Read(context.Background()))
	for _, op := range ops {
		name += fmt.Sprintf(" in %s (%s)", op.Step().ID(), op.Phase)
	}
	return name
}

var committer = regexp.MustCompile(`\.(enter|park|conclude|claimDue|renew|Request|Heartbeat|greet|Seen)\b`)

// call can end the server's life just before a device acts, or just after.
func (l *life) call(what string, act func() error) error {
	if err := l.point("before " + what); err != nil {
		return err
	}
	err := act()
	return errors.Join(err, l.point("after "+what))
}

func newWorld(t *testing.T, conf string) *world {
	t.Helper()
	return newWorldIn(t, nil, conf)
}

func newWorldIn(t *testing.T, cloud *openstacktest.Cloud, conf string) *world {
	t.Helper()
	return (&world{t: t, cloud: cloud, dir: t.TempDir(), conf: quick + conf}).open()
}

func newWorldOnPostgres(t *testing.T, url string) *world {
	t.Helper()
	w := &world{t: t, postgres: url, dir: t.TempDir(), conf: quick + "[database]\nconnection = " + url + "\n"}
	return w.open()
}

// open fills the data folder and starts the first server.
func (w *world) open() *world {
	t := w.t
	t.Helper()
	w.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	must(t, os.Mkdir(filepath.Join(w.dir, "ramdisk"), 0o700))
	for _, name := range []string{"ingot.kernel", "ingot.initramfs"} {
		must(t, os.WriteFile(filepath.Join(w.dir, "ramdisk", name), []byte(name), 0o600))
	}
	w.start()
	// The test's context ends just before the clean-ups run.
	w.ctx = t.Context()
	t.Cleanup(func() {
		w.tasks.Wait()
		w.http.CloseIdleConnections()
	})
	return w
}

func (w *world) start() {
	l := &life{}
	l.server.Store(servertest.Start(w.t, servertest.Options{Conf: w.conf + w.serveCloud(l), Dir: w.dir, Seams: server.Seams{
		Hardware: hardware(w, l), Abrupt: true,
		AgentTransport: func(http.RoundTripper) http.RoundTripper { return agentNetwork{w, l} },
		BeforeWrite: func() error {
			if check, s := w.onWrite.Load(), l.server.Load(); check != nil && s != nil && !l.dead.Load() {
				(*check)(s)
			}
			return l.point(l.commitName())
		},
	}}))
	w.life = l
}

// crash kills the server wherever it is, and starts another.
func (w *world) crash() { w.crashAnd(func() {}) }

func (w *world) crashAnd(meanwhile func()) {
	w.life.dead.Store(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.http.CloseIdleConnections()
	w.life.server.Load().Stop()
	if w.postgres != "" {
		w.expireLeases()
	}
	meanwhile()
	w.start()
}

// expireLeases stands in for the wait until a dead server's lease runs out.
func (w *world) expireLeases() {
	conn, err := pgx.Connect(w.ctx, w.postgres)
	must(w.t, err)
	_, err = conn.Exec(w.ctx, "UPDATE servers SET expires_at = 0")
	must(w.t, errors.Join(err, conn.Close(w.ctx)))
}

// reconfigure restarts the server with more settings. A short time limit is
// set this way, so that it cannot hit the work that prepares a test.
func (w *world) reconfigure(conf string) {
	w.conf += "\n" + conf
	w.crash()
}

type reply struct {
	status int
	body   string
}

func (r reply) into(t *testing.T, v any) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), v); err != nil {
		t.Fatalf("%v in %d %s", err, r.status, r.body)
	}
}

func (w *world) request(version, method, path, body string) (reply, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	request, err := http.NewRequestWithContext(w.ctx, method, w.life.server.Load().URL+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("X-OpenStack-Ironic-API-Version", version)
	response, err := w.http.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, string(data)}, err
}

func (w *world) try(method, path, body string) reply {
	w.t.Helper()
	r, err := w.request("latest", method, path, body)
	must(w.t, err)
	return r
}

// expect checks a request's status, and that its reply holds each of parts.
func (w *world) expect(status int, method, path, body string, parts ...string) reply {
	w.t.Helper()
	r := w.try(method, path, body)
	if r.status != status {
		w.t.Fatalf("%s %s %s: got %d %s, want %d", method, path, body, r.status, r.body, status)
	}
	contains(w.t, r.body, parts...)
	return r
}

// retry calls try until it reports true or ctx ends.
func retry(ctx context.Context, try func() bool) bool {
	for pause := time.Millisecond; !try(); pause = min(2*pause, 20*time.Millisecond) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}

func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, patience)
	defer cancel()
	if !retry(ctx, holds) {
		w.t.Fatalf("gave up waiting until %s", what)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from: %s", part, text)
		}
	}
}

// equal compares two values as they print.
func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}
