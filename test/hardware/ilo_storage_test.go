package hardware

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const smartSettings = " Systems/1/SmartStorageConfig0/Settings "

func TestILORAID(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	n := r.vendorNode("ilo5", bmc.Config{UEFI: true, Controllers: withMirror()})
	n.clean("raid.delete_configuration").wrote("PUT" + smartSettings +
		`{"DataGuard":"Permissive","LogicalDrives":[{"Actions":[{"Action":"LogicalDriveDelete"}],"VolumeUniqueIdentifier":"` + (bmc.Volume{Controller: "RAID.1", ID: "old1"}).WWN() + `"}]}`)
	equal(t, "volumes", n.volumeList(), "[]")
	n.clean("raid.delete_configuration").wrote()

	n.setTargetRAID(`{"size_gb": 100, "raid_level": "1", "is_root_volume": true, "volume_name": "os", "controller": "Slot 1", "physical_disks": ["1I:1:4", "1I:1:5"]}`,
		`{"size_gb": "MAX", "raid_level": "5", "disk_type": "hdd"}`)
	n.sim.HoldTasks()
	n.crashAt(http.MethodPut, "/Settings", true, func() { n.startClean(`raid.create_configuration {"create_nonroot_volumes": false}`) })
	n.awaitWait("the firmware to apply")
	r.restart()
	n.sim.ReleaseTasks()
	n.await(lifecycle.Manageable)
	n.wrote("PUT" + smartSettings + `{"DataGuard":"Disabled","LogicalDrives":[{"CapacityGiB":100,"DataDrives":["1I:1:4","1I:1:5"],"LogicalDriveName":"os","Raid":"Raid1"}]}`)

	// The controller deletes what a second request leaves out.
	n.clean(`raid.create_configuration {"create_root_volume": false}`)
	contains(t, n.sim.Sent(http.MethodPut, "/Settings")[0].Body, `{"CapacityGiB":-1,"DataDrives":{"DataDriveCount":3,"DataDriveMediaType":"HDD"},"Raid":"Raid5"}`)
	equal(t, "volumes", n.volumeList(), "[RAID1 100 [d3 d4] RAID5 2000 [d0 d1 d2]]")
	got := n.read("")
	contains(t, got.Object("raid_config").JSON(), `"size_gb":100`, `"size_gb":2000`, `"1I:1:3"`)
	contains(t, got.Object("properties").JSON(), `"local_gb":100`, "0x"+strings.ToLower(n.sim.Volumes()[0].WWN()))

	n.cleanFails("raid.create_configuration", "of 2 volumes", "cannot be made of these 0 drives")
	n.sim.FailTasks("The controller is locked.")
	n.cleanFails("raid.delete_configuration", "still has logical drives", "is locked")
	n.sim.FailTasks("")

	n.deploy(steps(lifecycle.DeployWork, `raid.apply_configuration {"raid_config": {"logical_disks": [{"size_gb": 10, "raid_level": "1+0"}]}}`))
	equal(t, "volumes", n.volumeList(), "[RAID10 10 [d0 d1 d2 d3]]")
}

func (n *node) erased() (patterns []string) {
	for _, c := range n.sim.Controllers() {
		for _, drive := range c.Drives {
			patterns = append(patterns, strings.TrimPrefix(drive.Erased, "SanitizeRestricted"))
		}
	}
	return patterns
}

func TestILOEraseDevices(t *testing.T) {
	t.Parallel()
	request := func(pattern, drives string) string {
		return fmt.Sprintf(`PATCH%s{"Actions":[{"Action":"PhysicalDriveErase","ErasePattern":%q,"PhysicalDriveList":[%s]}],"DataGuard":"Disabled"}`, smartSettings, pattern, drives)
	}
	const disks, ssds = `"1I:1:1","1I:1:2","1I:1:3","1I:1:4"`, `"1I:1:5","1I:1:6"`
	r := newRig(t, quickVendors)
	n := r.vendorNode("ilo5", bmc.Config{UEFI: true})
	n.crashAt(http.MethodPatch, "Config0/Settings", true, func() { n.startClean("management.erase_devices") }).await(lifecycle.Manageable)
	n.wrote(request("SanitizeRestrictedOverwrite", disks), request("SanitizeRestrictedBlockErase", ssds))
	equal(t, "erased", n.erased(), "[Overwrite Overwrite Overwrite Overwrite BlockErase BlockErase]")
	equal(t, "boots", n.machine.Boots(), "[pxe pxe]")
	contains(t, n.history(), "SN-RAID.1-d5")

	n.clean(`management.erase_devices {"erase_pattern": {"hdd": "zero", "ssd": "crypto"}}`)
	n.wrote(request("OnePass", disks), request("SanitizeRestrictedCryptoScramble", ssds))
	equal(t, "erased", n.erased(), "[OnePass OnePass OnePass OnePass CryptoScramble CryptoScramble]")

	// The drives still show the last erase as complete.
	n.sim.FailTasks("Sanitize is frozen.")
	n.cleanFails("management.erase_devices", "Sanitize is frozen.")
	n.sim.FailTasks("")
	n.sim.Edit("/redfish/v1/Systems/1/SmartStorage/ArrayControllers/0/DiskDrives/2", func(drive map[string]any) {
		drive["DiskDriveStatusReasons"] = []string{"EraseFailed"}
	})
	n.cleanFails("management.erase_devices", "not erased: 1I:1:3")
}

func TestILOEraseIsNeverExcused(t *testing.T) {
	t.Parallel()
	r := newRig(t, quickVendors)
	one := []bmc.Drive{{ID: "d0", Bytes: 1 << 40}}
	for reason, config := range map[string]bmc.Config{
		"delete_configuration first":   {Controllers: withMirror()},
		"on no Smart Array controller": {Controllers: []bmc.Controller{{ID: "RAID.1", Drives: one}, {ID: "NVMe", NoRAID: true, Drives: one}}},
		"cannot erase its drives":      {Controllers: []bmc.Controller{{ID: "RAID.1", Model: "HPE Smart Array S100i SR Gen10", Drives: one}}},
		"no Smart Array controller sh": {Controllers: []bmc.Controller{{ID: "RAID.1"}}},
		"does not offer Smart Array":   {Model: "ProLiant DL360p Gen8", Quirks: []bmc.Quirk{bmc.NoStorage}},
	} {
		r.vendorNode("ilo5", config).cleanFails("management.erase_devices", reason).wrote()
	}
	old := r.vendorNode("ilo5", bmc.Config{Model: "ProLiant DL360p Gen8"})
	old.sim.Edit("/redfish/v1/Systems/1", func(system map[string]any) { delete(system, "Oem") })
	old.cleanFails("management.one_button_secure_erase", "does not offer one-button secure erase").wrote()
}

func TestILOOneButtonErase(t *testing.T) {
	t.Parallel()
	r := newRig(t, quickVendors)
	for failure, end := range map[string]lifecycle.State{"": lifecycle.Manageable, "A drive failed.": lifecycle.CleanFailed} {
		n := r.vendorNode("ilo5", bmc.Config{UEFI: true, Controllers: withMirror()})
		n.sim.FailTasks(failure)
		n.crashAt(http.MethodPost, "SecureSystemErase", true, func() { n.startClean("management.one_button_secure_erase") }).awaitWait("an operator")
		got := n.read("")
		equal(t, "state", got.Text("provision_state")+" "+got.Text("maintenance"), "clean wait true")
		contains(t, got.Text("maintenance_reason"), "secure erase")
		r.do(http.MethodDelete, n.path()+"/maintenance", nil, nil)
		if last := n.await(end).LastError; failure != "" {
			contains(t, last, "CompletedWithErrors")
		} else {
			equal(t, "erased", n.erased()[0], "SecureSystemErase")
		}
		n.wrote(`POST Systems/1/Actions/Oem/Hpe/HpeComputerSystemExt.SecureSystemErase {"SystemROMAndiLOErase":true,"UserDataErase":true}`)
	}
}
