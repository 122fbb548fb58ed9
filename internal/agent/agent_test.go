package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// testAgent makes an agent on a made-up machine with one NIC and no disks.
func testAgent(t *testing.T, m *mockServer, args ...string) *Agent {
	machine := hardware.Machine{Root: t.TempDir()}
	nic := filepath.Join(machine.Root, "sys/class/net/test0")
	must(t, os.MkdirAll(nic+"/device", 0o755))
	must(t, os.Mkdir(filepath.Join(machine.Root, "sys/block"), 0o755))
	must(t, os.WriteFile(nic+"/address", []byte("52:54:00:00:00:01\n"), 0o644))
	must(t, os.WriteFile(nic+"/type", []byte("1\n"), 0o644))
	s, err := ParseSettings(map[string]string{proto.ParamAPIURL: m.URL, proto.ParamFingerprint: m.fingerprint()},
		append([]string{"--listen-host=127.0.0.1", "--listen-port=0", "--root-wait=0", "--hardware-manager-dir", t.TempDir(), "--state-dir", t.TempDir()}, args...), io.Discard)
	must(t, err)
	a, err := newAgent(s, machine, io.Discard)
	must(t, err)
	return a
}

func start(t *testing.T, m *mockServer, a *Agent) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = a.run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	m.connect()
	return stop
}

func wantFailure(t *testing.T, c proto.Command, text string) {
	t.Helper()
	if c.Status != proto.Failed || !strings.Contains(c.Error.Details, text) {
		t.Errorf("%s: got %s, %+v; want a failure with %q", c.Name, c.Status, c.Error, text)
	}
}

func TestTokenSurvivesARestart(t *testing.T) {
	t.Parallel()
	m, dir := newMockServer(t), t.TempDir()
	m.refusals = []int{http.StatusNotFound, http.StatusConflict}
	start(t, m, testAgent(t, m, "--state-dir", dir))()
	first := m.agent
	start(t, m, testAgent(t, m, "--state-dir", dir))
	succeeded(t, m.command(proto.CommandSync, nil))
	if want := slices.Repeat([]string{"/v1/lookup 52:54:00:00:00:01"}, 3); !slices.Equal(m.lookups, want) || m.agent.VerifyCA != first.VerifyCA {
		t.Errorf("got lookups %q, or a new certificate", m.lookups)
	}
}

func TestLostHeartbeatIsRepeatedBeforeTheNextIsDue(t *testing.T) {
	t.Parallel()
	m := newMockServer(t)
	m.droppedBeats.Store(2)
	start(t, m, testAgent(t, m))
	succeeded(t, m.command(proto.CommandSync, nil))
}

func TestMaskedTokenAndWrongServerAreRefused(t *testing.T) {
	m := newMockServer(t)
	a := testAgent(t, m)
	for _, token := range []string{proto.Masked, ""} {
		disktest.WantError(t, a.accept(proto.Lookup{Node: proto.Node{UUID: testNode}, Config: proto.Config{Token: token}}), "no token")
	}
	disktest.WantError(t, testAgent(t, m, "--api-fingerprint", strings.Repeat("0", 64)).lookup(t.Context(), nil), "fingerprint")
	disktest.WantError(t, testAgent(t, m, "--api-fingerprint=").lookup(t.Context(), nil), "certificate")
}

func TestInspectionNamesAnUnknownCollector(t *testing.T) {
	t.Parallel()
	m := newMockServer(t)
	m.refusals = []int{http.StatusServiceUnavailable}
	start(t, m, testAgent(t, m, "--inspection-collectors=logs,default,telepathy"))
	got := receive(m, "inspection", m.inspections)
	if !strings.Contains(got.Error, `unknown collector "telepathy"`) || len(got.Logs) == 0 || len(got.Inventory.Interfaces) != 1 || len(m.lookups) != 2 {
		t.Errorf("got %+v after %q", got, m.lookups)
	}
}

func TestOutsideTheRamdisk(t *testing.T) {
	m := newMockServer(t)
	stop := start(t, m, testAgent(t, m))
	image := disktest.Image(bytes.Repeat([]byte("image"), 1000))
	args := m.offer(m.URL, image)
	wantFailure(t, m.step(proto.Clean, "erase_devices", nil, proto.Node{}), "--allow-destroy")
	wantFailure(t, m.step(proto.Clean, "erase_devices_metadata", nil, proto.Node{}), "--allow-destroy")
	wantFailure(t, m.step(proto.Deploy, "write_image", args, proto.Node{}), "--allow-destroy")
	wantFailure(t, m.command(proto.CommandLockdown, nil), "not running in Ingot's ramdisk")
	wantFailure(t, m.command(proto.CommandFinalizeRescue, proto.RescueParams{Password: "x"}), "not running in Ingot's ramdisk")
	stop()

	m = newMockServer(t)
	path := disktest.Used(t, 8*disk.MiB)
	a := testAgent(t, m, "--allow-destroy", path)
	start(t, m, a)
	result := succeeded(t, m.step(proto.Deploy, "write_image", m.offer(m.URL, image), proto.Node{}))
	if shown := result + string(a.journal.bytes()); !bytes.HasPrefix(disktest.Read(t, path), image) || strings.Contains(shown, "hush") || strings.Contains(shown, testToken) {
		t.Errorf("the image is not written, or a secret is shown: %s", shown)
	}
	result = succeeded(t, m.step(proto.Clean, "erase_devices", nil, proto.Node{DriverInternalInfo: []byte(`{"agent_erase_devices_iterations": 2}`)}))
	if !disk.IsZero(disktest.Read(t, path)) || !strings.Contains(result, `"random_passes":2`) {
		t.Errorf("not erased as asked: %s", result)
	}
}

func TestCommandAPI(t *testing.T) {
	t.Parallel()
	m := newMockServer(t)
	start(t, m, testAgent(t, m))
	const token = "?agent_token=" + testToken
	check := func(method, path string, body any, want int) {
		t.Helper()
		var f fault
		if got := m.request(method, path, body, &f); got != want || f.Code != want || f.FaultString == "" {
			t.Errorf("%s %s: got %d, %+v; want %d", method, path, got, f, want)
		}
	}
	flush := proto.Request{Name: proto.CommandSync}
	for _, query := range []string{"", "?agent_token=wrong", "?agent_token=" + proto.Masked} {
		check(http.MethodGet, "/v1/commands/"+query, nil, http.StatusUnauthorized)
		check(http.MethodGet, "/v1/commands/id"+query, nil, http.StatusUnauthorized)
		check(http.MethodPost, "/v1/commands/"+query, flush, http.StatusUnauthorized)
	}
	check(http.MethodGet, "/v1/commands/id"+token, nil, http.StatusNotFound)
	check(http.MethodPost, "/v1/commands/"+token, proto.Request{Name: "no.such"}, http.StatusBadRequest)
	check(http.MethodPost, "/v1/commands/"+token, []int{1}, http.StatusBadRequest)

	var listed struct {
		Steps   map[string][]proto.Step `json:"clean_steps"`
		Version json.RawMessage         `json:"hardware_manager_version"`
	}
	must(t, json.Unmarshal([]byte(succeeded(t, m.command(proto.Clean.ListCommand(), nil))), &listed))
	if s := listed.Steps[managerName]; len(s) < 3 || s[0].Priority != 99 || s[1].Priority != 10 || !s[1].Abortable || s[1].Interface != "deploy" {
		t.Errorf("got %+v", s)
	}
	wantFailure(t, m.step(proto.Service, "erase_devices", nil, proto.Node{}), "unknown service step")
	wantFailure(t, m.step(proto.Service, "burnin_cpu", map[string]int{"speed": 1}, proto.Node{}), `no argument "speed"`)
	wantFailure(t, m.step(proto.Service, "burnin_cpu", map[string]int{"timeout": 0}, proto.Node{}), "timeout must be")
	succeeded(t, m.step(proto.Service, "burnin_cpu", map[string]string{"timeout": "1", "cpu": "1"}, proto.Node{}))

	endless := proto.StepParams{Step: &proto.Step{Name: "burnin_cpu", Args: []byte(`{"cpu": 1}`)}, CleanVersion: []byte(`{"Other": "2"}`)}
	var c proto.Command
	m.request(http.MethodPost, "/v1/commands/"+token+"&wait=true", proto.Request{Name: proto.Clean.ExecuteCommand(), Params: toJSON(t, endless)}, &c)
	if c.Status != proto.VersionMismatch {
		t.Errorf("got %+v", c)
	}
	endless.CleanVersion = listed.Version
	c = m.command(proto.Clean.ExecuteCommand(), endless)
	check(http.MethodPost, "/v1/commands/"+token, flush, http.StatusConflict)
	var list proto.CommandList
	m.request(http.MethodGet, "/v1/commands/"+token, nil, &list)
	if last := list.Commands[len(list.Commands)-1]; last.ID != c.ID || last.Name != "execute_clean_step" || last.Status != proto.Running {
		t.Errorf("got %+v", last)
	}
}

// lockableHost stands in for the ramdisk.
type lockableHost struct {
	foreignHost
	locked chan struct{}
}

func (lockableHost) owned() error      { return nil }
func (h lockableHost) lockdown() error { h.locked <- struct{}{}; return nil }

func TestLockdownRepliesFirstAndLasts(t *testing.T) {
	t.Parallel()
	m, dir, h := newMockServer(t), t.TempDir(), lockableHost{locked: make(chan struct{}, 1)}
	a := testAgent(t, m, "--state-dir", dir)
	a.host = h
	start(t, m, a)
	succeeded(t, m.command(proto.CommandLockdown, nil))
	receive(m, "lockdown", h.locked)
	if resp, err := m.client.Get(m.agent.CallbackURL); err == nil {
		resp.Body.Close()
		t.Error("the API still answers")
	}
	again := testAgent(t, m, "--state-dir", dir)
	again.host = h
	if err := again.run(t.Context()); err != nil || len(h.locked) != 1 || len(m.beats) != 0 {
		t.Errorf("a restarted agent did not stay locked down: %v", err)
	}
}

func TestIntervals(t *testing.T) {
	if low, high := heartbeatInterval(100, 0), heartbeatInterval(100, 1); low.Round(time.Second) != 30*time.Second || high.Round(time.Second) != time.Minute {
		t.Errorf("heartbeats come every %v to %v", low, high)
	}
	delays := retryDelays(time.Minute)
	first := delays.NextBackOff()
	var last time.Duration
	for range 1000 {
		last = delays.NextBackOff()
	}
	if first > 1250*time.Millisecond || last < 45*time.Second || last > 75*time.Second {
		t.Errorf("retries wait %v to %v", first, last)
	}
}
