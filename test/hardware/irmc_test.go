package hardware

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const elcm = "/rest/v1/Oem/eLCM/ProfileManagement/"

// profileRead returns the requests that make a new BIOS profile in a session.
func profileRead(session int) []string {
	return []string{
		"DELETE " + elcm + "BiosConfig", "POST " + elcm + "get?PARAM_PATH=Server%2FSystemConfig%2FBiosConfig", fmt.Sprintf("DELETE /sessionInformation/%d/remove", session),
	}
}

// profilesSet returns the profiles that were sent since it last looked.
func (n *node) profilesSet() (bodies []string) {
	for _, request := range n.sim.Sent(http.MethodPost, "/set") {
		bodies = append(bodies, request.Body)
	}
	n.sim.ClearRequests()
	return bodies
}

func TestIRMCHasTheRedfishSteps(t *testing.T) {
	t.Parallel()
	folder, conf := allowedFolder(t)
	n := newRig(t, conf).vendorNode("irmc", bmc.Config{UEFI: true})
	const keys = "POST Systems/1/SecureBoot/Actions/SecureBoot.ResetKeys "
	n.clean("management.clear_secure_boot_keys", "management.reset_secure_boot_keys_to_default")
	n.wrote(keys+`{"ResetKeysType":"DeleteAllKeys"}`, keys+`{"ResetKeysType":"ResetAllKeysToDefault"}`)
	equal(t, "keys", n.sim.SecureBoot().Keys, "default")

	n.clean(`management.set_bmc_clock {"target_datetime": "2031-02-03T04:05:06Z"}`)
	contains(t, n.sim.Sent(http.MethodPatch, "/Managers/1")[0].Body, "2031-02-03T04:05:06")
	now, _ := n.sim.Clock()
	equal(t, "clock", now.UTC().Format(time.DateOnly), "2031-02-03")

	image := filepath.Join(folder, "bios-3.0.bin")
	must(t, os.WriteFile(image, []byte("image"), 0o600))
	n.clean(fmt.Sprintf(`management.update_firmware {"firmware_images": [{"url": "file://%s", "checksum": "%x"}]}`, image, sha256.Sum256([]byte("image"))))
	equal(t, "updates", len(n.sim.Sent(http.MethodPost, "SimpleUpdate")), 1)
	equal(t, "version", n.sim.Firmware()["bios"], "3.0")
}

func TestIRMCBIOS(t *testing.T) {
	t.Parallel()
	const apply = `bios.apply_configuration {"settings": [{"name": "hyper_threading_enabled", "value": "False"}, {"name": "sata_mode", "value": "RAID"}]}`
	r := newRig(t, "")
	n := r.vendorNode("irmc", bmc.Config{UEFI: true})
	n.sim.HoldTasks()
	n.crashAt(http.MethodPost, "/set", true, func() { n.startClean(apply) }).awaitWait("the iRMC to apply")
	r.restart()
	n.sim.ReleaseTasks()
	n.await(lifecycle.Manageable)
	n.wrote(append([]string{
		"POST " + elcm + `set {"Server":{"@Version":"1.01","SystemConfig":{"BiosConfig":{"@Processing":"execute","@Version":"1.01",` +
			`"CpuConfig":{"HyperThreadingEnabled":false},"SataConfig":{"SataMode":"RAID"}}}}}`, "DELETE /sessionInformation/1/remove",
	}, profileRead(2)...)...)
	equal(t, "stored", n.cached("bios"), "map[cpu_active_processor_cores:0 cpu_vt_enabled:True hyper_threading_enabled:False quiet_boot_enabled:False sata_mode:RAID]")

	n.cleanFails(`bios.apply_configuration {"settings": [{"name": "memory_mode", "value": "Mirror"}]}`, "do not have the values", "memory_mode")
	n.cleanFails(`bios.apply_configuration {"settings": [{"name": "cpu_vt_enabled", "value": "perhaps"}]}`, "terminated with error", "wrong type")
	n.sim.Hide("/sessionInformation")
	n.cleanFails(apply, "no eLCM")
	r.vendorNode("irmc", bmc.Config{UEFI: true}, neverOff).cleanFails(apply, "disable_power_off").wrote()
}

func TestIRMCRestoresTheBIOSAfterATenant(t *testing.T) {
	t.Parallel()
	n := newRig(t, "[irmc]\nclean_priority_restore_irmc_bios_config=5\n").vendorNode("irmc", bmc.Config{UEFI: true})
	n.deploy().wrote(profileRead(1)...)
	contains(t, n.history(), "none were restored")
	n.sim.SetELCMSetting("CpuConfig", "VtEnabled", false)
	n.run("rebuild", lifecycle.Active).wrote()
	n.run("deleted", lifecycle.Available)
	sent := n.profilesSet()
	equal(t, "profiles sent", len(sent), 1)
	contains(t, sent[0], `"@Processing":"execute"`, `"VtEnabled":true`)
	equal(t, "in force", n.sim.ELCMSetting("CpuConfig", "VtEnabled"), true)
	equal(t, "a copy is left", n.read("").Object("driver_info").Has("irmc_bios_config"), false)

	// At the default priority nothing is saved, so the step has nothing to do.
	plain := newRig(t, "").vendorNode("irmc", bmc.Config{UEFI: true})
	plain.clean("management.restore_irmc_bios_config").deploy().wrote()
}

func TestIRMCRAID(t *testing.T) {
	t.Parallel()
	r := newRig(t, quickVendors)
	n := r.vendorNode("irmc", bmc.Config{UEFI: true, Controllers: withMirror()})
	n.setTargetRAID(`{"size_gb": 5000, "raid_level": "1"}`).cleanFails("raid.create_configuration", "at most 1000 GB")
	equal(t, "profiles sent", n.profilesSet(), "[]")

	n.setTargetRAID(`{"size_gb": 100, "raid_level": "1", "is_root_volume": true, "controller": "RAIDAdapter0", "physical_disks": ["3", "4"]}`, `{"size_gb": "MAX", "raid_level": "5"}`)
	n.crashAt(http.MethodPost, "/set", true, func() { n.startClean(`raid.create_configuration {"create_root_volume": false}`) }).await(lifecycle.Manageable)
	equal(t, "reports read", len(n.sim.Sent(http.MethodGet, "/report.xml")), 3)
	sent := n.profilesSet()
	equal(t, "profiles sent", len(sent), 2)
	contains(t, sent[0], `"@Processing":"execute"`, `"@Action":"Delete"`)
	contains(t, sent[1], `"PhysicalDiskRef":[{"@Number":"3"},{"@Number":"4"}]`,
		`{"@Action":"Create","@Number":0,"ArrayRefs":{"ArrayRef":[{"@Number":0}]},"InitMode":"fast","RaidLevel":"1","Size":{"#text":100,"@Unit":"GB"}}`,
		`{"@Action":"Create","@Number":1,"InitMode":"fast","RaidLevel":"5"}`)
	equal(t, "volumes", n.volumeList(), "[RAID1 100 [d3 d4] RAID5 2000 [d0 d1 d2]]")
	contains(t, n.read("").JSON(), `"local_gb":100`, `"size_gb":2000`)

	n.sim.FailTasks("The adapter is busy.")
	n.cleanFails("raid.delete_configuration", "The adapter is busy.")
	n.sim.FailTasks("")
	n.clean("raid.delete_configuration")
	contains(t, n.profilesSet()[0], `"@Action":"Delete","@Number":1`)
	equal(t, "volumes", n.volumeList(), "[]")
	contains(t, n.read("").Object("raid_config").JSON(), `"logical_disks":[]`)
}
