package lifecycle

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func (m *machine) gotNoPowerOff() {
	m.w.t.Helper()
	equal(m.w.t, "power-offs that reached "+m.name, m.did("power off", "power soft off"), "[]")
}

func TestANeverOffMachineThroughItsLife(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable(neverOff)
	m.pressButton(true)
	stage := func(verb string, end lifecycle.State, want string, fields ...string) {
		t.Helper()
		m.forget()
		m.run(verb, end, fields...)
		equal(t, verb, strings.Join(m.look().log, ", "), want)
		equal(t, "it runs after "+verb, m.look().running, "disk")
	}
	const toRamdisk, erase = "boot pxe, power reset, ramdisk, ", "step deploy.erase_devices_metadata, step deploy.erase_devices, "
	stage("inspect", lifecycle.Manageable, toRamdisk+"power reset")
	stage("provide", lifecycle.Available, toRamdisk+erase+"power reset")
	m.set("/instance_info", imageInfo)
	stage("active", lifecycle.Active, toRamdisk+"step deploy.write_image, agent get_partition_uuids, agent install_bootloader, boot disk, agent collect_system_logs, agent sync, agent lockdown, boot disk, power reset")
	stage("service", lifecycle.Active, "boot pxe, power soft reset, ramdisk, step deploy.check, agent sync, boot disk, power reset", serviceSteps("deploy.check"))
	m.run("rescue", lifecycle.Rescue, arguments["rescue"]...).gotNoPowerOff()
	stage("unrescue", lifecycle.Active, "boot disk, power reset")
	stage("deleted", lifecycle.Available, toRamdisk+erase+"power reset")
}

func TestPowerRequestsOnANeverOffMachine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	parent := w.enrol()
	m := w.enrol(childOf(parent))
	r, err := w.request("1.94", "PATCH", m.path(), setting("/disable_power_off", "true"))
	must(t, err)
	equal(t, "status before 1.95", r.status, http.StatusNotAcceptable)
	m.set("/disable_power_off", "true")
	for _, target := range []string{"power off", "soft power off"} {
		w.expect(http.StatusConflict, "PUT", m.path()+"/states/power", order(target), "disable_power_off")
		w.expect(http.StatusConflict, "PUT", parent.path()+"/states/power", order(target), "disable_power_off", m.name)
	}
	for _, target := range []string{"rebooting", "rebooting", "soft rebooting"} {
		equal(t, target, m.power(target).PowerState, "power on")
	}
	equal(t, "commands", m.look().log, "[power on power reset power soft reset]")

	// The parent feeds it, so the parent is never powered off either.
	parent.run("manage", lifecycle.Manageable).run("provide", lifecycle.Available).gotNoPowerOff()

	m.with(func(s *state) { s.noReset = true })
	contains(t, m.power("rebooting").LastError, "no reset")
	m.gotNoPowerOff()
}

func TestAResetIsFollowedByAPause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "[ingot]\nreset_pause = 3600")
	m := w.enrol(neverOff)
	m.pressButton(true)
	w.expect(http.StatusAccepted, "PUT", m.path()+"/states/power", order("rebooting"))
	w.eventually("the pause begins", func() bool { return m.why().WaitingFor == "the reset to take effect" })
	equal(t, "target", m.node().TargetPowerState, "power on")
}

func TestAFailureLeavesANeverOffMachineAndItsAgentRunning(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for _, c := range []struct {
		m          *machine
		verb, step string
		failed     lifecycle.State
	}{
		{w.manageable(neverOff), "clean", "deploy.erase_devices", lifecycle.CleanFailed},
		{w.available(neverOff), "active", "deploy.write_image", lifecycle.DeployFailed},
		{w.active(neverOff), "service", "deploy.check", lifecycle.ServiceFailed},
	} {
		c.m.with(func(s *state) { s.failing = c.step })
		c.m.run(c.verb, c.failed, arguments[c.verb]...).gotNoPowerOff()
		equal(t, "after "+c.verb, c.m.look().running, "agent")
	}

	m := w.manageable(neverOff)
	m.with(func(s *state) { s.noBoot = true })
	m.run("inspect", lifecycle.InspectWait)
	w.expect(http.StatusAccepted, "POST", "/v1/continue_inspection", `{"error": "no disks", "inventory": {"interfaces": [{"mac_address": "`+m.mac+`"}]}}`)
	m.fails(lifecycle.InspectFailed, "no disks")
	m.gotNoPowerOff()
}

func TestAPowerOffStepIsRefusedUpFront(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.manageable(neverOff).refuses(http.StatusBadRequest, order("clean", cleanSteps("bios.tune", "power.power_off")), "disable_power_off")
	w.available(neverOff).refuses(http.StatusBadRequest, order("active", deploySteps(at(10, "power.power_off"))), "disable_power_off")
	w.active(neverOff).refuses(http.StatusBadRequest, order("service", serviceSteps("deploy.power_off")), "disable_power_off")
	parent := w.manageable()
	w.enrol(neverOff, childOf(parent), ownSupply)
	parent.refuses(http.StatusBadRequest, order("clean", cleanSteps("power.power_off"+onChildren)), "disable_power_off")
}

func TestTheFlagStopsAPlanThatIsUnderWay(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable().run("clean", lifecycle.CleanHold, cleanSteps("power.power_on", "deploy.hold", "power.power_off"), `"disable_ramdisk": true`)
	m.set("/disable_power_off", "true").ask("unhold").fails(lifecycle.CleanFailed, "disable_power_off")
	m.gotNoPowerOff()
}

// Tenant networks are where a machine that stays on is a risk, so no node can
// have the interface that switches them.
func TestANeverOffMachineCannotUseNeutron(t *testing.T) {
	t.Parallel()
	newWorld(t, "").expect(http.StatusBadRequest, "POST", "/v1/nodes", `{"driver": "sim", "network_interface": "neutron", `+neverOff+`}`, "neutron")
}
