package hardware

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	noHyperthreading = `bios.apply_configuration {"settings": [{"name": "Hyperthreading", "value": "Disabled"}]}`
	patchBIOS        = `PATCH Systems/1/Bios/Settings {"@Redfish.SettingsApplyTime":{"ApplyTime":"OnReset"},"Attributes":`
)

func biosSetting(name, value string) string {
	return `bios.apply_configuration {"settings": [{"name": "` + name + `", "value": ` + value + `}]}`
}

func TestRedfishBIOS(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for hardwareType, vendor := range map[string]bmc.Vendor{"redfish": "", "idrac": bmc.Dell} {
		n := r.manageable(hardwareType, bmc.Config{Vendor: vendor, UEFI: true})
		// Values come back as they were read, as strings; one is already so.
		n.clean(`bios.apply_configuration {"settings": [{"name": "BootRetries", "value": "5"}, {"name": "QuietBoot", "value": "False"},
			{"name": "Hyperthreading", "value": "Enabled"}]}`).wrote(patchBIOS + `{"BootRetries":5,"QuietBoot":false}}`)
		equal(t, "the cache", n.cached("bios"), "map[BootRetries:5 Hyperthreading:Enabled QuietBoot:False]")
		// The last tenant's system must not get to run.
		equal(t, "boots", n.machine.Boots(), "[pxe]")
		equal(t, "power", n.get().PowerState, "power off")

		n.clean(biosSetting("BootRetries", "5")).wrote()
		n.ask("clean", steps(lifecycle.CleanWork, "bios.factory_reset"), noRamdisk).await(lifecycle.Manageable)
		n.wrote("POST Systems/1/Bios/Actions/Bios.ResetBios {}")
		equal(t, "the cache", n.cached("bios"), "map[BootRetries:3 Hyperthreading:Enabled QuietBoot:True]")
		equal(t, "boots", len(n.machine.Boots()), 2)
	}
}

func TestRedfishBIOSInADeployAndAService(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{UEFI: true}, neverOff)
	n.deploy(steps(lifecycle.DeployWork, noHyperthreading)).wrote(patchBIOS + `{"Hyperthreading":"Disabled"}}`)
	before := len(n.machine.Boots())
	n.run("service", lifecycle.Active, steps(lifecycle.ServiceWork, biosSetting("BootRetries", "0")), noRamdisk)
	equal(t, "the cache", n.cached("bios"), "map[BootRetries:0 Hyperthreading:Disabled QuietBoot:True]")
	equal(t, "the service's boots", n.machine.Boots()[before:], "[disk]")
	if commands := strings.Join(n.powerCommands(), " "); strings.Contains(commands, "off") {
		t.Errorf("a machine that must stay on got: %s", commands)
	}
}

func TestRedfishBIOSRefusals(t *testing.T) {
	t.Parallel()
	n := newRig(t, "[redfish]\nfirmware_update_resource_validation_timeout = 0.2\n").manageable("redfish", bmc.Config{UEFI: true})
	for step, want := range map[string]string{
		biosSetting("Hyperthreadin", `"Disabled"`):  "Did you mean",
		biosSetting("Hyperthreading", `"Off"`):      "must be one of: Enabled, Disabled",
		biosSetting("BootRetries", "11"):            "from 0 up to 10",
		biosSetting("QuietBoot", `"maybe"`):         "true or false",
		biosSetting("QuietBoot", `[]`):              "a string, a number or a boolean",
		`bios.apply_configuration {"settings": []}`: "must be a list",
	} {
		n.cleanFails(step, want).wrote()
	}
	equal(t, "boots", n.machine.Boots(), "[]")

	n.sim.FailTasks("The setting is locked.")
	n.cleanFails(noHyperthreading, "did not take Hyperthreading", "The setting is locked.")
	n.sim.FailTasks("")
	n.sim.Edit("/redfish/v1/Systems/1/Bios", func(bios map[string]any) { bios["Attributes"].(map[string]any)["Hyperthreading"] = "Enabled" })
	n.cleanFails(noHyperthreading, "timed out", "other values for Hyperthreading")
	equal(t, "the cache", n.cached("bios")["Hyperthreading"], "Enabled")

	n.sim.SetQuirk(bmc.NoBIOS, true)
	n.cleanFails("bios.factory_reset", "offers no BIOS settings")
}

func TestRedfishBIOSJobOutlastsTheServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for hardwareType, vendor := range map[string]bmc.Vendor{"redfish": "", "idrac": bmc.Dell} {
		for _, after := range []bool{false, true} {
			n := r.manageable(hardwareType, bmc.Config{Vendor: vendor, UEFI: true})
			n.sim.HoldTasks()
			n.crashAt(http.MethodPatch, "Bios/Settings", after, func() { n.startClean(noHyperthreading) })
			r.eventually("the machine is in POST", func() bool { return n.machine.IsOn() && n.get().PowerState == "power on" })
			r.restart()
			n.sim.ReleaseTasks()
			n.await(lifecycle.Manageable)
			equal(t, "the cache", n.cached("bios")["Hyperthreading"], "Disabled")
			equal(t, "boots", n.machine.Boots(), "[pxe]")
			n.wroteOnce(http.MethodPatch, "Bios/Settings")
		}
	}
}

func TestRedfishBIOSPassword(t *testing.T) {
	t.Parallel()
	const phrase = "open-sesame"
	n := newRig(t, "").manageable("redfish", bmc.Config{UEFI: true})
	step := biosSetting("AdminPhrase", `"`+phrase+`"`)
	n.clean(step).wrote(patchBIOS + `{"AdminPhrase":"` + phrase + `"}}`)
	n.sim.FailTasks("The value " + phrase + " is too weak.")
	n.cleanFails(step, "did not take AdminPhrase", "too weak")
	if shown := n.history() + n.read("/bios").JSON(); strings.Contains(shown, phrase) {
		t.Errorf("the password is in: %s", shown)
	}
}

func TestRedfishBIOSOfAChild(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	parent := r.manageable("redfish", bmc.Config{UEFI: true})
	child := r.manageable("redfish", bmc.Config{UEFI: true}, `"parent_node": "`+parent.uuid+`"`)
	request := strings.Replace(steps(lifecycle.CleanWork, noHyperthreading), `"step"`, `"execute_on_child_nodes": true, "step"`, 1)
	parent.run("clean", lifecycle.Manageable, request, noRamdisk).wrote()
	child.wrote(patchBIOS + `{"Hyperthreading":"Disabled"}}`)
	equal(t, "the caches", []string{parent.cached("bios")["Hyperthreading"], child.cached("bios")["Hyperthreading"]}, "[Enabled Disabled]")
}
