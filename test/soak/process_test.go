// Package soak tests that real server processes keep their promises while they
// are killed, paused or starved. The long test has the build tag soak.
package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

// asServer makes the test program run `ingot serve`, which spares the short
// tests a second link. Its value, if not "-", is a folder to mount a small disk on.
const asServer = "INGOT_TEST_SERVE"

const (
	smallDisk = "size=4m"
	// patience only stops a test that would otherwise hang.
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	disk := os.Getenv(asServer)
	if disk == "" {
		os.Exit(m.Run())
	}
	var err error
	if disk != "-" {
		err = syscall.Mount("tmpfs", disk, "tmpfs", 0, smallDisk)
	}
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		command := server.Command()
		command.SetArgs(os.Args[2:])
		err = command.ExecuteContext(ctx)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// process is one server, which can be started again on the same folder and port.
type process struct {
	t                  *testing.T
	name, dir, address string
	api                *client.Client
	// prepare, if set, adjusts each command before it starts.
	prepare func(*exec.Cmd)
	command *exec.Cmd
	log     string
	conf    string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProcess(t *testing.T, name, conf string) *process {
	home := t.TempDir()
	p := &process{
		t: t, name: name, address: fmt.Sprint("127.0.0.1:", porttest.Free(t)),
		dir: filepath.Join(home, "data"), log: filepath.Join(home, "log"), conf: filepath.Join(home, "ironic.conf"),
	}
	p.api = client.New("http://" + p.address)
	must(t, errors.Join(os.Mkdir(p.dir, 0o700), os.WriteFile(p.conf, []byte("[DEFAULT]\nhost = "+name+"\n"+conf), 0o600)))
	t.Cleanup(func() {
		p.stop(syscall.SIGKILL)
		if t.Failed() {
			lines := slices.DeleteFunc(strings.Split(p.output(), "\n"), func(line string) bool { return strings.Contains(line, "msg=request") })
			t.Logf("the end of %s's log:\n%s", name, strings.Join(lines[max(0, len(lines)-25):], "\n"))
		}
	})
	return p
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.log) // There is none before the first start.
	return string(text)
}

func (p *process) launch() {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()
	c := exec.Command("/proc/self/exe", "serve", "--listen", p.address, "--data-dir", p.dir, "--config-file", p.conf)
	c.Env, c.Stdout, c.Stderr, c.SysProcAttr = []string{asServer + "=-"}, log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if p.prepare != nil {
		p.prepare(c)
	}
	must(p.t, c.Start())
	p.command = c
}

func (p *process) awaitHealth() {
	p.t.Helper()
	eventually(p.t, p.name+" to be healthy", func() bool { return p.do("GET", "/healthcheck", "", nil) == nil })
}

func (p *process) start() {
	p.t.Helper()
	p.launch()
	p.awaitHealth()
}

func (p *process) stop(signal syscall.Signal) {
	if p.command != nil {
		_ = p.command.Process.Signal(signal)
		_ = p.command.Wait() // It was killed, most often.
		p.command = nil
		p.api.HTTP.CloseIdleConnections()
	}
}

func (p *process) do(method, path, body string, reply any) error {
	var payload any
	if body != "" {
		payload = json.RawMessage(body)
	}
	return p.api.Do(p.t.Context(), method, path, payload, reply)
}

func status(err error) int {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status
	}
	return 0
}

func waitFor(holds func() bool) bool {
	giveUp := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(giveUp) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if !waitFor(holds) {
		t.Fatal("gave up waiting for " + what)
	}
}

func atRest(n *client.Node) bool {
	return !n.ProvisionState.Passing() && n.TargetPowerState == "" && n.Reservation == ""
}
