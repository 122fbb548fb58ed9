package hardware

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	rootMirror = `{"raid_level": "1", "size_gb": 100, "is_root_volume": true, "disk_type": "ssd", "volume_name": "os"}`
	dataVolume = `{"raid_level": "5", "size_gb": "MAX", "controller": "RAID.1", "physical_disks": ["d0", "d1", "d2"]}`
)

// postVolume is the request for a volume; more holds the members that sort between the others.
func postVolume(controller, when, capacity, more string, drives ...string) string {
	for i, id := range drives {
		drives[i] = fmt.Sprintf(`{"@odata.id":"Systems/1/Storage/%s/Drives/%s"}`, controller, id)
	}
	if capacity != "" {
		capacity = `"CapacityBytes":` + capacity + ","
	}
	return fmt.Sprintf(`POST Systems/1/Storage/%s/Volumes {"@Redfish.OperationApplyTime":%q,%s"Links":{"Drives":[%s]},%s}`,
		controller, when, capacity, strings.Join(drives, ","), more)
}

// shownVolumes describes the node's raid_config.
func (n *node) shownVolumes() (volumes []string) {
	n.r.t.Helper()
	var config struct {
		Disks []model.Object `json:"logical_disks"`
	}
	must(n.r.t, n.read("").Object("raid_config").Decode(&config))
	for _, d := range config.Disks {
		volumes = append(volumes, strings.TrimSpace(fmt.Sprintln(d.Text("controller"), d.Text("raid_level"), d.Text("size_gb"), d.Text("is_root_volume"))))
	}
	return volumes
}

func controllerOf(id string, apply bmc.Apply, volumes ...bmc.Volume) bmc.Controller {
	c := bmc.Controller{ID: id, Apply: apply, Volumes: volumes}
	for i := range 4 {
		c.Drives = append(c.Drives, bmc.Drive{ID: fmt.Sprint("d", i), Bytes: 500 << 30, Protocol: "SAS"})
	}
	return c
}

func mirrorOn(drives ...string) bmc.Volume {
	return bmc.Volume{RAIDType: "RAID1", Bytes: 500 << 30, Drives: drives}
}

func TestRedfishRAID(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{}).setTargetRAID(dataVolume, rootMirror)
	root := postVolume("RAID.1", "Immediate", "107374182400", `"Name":"os","RAIDType":"RAID1"`, "d4", "d5")
	data := postVolume("RAID.1", "Immediate", "", `"RAIDType":"RAID5"`, "d0", "d1", "d2")
	n.clean("raid.create_configuration").wrote(root, data)
	equal(t, "raid_config", n.shownVolumes(), "[RAID.1 1 100 true RAID.1 5 2000]")
	equal(t, "properties", n.get().Properties.Without("vendor"), `{"capabilities":"raid_level:1","local_gb":100}`)
	equal(t, "boots", len(n.machine.Boots()), 1)

	n.cleanFails("raid.create_configuration", "no free drives fit").wrote()
	deletions := func() (requests []string) {
		for _, v := range n.sim.Volumes() {
			requests = append([]string{"DELETE Systems/1/Storage/RAID.1/Volumes/" + v.ID}, requests...)
		}
		return requests
	}
	want := append(deletions(), data)
	n.clean(`raid.create_configuration {"delete_existing": true, "create_root_volume": false}`).wrote(want...)
	n.clean(`raid.create_configuration {"create_nonroot_volumes": "False"}`).wrote(root)
	equal(t, "raid_config", n.shownVolumes(), "[RAID.1 5 2000 RAID.1 1 100 true]")

	n.setTargetRAID(`{"raid_level": "6", "size_gb": 9000}`).cleanFails(`raid.create_configuration {"delete_existing": true}`, "no free drives fit").wrote()
	want = deletions()
	n.clean("raid.delete_configuration").wrote(want...)
	equal(t, "volumes", []any{n.shownVolumes(), n.sim.Volumes(), n.get().Properties.Text("capabilities")}, "[[] [] ]")

	n.deploy(steps(lifecycle.DeployWork, `raid.apply_configuration {"raid_config": {"logical_disks": [`+rootMirror+`]}}`)).wrote(root)
	contains(t, n.read("").Text("target_raid_config"), `"volume_name":"os"`)
	want = deletions()
	n.run("service", lifecycle.Active, steps(lifecycle.ServiceWork, "raid.delete_configuration")).wrote(want...)
}

func TestRedfishRAIDQueuesJobsAcrossReboots(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{Quirks: []bmc.Quirk{bmc.OneRAIDJob}, Controllers: []bmc.Controller{
		controllerOf("A", bmc.AtReset, mirrorOn("d0", "d1")), controllerOf("B", bmc.AtReset, mirrorOn("d0", "d1"), mirrorOn("d2", "d3")),
	}})
	n.clean("raid.delete_configuration")
	// One boot is the ramdisk's, and the controllers share the first of the others.
	equal(t, "volumes and boots", []any{n.sim.Volumes(), n.machine.Boots()}, "[[] [pxe pxe pxe]]")
	n.sim.ClearRequests()

	shared := `{"raid_level": "1", "size_gb": %s, "controller": "A", "physical_disks": ["d0", "d1"], "share_physical_disks": true}`
	n.setTargetRAID(fmt.Sprintf(shared, `"MAX"`), fmt.Sprintf(shared, "100"), `{"raid_level": "1+0", "size_gb": "MAX"}`)
	n.clean("raid.create_configuration").wrote(
		postVolume("A", "OnReset", "107374182400", `"RAIDType":"RAID1"`, "d0", "d1"),
		postVolume("B", "OnReset", "", `"RAIDType":"RAID10"`, "d0", "d1", "d2", "d3"),
		postVolume("A", "OnReset", "", `"RAIDType":"RAID1"`, "d0", "d1"),
	)
	equal(t, "raid_config", n.shownVolumes(), "[A 1 100 A 1 400 B 1+0 1000]")

	n.sim.SetQuirk(bmc.TaskEndsWithErrors, true)
	n.cleanFails("raid.delete_configuration", "state Completed with the status Critical", "completed with errors")
	equal(t, "the leftovers", n.shownVolumes(), "[A 1 100 A 1 400 B 1+0 1000]")
}

func TestRedfishRAIDRefusals(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{})
	n.cleanFails("raid.create_configuration", "no target_raid_config")
	n.setTargetRAID(rootMirror).cleanFails(`raid.create_configuration {"create_root_volume": false}`, "leave no volume")
	n.sim.SetQuirk(bmc.NoVolumes, true)
	n.cleanFails("raid.create_configuration", "no RAID controller").clean("raid.delete_configuration").wrote()
	contains(t, n.history(), "no RAID volume to delete")
}

func TestRedfishRAIDJobOutlastsTheServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, c := range []struct {
		apply bmc.Apply
		after bool
	}{{bmc.AtOnce, false}, {bmc.AtOnce, true}, {bmc.AtReset, true}} {
		n := r.manageable("redfish", bmc.Config{Controllers: []bmc.Controller{controllerOf("A", c.apply)}})
		n.setTargetRAID(`{"raid_level": "1", "size_gb": 10}`).sim.HoldTasks()
		n.crashAt(http.MethodPost, "Volumes", c.after, func() { n.startClean("raid.create_configuration") }).awaitWait("a RAID job")
		r.restart()
		n.sim.ReleaseTasks()
		n.await(lifecycle.Manageable)
		n.wroteOnce(http.MethodPost, "Volumes")
		equal(t, "raid_config", n.shownVolumes(), "[A 1 10]")
	}
	n := r.manageable("redfish", bmc.Config{Quirks: []bmc.Quirk{bmc.TaskVanishes}}).setTargetRAID(rootMirror)
	n.loseReply(http.MethodPost, "Volumes")
	n.clean("raid.create_configuration").wroteOnce(http.MethodPost, "Volumes")
}
