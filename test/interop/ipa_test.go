//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const collecting = "[api]\nramdisk_heartbeat_timeout = 30\n[inspector]\nextra_kernel_params = " +
	"ipa-inspection-collectors=default,logs,pci-devices,dmi-decode,numa-topology,lldp,usb-devices ipa-collect-lldp=1 ipa-lldp-timeout=10\n"

// TestIngotDrivesTheRealAgent first inspects the machine with Ingot's agent,
// for the two to be compared.
func TestIngotDrivesTheRealAgent(t *testing.T) {
	t.Parallel()
	dir := testDir(t)
	b := newBench(t, dir, richHost(t, dir))
	ctx, api := t.Context(), b.lab.Server.Client
	must(t, b.lab.Server.Close())
	ipa := b.ipaRamdisk(t)
	must(t, b.lab.Server.Start(ctx, collecting))
	b.playSwitch(t)

	spec := b.Spec()
	spec.Properties = spec.Properties.With("root_device", map[string]string{"serial": b.rootSerial()})
	// Unless told, the real agent takes a raw image for the format "gpt", which qemu-img lacks.
	spec.InstanceInfo = spec.InstanceInfo.With("image_disk_format", "raw")
	must(t, b.Enrol(ctx, spec))
	must(t, b.Manage(ctx))
	ours := b.inspect(t, "ingot-agent")
	b.checkConfigured(t, ours)

	// Fast track saves two boots of an agent that is slow to start.
	_, err := api.PatchNode(ctx, b.Name, client.Set(ipa, "driver_info", "deploy_ramdisk"),
		client.Set(true, "driver_info", "fast_track"), client.Set("%default% net.ifnames=0", "driver_info", "kernel_append_params"))
	must(t, err)
	console := b.Console.FromNow()
	compare(t, ours, b.inspect(t, "ironic-python-agent"))
	waiting, cancel := story.Limit(ctx)
	defer cancel()
	must(t, lab.Until(waiting, func() (bool, error) {
		var node struct {
			Info model.Object `json:"driver_internal_info"`
		}
		err := api.Do(ctx, http.MethodGet, client.NodePath(b.Name), nil, &node)
		return node.Info.Has("agent_url"), err
	}))
	must(t, b.Provide(ctx))
	b.checkSparesErased(t)
	must(t, b.Deploy(ctx))
	for _, command := range []string{"execute_clean_step", "execute_deploy_step"} {
		if !strings.Contains(console.Text(), "Asynchronous command "+command+" completed") {
			t.Errorf("the real agent's log does not show %s", command)
		}
	}
}

func (b *bench) rootSerial() string { return "lab-" + strings.ReplaceAll(b.MAC(), ":", "")[6:] }

// facts maps the path of each value in an inspection's data to its JSON.
type facts map[string]string

func (b *bench) inspect(t *testing.T, agent string) facts {
	t.Helper()
	_, err := b.Do(t.Context(), client.ProvisionRequest{Target: lifecycle.Inspect}, lifecycle.Manageable)
	must(t, err)
	var reply json.RawMessage
	must(t, b.lab.Server.Client.Do(t.Context(), http.MethodGet, client.NodePath(b.Name)+"/inventory", nil, &reply))
	must(t, os.WriteFile(filepath.Join(b.dir, agent+".json"), reply, 0o644))
	var data any
	must(t, json.Unmarshal(reply, &data))
	found := facts{}
	found.add("", data)
	return found
}

// identities name the items of lists whose order means nothing.
var identities = map[string][]string{
	".inventory.disks":         {"serial"},
	".plugin_data.pci_devices": {"bus"},
	".plugin_data.usb_devices": {"product"},
}

func (f facts) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			f.add(path+"."+key, member)
		}
	case []any:
		f[path+".length"] = fmt.Sprint(len(value))
		for i, item := range value {
			name := fmt.Sprint(i)
			for _, key := range identities[path] {
				name = fmt.Sprint(item.(map[string]any)[key])
			}
			f.add(path+"["+name+"]", item)
		}
	default:
		text, _ := json.Marshal(value)
		f[path] = string(text)
	}
}

func (b *bench) checkConfigured(t *testing.T, found facts) {
	t.Helper()
	want := map[string]any{
		"inventory.cpu.count": 2, "inventory.cpu.socket_count": 2, "inventory.cpu.architecture": "x86_64",
		"inventory.memory.physical_mb": 1024, "inventory.boot.current_boot_mode": "bios",
		"inventory.system_vendor.manufacturer": "Ingot", "inventory.system_vendor.serial_number": b.Name,
		"inventory.system_vendor.firmware.vendor": "LabBIOS", "inventory.system_vendor.firmware.version": "1.2.3",
		"inventory.system_vendor.firmware.build_date": "01/02/2024",
		"inventory.interfaces[0].mac_address":         b.MAC(),

		"inventory.disks.length": 1 + len(spares), "inventory.disks[" + b.rootSerial() + "].size": lab.DiskSize,
		"inventory.disks[SATA0].model": "LabSSD", "inventory.disks[SATA0].wwn": "0x5000c50000000001", "inventory.disks[SATA0].rotational": false,
		"inventory.disks[SCSI0].vendor": "ACME", "inventory.disks[SCSI0].wwn": "0x5000c50000000002", "inventory.disks[SCSI0].rotational": true,
		"inventory.disks[USB0].tran": "usb", "inventory.disks[USB0].size": spareSize,
		"inventory.disks[FOURK].logical_sectors": 4096, "inventory.disks[FOURK].size": spareSize,

		"plugin_data.numa_topology.ram.length": 2, "plugin_data.numa_topology.cpus.length": 2,
		"plugin_data.usb_devices.length": 2,
		"plugin_data.dmi.bios.Vendor":    "LabBIOS", "plugin_data.dmi.cpu[1].Manufacturer": "LabCPU",
		"plugin_data.dmi.memory.devices[0].Manufacturer": "LabRAM", "plugin_data.dmi.memory.devices[0].Speed": "3200 MT/s",
		"plugin_data.lldp_raw.eth0[3][1]": fmt.Sprintf("%x", "leaf-switch-in-the-lab"),
	}
	for _, path := range slices.Sorted(maps.Keys(want)) {
		if text, _ := json.Marshal(want[path]); found["."+path] != string(text) {
			t.Errorf("%s is %s, not %s", path, found["."+path], text)
		}
	}
}

// mayDiffer lists what the two agents need not agree on.
var mayDiffer = regexp.MustCompile(strings.Join([]string{
	// The kernel names disks and numbers controllers in the order that they answer.
	`^\.(inventory\.disks\[.*\]|plugin_data\.root_disk)\.(name|hctl)$`,
	// These change from boot to boot.
	`^\.inventory\.(cpu\.frequency|memory\.total)$`, `^\.plugin_data\.numa_topology\.ram\[\d\]\.size_kb$`,
	// Each ramdisk has managers, a log and a host name of its own.
	`^\.plugin_data\.(configuration\.managers|logs)`, `^\.inventory\.hostname$`,
	// The real agent leaves out most USB devices; any that it lists are compared.
	`^\.plugin_data\.usb_devices\.length$`,
}, "|"))

// aliases folds the two paths that udev gives a USB or SATA disk, of which the
// real agent takes either.
var aliases = strings.NewReplacer("-usbv3-", "-usb-", `-ata-1.0"`, `-ata-1"`)

func compare(t *testing.T, ours, theirs facts) {
	t.Helper()
	agreed := 0
	for _, path := range slices.Sorted(maps.Keys(theirs)) {
		switch got, reported := ours[path]; {
		case mayDiffer.MatchString(path):
		case aliases.Replace(got) == aliases.Replace(theirs[path]), !reported && theirs[path] == "null":
			agreed++
		default:
			t.Errorf("%s: Ingot's agent says %s, the real one %s", path, got, theirs[path])
		}
	}
	if t.Logf("the agents agree on %d values", agreed); agreed < 300 {
		t.Error("the real agent reported too little for the comparison to mean much")
	}
}
