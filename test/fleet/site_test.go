// Package fleet tests intake, profiles and rollouts as an operator meets them:
// the command line against a server process that can be killed, and simulated
// BMCs over HTTPS. `make test-fleet` gives the flag -full.
package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/cli"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

var full = flag.Bool("full", false, "use 200 BMCs for the intake and 1,000 nodes for the rollout, and kill at every point")

// size chooses between the quick test and the full one.
func size(quick, whole int) int {
	if *full {
		return whole
	}
	return quick
}

// asServer makes the test program run `ingot serve`.
const asServer = "INGOT_TEST_SERVE"

// patience only stops a test that would otherwise hang.
const patience = 20 * time.Minute

// quick makes the server look again soon. No limit of a rollout is changed.
const quick = `
[ingot]
power_poll_interval = 0.01
agent_poll_interval = 0.05
reset_pause = 0.01
[conductor]
sync_power_state_interval = 0
[deploy]
erase_devices_priority = 0
[agent]
deploy_logs_collect = never
[netboot]
boot_address = 127.0.0.1
tftp_port = 0
agent_port = 0
http_port = %d
[redfish]
connection_retry_interval = 0.01
post_boot_retry_delay = 0.01
firmware_update_status_interval = 0.03
firmware_update_reboot_delay = 0.5
firmware_update_required_successes = 2
[ipmi]
min_command_interval = 0
`

func TestMain(m *testing.M) {
	if os.Getenv(asServer) == "" {
		os.Exit(m.Run())
	}
	command := server.Command()
	command.SetArgs(os.Args[2:])
	if err := command.ExecuteContext(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// site is one server, which can be started again on its folder and port, and its machines.
type site struct {
	*testing.T
	home, address string
	api           *client.Client
	// bootPort serves boot scripts, and bmcPort is that of every BMC, each of which has its own address.
	bootPort, bmcPort int
	// agents answers for every machine's agent, and files serves firmware from home.
	agents, files *httptest.Server
	machines      []*machine
	tasks         sync.WaitGroup

	mu      sync.Mutex
	process *exec.Cmd
}

func newSite(t *testing.T, conf string) *site {
	t.Helper()
	s := &site{T: t, home: t.TempDir(), address: fmt.Sprint("127.0.0.1:", porttest.Free(t)), bootPort: porttest.Free(t), bmcPort: porttest.Free(t)}
	s.api = client.New("http://" + s.address)
	s.must(os.MkdirAll(filepath.Join(s.home, "data", "ramdisk"), 0o700))
	s.write("data/ramdisk/ingot.kernel", "kernel")
	s.write("data/ramdisk/ingot.initramfs", "ramdisk")
	s.write("ironic.conf", fmt.Sprintf(quick, s.bootPort)+conf)
	s.agents = httptest.NewTLSServer(http.HandlerFunc(s.answerAsAgent))
	s.files = httptest.NewServer(http.FileServer(http.Dir(s.home)))
	t.Cleanup(func() {
		s.kill()
		s.tasks.Wait()
		s.agents.Close()
		s.files.Close()
	})
	s.start()
	return s
}

func (s *site) start() {
	s.Helper()
	log, err := os.OpenFile(filepath.Join(s.home, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	s.must(err)
	defer log.Close()
	c := exec.Command("/proc/self/exe", "serve", "--listen", s.address, "--data-dir", filepath.Join(s.home, "data"), "--config-file", filepath.Join(s.home, "ironic.conf"))
	c.Env, c.Stdout, c.Stderr, c.SysProcAttr = []string{asServer + "=yes"}, log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s.mu.Lock()
	err = c.Start()
	s.process = c
	s.mu.Unlock()
	s.must(err)
	s.eventually("the server answers", func() bool { return s.api.Do(s.Context(), http.MethodGet, "/healthcheck", nil, nil) == nil })
}

// kill is kill -9. It may be called from a BMC's handler.
func (s *site) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait() // It was killed.
		s.process = nil
	}
}

// write returns the file's path.
func (s *site) write(name, text string) string {
	s.Helper()
	path := filepath.Join(s.home, name)
	s.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) read(name string) string {
	s.Helper()
	data, err := os.ReadFile(filepath.Join(s.home, name))
	s.must(err)
	return string(data)
}

// result is what a command has printed.
type result struct {
	code           int
	stdout, stderr string
}

func (s *site) run(args ...string) result {
	var stdout, stderr bytes.Buffer
	root := cli.New()
	root.SetArgs(append([]string{"--url", "http://" + s.address}, args...))
	root.SetIn(strings.NewReader(""))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	code := cli.Execute(ctx, root)
	return result{code, stdout.String(), stderr.String()}
}

// ingot runs a command, whose words have no spaces, and checks its exit code and that it prints each of parts.
func (s *site) ingot(code int, command string, parts ...string) result {
	s.Helper()
	r := s.run(strings.Fields(command)...)
	output := strings.Join(strings.Fields(r.stdout+r.stderr), " ")
	for _, part := range append(parts, "") {
		if r.code != code || !strings.Contains(output, part) {
			s.Fatalf("ingot %s: want the code %d and %q, got %d:\n%s\n%s", command, code, part, r.code, tail(r.stdout), tail(r.stderr))
		}
	}
	return r
}

func tail(text string) string { return text[max(0, len(text)-4000):] }

// decode runs a command with -o json.
func decode[T any](s *site, code int, command string) (value T) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.ingot(code, command+" -o json").stdout), &value))
	return value
}

func (s *site) node(name string) *client.Node {
	s.Helper()
	n, err := s.api.GetNode(s.Context(), name)
	s.must(err)
	return n
}

func retry(ctx context.Context, try func() bool) bool {
	for pause := 2 * time.Millisecond; !try(); pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Duration(size(1, 20))*time.Minute)
	defer cancel()
	if !retry(ctx, holds) {
		s.Fatalf("gave up waiting until %s; the server's log ends:\n%s", what, tail(s.read("log")))
	}
}

func (s *site) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

// equal compares two values as they print.
func (s *site) equal(what string, got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}
