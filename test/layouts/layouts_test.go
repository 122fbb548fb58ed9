//go:build guest

package layouts

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const gib = 1024 * disk.MiB

func injectMOTD(content string) client.Step {
	inject := step("deploy.inject_files", model.Object(fmt.Sprintf(`{"files": [{"path": "/etc/motd", "content": %q, "mode": 420}]}`, content)))
	inject.Priority = new(70)
	return inject
}

// The disk has 4K sectors, and the image is a compressed file on the server.
func TestPartitionImage(t *testing.T) {
	t.Parallel()
	image := ext4(t, newRoot(t, vendorLoader(t, "boot/efi/")), 64)
	dt.Run(t, "", "zstd", "-q", image)
	spec := lab.UEFIHost()
	spec.DiskSize = 3 * gib
	spec.Devices = []string{"-global", "nvme.logical_block_size=4096", "-global", "nvme.physical_block_size=4096"}
	// This tenant ignores the power button, for which a rebuild would wait ten minutes.
	b := newBench(t, spec, "[conductor]\nsoft_power_off_timeout = 1\nfile_url_allowed_paths = "+filepath.Dir(image)+"\n", func(n *client.NodeSpec) {
		n.InstanceInfo = model.Object(`{"image_type": "partition", "root_gb": 1, "swap_mb": 16, "ephemeral_gb": 1}`).With("image_source", "file://"+image+".zst")
	})
	b.do(client.ProvisionRequest{Target: lifecycle.Provide}, lifecycle.Available)
	expected := []string{`"Tenant" from HD(1,GPT,`, "root on /dev/nvme0n1p5", "swap is on", "fstab finds the EFI partition", "config drive is vfat"}
	b.deploy(client.ProvisionRequest{Target: lifecycle.Deploy}, append(expected, "ephemeral has seen 1 boots")...)

	b.set(true, "instance_info", "preserve_ephemeral")
	cleanEntries := step("deploy.clean_uefi_nvram", `{"match_patterns":null}`)
	cleanEntries.Priority = new(90)
	download, err := b.lab.Images.Add(dt.File(t, []byte(motd+", and a download")))
	dt.Must(t, err)
	injected := injectMOTD(download.URL)
	b.deploy(client.ProvisionRequest{Target: lifecycle.Rebuild, DeploySteps: []client.Step{cleanEntries, injected}},
		append(expected, "ephemeral has seen 2 boots", "and a download")...)

	var history model.Object
	dt.Must(t, b.api.Do(t.Context(), http.MethodGet, client.NodePath(b.Name)+"/history?detail=true", nil, &history))
	if _, report, _ := strings.Cut(string(history), "clean_uefi_nvram reports"); strings.Count(report, "label: ") != 1 || !strings.Contains(report, "label: Tenant") {
		t.Errorf("the step did not remove the tenant's entry alone: %s", history)
	}
}

func TestSoftwareRAIDRoot(t *testing.T) {
	t.Parallel()
	spec := lab.UEFIHost()
	spec.DiskSize = 2 * gib
	spec.Devices = []string{
		"-drive", "if=none,id=second,format=raw,discard=unmap,cache=unsafe,file=" + dt.Blank(t, 2*gib),
		"-device", "nvme,drive=second,serial=second,bootindex=9",
	}
	b := newBench(t, spec, "", func(n *client.NodeSpec) { n.RAIDInterface, n.AutomatedClean = "agent", new(true) })
	b.serve(qcow2(t, wholeDisk(t), "-c", "-o", "compression_type=zstd"))
	dt.Must(t, b.api.Do(t.Context(), http.MethodPut, client.NodePath(b.Name)+"/states/raid", model.Object(`{"logical_disks": [
		{"controller": "software", "raid_level": "1", "size_gb": "MAX", "is_root_volume": true, "volume_name": "system"},
		{"controller": "software", "raid_level": "0", "size_gb": 1, "volume_name": "scratch"}]}`), nil))
	create, remove := step("raid.create_configuration", ""), step("raid.delete_configuration", "")
	node := b.do(client.ProvisionRequest{Target: lifecycle.Clean, CleanSteps: []client.Step{create, remove, create}}, lifecycle.Manageable)
	if !strings.Contains(node.Properties.Text("capabilities"), "raid_level:1") {
		t.Errorf("the node's properties are %s", node.Properties)
	}
	// Cleaning formats both disks whole, and the arrays must still be there afterwards.
	b.do(client.ProvisionRequest{Target: lifecycle.Provide}, lifecycle.Available)
	esp := "array esp holds tenant, with its label and UUID"
	injected := injectMOTD(base64.StdEncoding.EncodeToString([]byte(motd + ", and from a step")))
	b.deploy(client.ProvisionRequest{Target: lifecycle.Deploy, DeploySteps: []client.Step{injected}}, "and from a step",
		`"Tenant (RAID, part`, "root on /dev/md", "array system: raid1 of 2", "array scratch: raid0 of 2", "array esp: raid1 of 2", esp)

	dt.Must(t, b.PowerOff())
	dt.Run(t, "", "fallocate", "--punch-hole", "--length", fmt.Sprint(2*gib), b.Disk.Path)
	console := b.Console.FromNow()
	dt.Must(t, b.PowerOn("disk"))
	b.expectBoot(console, `"Tenant (RAID, part`, "root on /dev/md", "array system: raid1 of 1", esp)
}

// The image is a qcow2 file that does not compress, and brings the GRUB for a BIOS.
func TestImageLargerThanMemory(t *testing.T) {
	t.Parallel()
	const memory = 384
	root, ballast := withGRUB(t), make([]byte, memory*disk.MiB)
	_, _ = rand.NewChaCha8([32]byte{}).Read(ballast)
	dt.Must(t, writeTree(root, map[string][]byte{"ballast": ballast}))
	spec := lab.BIOSHost()
	spec.MemoryMiB, spec.DiskSize = memory, 2*gib
	b := newBench(t, spec, "[agent]\nenable_bios_bootloader_install = true\n", func(n *client.NodeSpec) {
		n.InstanceInfo = `{"image_type": "partition", "root_gb": 1}`
	})
	b.serve(qcow2(t, ext4(t, root, memory+128)))
	b.do(client.ProvisionRequest{Target: lifecycle.Provide}, lifecycle.Available)
	b.deploy(client.ProvisionRequest{Target: lifecycle.Deploy}, "root on /dev/sda2", "config drive is iso9660")

	copied := dt.File(t, nil)
	dt.Run(t, "", "debugfs", "-R", "dump /ballast "+copied, fmt.Sprintf("%s?offset=%d", b.Disk.Path, disk.MiB+disk.MaxConfigDrive))
	if !bytes.Equal(dt.Read(t, copied), ballast) {
		t.Error("the large file differs on the disk")
	}
}
