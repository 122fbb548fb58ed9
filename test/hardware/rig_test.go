// Package hardware tests the hardware types in a whole server, against
// simulated BMCs that log what they are asked.
package hardware

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

// quick makes the server look again soon; no time limit is shortened.
const quick = `
[ingot]
power_poll_interval = 0.005
agent_poll_interval = 0.02
reset_pause = 0.005
[conductor]
sync_power_state_interval = 0
[deploy]
erase_devices_priority = 0
[console]
# A recorded tree advertises ports on which this test has started nothing.
record = false
[agent]
deploy_logs_collect = never
[netboot]
boot_address = 127.0.0.1
tftp_port = 0
agent_port = 0
http_port = %d
[redfish]
connection_retry_interval = 0.002
post_boot_retry_delay = 0.002
firmware_update_status_interval = 0.01
firmware_update_reboot_delay = 0.03
firmware_update_required_successes = 2
`

const patience = time.Minute

// These tests mostly wait, so more of them can run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// rig is one data folder, and the servers that run on it in turn.
type rig struct {
	t    *testing.T
	dir  string
	conf string
	// log has what all its servers have logged.
	log *os.File

	// mu is held for writing while one server gives way to the next.
	mu     sync.RWMutex
	server *servertest.Server
	// dead keeps the server from committing.
	dead atomic.Pointer[atomic.Bool]

	nodes  sync.Map
	serial atomic.Int32
	tasks  sync.WaitGroup
}

// newRig starts a server. conf is added to its ironic.conf.
func newRig(t *testing.T, conf string) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.TempDir(), conf: fmt.Sprintf(quick, porttest.Free(t)) + conf}
	must(t, os.Mkdir(filepath.Join(r.dir, "ramdisk"), 0o700))
	for _, name := range []string{"ingot.kernel", "ingot.initramfs"} {
		must(t, os.WriteFile(filepath.Join(r.dir, "ramdisk", name), []byte(name), 0o600))
	}
	var err error
	r.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { _ = r.log.Close() })
	r.start()
	t.Cleanup(r.tasks.Wait)
	return r
}

func (r *rig) start() {
	dead := &atomic.Bool{}
	r.dead.Store(dead)
	log := slog.New(slog.NewTextHandler(r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r.server = servertest.Start(r.t, servertest.Options{Conf: r.conf, Dir: r.dir, Log: log, Seams: server.Seams{
		Abrupt:         true,
		AgentTransport: func(http.RoundTripper) http.RoundTripper { return agentNetwork{r} },
		BeforeWrite: func() error {
			if dead.Load() {
				return errors.New("the server has crashed")
			}
			return nil
		},
	}})
}

// kill lets the server store nothing more. It may be called from a BMC's handler.
func (r *rig) kill() { r.dead.Load().Store(true) }

// restart ends the server wherever it is, and starts another.
func (r *rig) restart() {
	r.kill()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.server.Stop()
	r.start()
}

// try makes a request to the API. body and out may be nil.
func (r *rig) try(ctx context.Context, method, path string, body, out any) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.server.Client.Do(ctx, method, path, body, out)
}

func (r *rig) do(method, path string, body, out any) {
	r.t.Helper()
	must(r.t, r.try(r.t.Context(), method, path, body, out))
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

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	if !retry(ctx, holds) {
		r.t.Fatalf("gave up waiting until %s", what)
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
