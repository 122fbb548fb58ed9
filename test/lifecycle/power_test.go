package lifecycle

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const syncing = "[conductor]\nsync_power_state_interval = 0.02\npower_failure_recovery_interval = 0.02\n"

func (m *machine) pressButton(on bool) {
	m.with(func(s *state) {
		s.stop()
		s.on = on
	})
}

func TestPowerRequests(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "[conductor]\npower_state_change_timeout = 1").enrol()
	for _, target := range []string{"power on", "power on", "rebooting", "soft rebooting", "soft power off", "power off"} {
		n := m.power(target)
		equal(t, target, []any{n.PowerState == "power on", n.LastError}, []any{!strings.HasSuffix(target, "off"), ""})
	}
	equal(t, "commands", strings.Join(m.look().log, ", "), "power on, power off, power on, power soft off, power on, power soft off")
	m.w.expect(http.StatusBadRequest, "PUT", m.path()+"/states/power", order("sideways"), "power on, power off")

	// A BMC that says yes and does nothing.
	m.with(func(s *state) { s.deaf = true })
	n := m.power("power on")
	equal(t, "power", n.PowerState, "power off")
	contains(t, n.LastError, "timed out waiting for node m1 to power on")
}

func TestARebootWhileWaitingBootsTheRamdiskAgain(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").reach(lifecycle.DeployWait)
	equal(t, "state", m.power("power off").ProvisionState, "wait call-back")
	m.with(func(s *state) { s.noBoot = false })
	m.power("power on")
	m.await(lifecycle.Active)
	equal(t, "disk", m.look().disk, image)
}

func TestPowerSyncAndSensors(t *testing.T) {
	t.Parallel()
	w := newWorld(t, syncing+"force_power_state_during_sync = false\n[sensor_data]\ninterval = 1")
	idleRetired := w.manageable(`"retired": true`)
	idleRetired.pressButton(true)
	for _, m := range []*machine{w.active(), w.reach(lifecycle.Rescue), w.active().set("/retired", "true")} {
		m.pressButton(false)
		w.eventually("the new state is recorded", func() bool { return m.node().PowerState == "power off" })
		w.eventually("the sensors are read", func() bool { return strings.Contains(w.try("GET", "/ingot"+m.path()+"/sensors", "").body, "Inlet") })
		w.expect(http.StatusOK, "GET", "/metrics", "",
			`node_uuid="`+m.uuid+`",sensor="Inlet",type="Temperature",unit="Cel"} 21`,
			`node_uuid="`+m.uuid+`",sensor="Inlet #2",type="Temperature",unit="Cel"} 23`)
	}
	equal(t, "an idle retired node", idleRetired.node().PowerState, "power off")
	w.expect(http.StatusNotFound, "GET", "/ingot"+idleRetired.path()+"/sensors", "")
}

func TestPowerSyncRestoresTheRecordedState(t *testing.T) {
	t.Parallel()
	w := newWorld(t, syncing)
	m := w.active()
	m.pressButton(false)
	m.awaitRunning("disk")

	// Neither of these may be powered off, so the record follows the machine.
	failed := w.reach(lifecycle.CleanFailed)
	for _, m := range []*machine{w.manageable(neverOff), failed} {
		m.pressButton(true)
		w.eventually("the new state is recorded", func() bool { return m.node().PowerState == "power on" })
		equal(t, "commands", m.did("power"), "[]")
	}
}

func TestPowerFailureAndRecovery(t *testing.T) {
	t.Parallel()
	w := newWorld(t, syncing)
	m, operators := w.active(), w.manageable()
	w.expect(http.StatusAccepted, "PUT", operators.path()+"/maintenance", "")
	m.with(func(s *state) { s.bmcDown = true })
	w.eventually("the fault is set", func() bool { return m.node().Fault == "power failure" })
	contains(t, m.node().MaintenanceReason, "the BMC does not answer")
	m.with(func(s *state) { s.bmcDown = false })
	w.eventually("the fault is cleared", func() bool { return !m.node().Maintenance })
	n := m.node()
	equal(t, "after recovery", []any{n.Fault, n.LastError, n.PowerState, operators.node().Maintenance}, []any{"", "", "power on", true})
}

func TestPowerSyncTakesNoLock(t *testing.T) {
	t.Parallel()
	w := newWorld(t, syncing+"[ingot]\nlock_wait = 0")
	m := w.manageable()
	m.with(func(s *state) { s.frozen = true })
	for range 50 {
		equal(t, "reservation", m.set("/extra/a", "1").node().Reservation, "")
	}
}

func TestAHungBMCDelaysNoOtherNode(t *testing.T) {
	t.Parallel()
	w := newWorld(t, syncing+"sync_power_state_workers = 1\nforce_power_state_during_sync = false")
	hung, well := w.manageable(), w.manageable()
	hung.with(func(s *state) { s.frozen = true })
	for _, state := range []string{"power on", "power off", "power on"} {
		well.pressButton(state == "power on")
		w.eventually("the new state is recorded", func() bool { return string(well.node().PowerState) == state })
	}
	well.run("provide", lifecycle.Available)
}
