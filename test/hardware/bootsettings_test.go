package hardware

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// overrides lists the boot overrides that the BMC was sent, each once in a row.
func (n *node) overrides() (sent []string) {
	for _, request := range n.sim.Writes() {
		boot := model.Object(request.Body).Object("Boot")
		if target := boot.Text("BootSourceOverrideTarget"); target != "" {
			sent = append(sent, target+"/"+boot.Text("BootSourceOverrideEnabled"))
		}
	}
	return slices.Compact(sent)
}

func TestForcePersistentBootDevice(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for value, want := range map[string]string{
		`"Default"`: "[Pxe/Once Hdd/Continuous]", `false`: "[Pxe/Once Hdd/Continuous]",
		`"Always"`: "[Pxe/Continuous Hdd/Continuous]", `"True"`: "[Pxe/Continuous Hdd/Continuous]",
		`"Never"`: "[Pxe/Once Hdd/Once]",
	} {
		n := r.manageable("redfish", bmc.Config{UEFI: true}, uncleaned).set("/driver_info/force_persistent_boot_device", value)
		equal(t, value, n.deploy().overrides(), want)
	}

	n := r.manageable("redfish", bmc.Config{UEFI: true}, uncleaned, byMedia, `"deploy_interface": "ramdisk"`).run("provide", lifecycle.Available)
	n.set("/instance_info", `{"boot_iso": "http://images.invalid/installer.iso"}`).set("/driver_info/force_persistent_boot_device", `"Sometimes"`)
	contains(t, n.refusal("active"), "must be Always, Never or Default")
	n.machine.byHand.Store(true)
	n.set("/driver_info/force_persistent_boot_device", `"Never"`).run("active", lifecycle.Active)
	r.do(http.MethodPut, n.path()+"/states/power", map[string]string{"target": "rebooting"}, nil)
	r.eventually("the machine has restarted", func() bool { return len(n.machine.Boots()) == 2 })
	equal(t, "the overrides of an installer's two boots", fmt.Sprintf("%q", n.machine.Boots()), `["cdrom" ""]`)
}

func TestAnISOHasItsOwnKernelParameters(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[redfish]\nkernel_append_params = for-the-iso\n[pxe]\nkernel_append_params = for-the-network\n")
	_, image := r.download(r.manageable("redfish", bmc.Config{UEFI: true}, byMedia, uncleaned).startDeploy().disc())
	equal(t, "the parameters", []bool{bytes.Contains(image, []byte("for-the-iso")), bytes.Contains(image, []byte("for-the-network"))}, "[true false]")
}

func TestIPMIsVendorMethodsAndStep(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[api]\ndisallow_clean_steps =\n[ipmi]\nmin_command_interval = 0.001\n")
	n, machine := r.simulate(bmc.Config{}), bmc.NewFakeMachine()
	sim, err := bmc.StartIPMI(bmc.Config{Addr: "127.0.0.1:0", Username: "admin", Password: bmcPassword, Machine: machine})
	must(t, err)
	t.Cleanup(func() { _ = sim.Close() })
	n.sim = sim
	n.enrol("ipmi").run("manage", lifecycle.Manageable)
	r.do(http.MethodPost, n.path()+"/vendor_passthru?method=send_raw", map[string]string{"raw_bytes": "0x00 0x02 0x01"}, nil)
	r.eventually("the machine is on", machine.IsOn)
	n.run("clean", lifecycle.Manageable, steps(lifecycle.CleanWork, `vendor.send_raw {"raw_bytes": "0 2 0"}`), noRamdisk)
	equal(t, "on", machine.IsOn(), false)
}

// refusal sends a verb that must be refused.
func (n *node) refusal(verb string) string {
	return fmt.Sprint(n.r.try(n.r.t.Context(), http.MethodPut, n.path()+"/states/provision", map[string]string{"target": verb}, nil))
}
