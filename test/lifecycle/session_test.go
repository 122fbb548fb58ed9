package lifecycle

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func (m *machine) lookup() string { return "/v1/lookup?addresses=" + m.mac }

func (m *machine) beat(status int, url, token string) {
	m.w.t.Helper()
	m.w.expect(status, "POST", "/v1/heartbeat/"+m.uuid, fmt.Sprintf(`{"callback_url": %q, "agent_token": %q}`, url, token))
}

func TestTheTokenIsRevealedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.expect(http.StatusNotFound, "GET", w.manageable().lookup(), "")
	m := w.reach(lifecycle.DeployWait)
	w.expect(http.StatusNotFound, "GET", m.lookup()+","+w.reach(lifecycle.CleanWait).mac, "")

	tokens := make([]string, 20)
	var agents sync.WaitGroup
	for i := range tokens {
		agents.Go(func() {
			var found proto.Lookup
			r := w.try("GET", m.lookup(), "")
			r.into(t, &found)
			tokens[i] = strings.TrimPrefix(found.Config.Token, proto.Masked)
			if strings.Contains(r.body, "hush-hush") || strings.Contains(r.body, bmcPassword) {
				t.Errorf("a secret shows in %s", r.body)
			}
		})
	}
	agents.Wait()
	revealed := strings.Fields(strings.Join(tokens, " "))
	equal(t, "tokens revealed", len(revealed), 1)

	url := "https://" + m.uuid + ".invalid:9999"
	m.beat(http.StatusBadRequest, url, "")
	m.beat(http.StatusBadRequest, url, proto.Masked)
	m.beat(http.StatusBadRequest, strings.Replace(url, "https", "http", 1), revealed[0])
	m.beat(http.StatusAccepted, url, revealed[0])
	m.beat(http.StatusBadRequest, "https://elsewhere.invalid:9999", revealed[0])
	equal(t, "shown token", m.node().DriverInternalInfo.Text("agent_secret_token"), proto.Masked)
}

func TestATenantCannotPoseAsTheAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.active()
	// The machine ignores the power-off, so the tenant's system runs on.
	m.with(func(s *state) { s.deaf = true })
	m.ask("rebuild")
	w.eventually("the power-off is waited for", func() bool { return strings.Contains(m.why().WaitingFor, "power off") })
	w.expect(http.StatusNotFound, "GET", m.lookup(), "")
}

func TestATokenEndsWithItsRamdisk(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for name, end := range map[string]func(*machine){
		"abort":  func(m *machine) { m.run("abort", lifecycle.DeployFailed) },
		"unhold": func(m *machine) { m.run("unhold", lifecycle.Active) },
		"reboot": func(m *machine) { m.power("rebooting") },
		"power-off of a machine that is off": func(m *machine) {
			m.pressButton(false)
			m.power("power off")
		},
	} {
		m := w.reach(lifecycle.DeployHold)
		old := m.look().agent
		end(m)
		equal(t, "a heartbeat after "+name, w.try("POST", "/v1/heartbeat/"+m.uuid, old.heartbeat()).status, http.StatusBadRequest)
	}
}

func TestAStepRunsOnceWhateverTheNetworkDoes(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable()
	m.with(func(s *state) { s.loseReply = true })
	release := m.stall("deploy.erase_devices")
	m.ask("provide").awaitStep("deploy.erase_devices")
	var beats sync.WaitGroup
	for range 30 {
		beats.Go(m.look().agent.beat)
	}
	release()
	beats.Wait()
	m.await(lifecycle.Available)
	equal(t, "steps", []any{m.ran(), m.look().loseReply}, []any{bothErases, false})
}

func TestAnAgentThatForgetsItsStepFailsIt(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable()
	m.stall("deploy.erase_devices")
	m.ask("provide").awaitStep("deploy.erase_devices")
	m.with(func(s *state) { s.agent.commands = nil })
	m.fails(lifecycle.CleanFailed, "deploy.erase_devices", "the agent restarted")
}

func TestFastTrack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	ready := func(m *machine) {
		w.eventually("the agent has called", func() bool { return m.node().DriverInternalInfo.Has("agent_url") })
	}
	m := w.manageable(fastTrack).run("inspect", lifecycle.Manageable)
	ready(m)
	m.run("provide", lifecycle.Available).set("/instance_info", imageInfo).run("active", lifecycle.Active)
	equal(t, "one boot serves all three", []any{m.did("ramdisk"), m.look().running}, []any{"[ramdisk]", "disk"})
	w.expect(http.StatusNotFound, "GET", m.lookup(), "")

	// An agent that has gone is replaced.
	m = w.available(fastTrack)
	m.pressButton(true)
	m.run("active", lifecycle.Active)
	equal(t, "boots", m.did("ramdisk"), "[ramdisk ramdisk]")
}
