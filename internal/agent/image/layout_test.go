package image

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const rootUUID = "11111111-2222-3333-4444-555555555555"

func partitionArgs(t *testing.T, layout proto.Layout) proto.WriteImageArgs {
	root := dt.Blank(t, 2*disk.MiB)
	dt.Run(t, "", "mkfs.ext4", "-qF", "-U", rootUUID, "-L", "root", root)
	args := argsFor(t, toQcow2(t, dt.Read(t, root)))
	args.Image.Type, args.Image.Layout = proto.PartitionImage, &layout
	return args
}

func openDisk(t *testing.T, path string) *disk.Device {
	dev, err := disk.Guard{Named: []string{path}}.Open(path)
	dt.Must(t, err)
	t.Cleanup(func() { dev.Close() })
	return dev
}

// probe returns each partition's size in MiB with what blkid says of it.
func probe(t *testing.T, path string, tags ...string) string {
	table, err := openDisk(t, path).Table()
	dt.Must(t, err)
	var found []string
	for _, e := range table.Entries {
		out := dt.Run(t, "", "sh", append([]string{"-c", `PATH=$PATH:/usr/sbin; blkid "$@" || true`, "sh", "-p", "-o", "value", "-O", fmt.Sprint(e.Start), "-S", fmt.Sprint(e.Size), path}, tags...)...)
		found = append(found, strings.Join(append([]string{fmt.Sprint(e.Size / disk.MiB)}, strings.Fields(out)...), " "))
	}
	return strings.Join(found, "; ")
}

func TestPartitionImage(t *testing.T) {
	t.Parallel()
	for want, layout := range map[string]proto.Layout{
		"550 efi-part vfat; 8 ephemeral0 ext4; 4 swap1 swap; 64 config-2 vfat; 16 root ext4": {BootMode: "uefi", SwapMB: 4, EphemeralMB: 8},
		"1; 40 ephemeral0 vfat; 64 config-2 vfat; 16 root ext4":                              {BootMode: "bios", DiskLabel: "gpt", EphemeralMB: 40, EphemeralFormat: "vfat"},
		"64 config-2 vfat; 16 root ext4":                                                     {BootMode: "bios"},
	} {
		layout.RootMB = 16
		path, args := dt.Blank(t, 1<<30), partitionArgs(t, layout)
		args.Image.ConfigDrive = pack(fatDrive(t))
		result, err := deployTo(t, writer(), path, args)
		dt.Must(t, err)
		if got := probe(t, path, "-s", "LABEL", "-s", "TYPE"); got != want {
			t.Errorf("the partitions are %q, not %q", got, want)
		}
		uuids := probe(t, path, "-s", "UUID")
		if result.UUIDs.Root != rootUUID || layout.BootMode == "uefi" && !strings.HasPrefix(uuids, "550 "+result.UUIDs.ESP+";") {
			t.Errorf("reported %+v of %s", result.UUIDs, uuids)
		}
	}
}

func TestPreserveEphemeral(t *testing.T) {
	t.Parallel()
	layout := proto.Layout{RootMB: 4, EphemeralMB: 8, BootMode: "bios"}
	path, err := deploy(t, writer(), partitionArgs(t, layout))
	dt.Must(t, err)
	ephemeral := func() []byte { return dt.Read(t, path)[disk.MiB : 9*disk.MiB] }
	dt.Poke(t, path, 2*disk.MiB, []byte("the tenant's scratch data"))
	kept := ephemeral()

	layout.PreserveEphemeral = true
	failing := partitionArgs(t, layout)
	failing.Image.Checksum = strings.Repeat("0", 64)
	_, err = deployTo(t, writer(), path, failing)
	if dt.WantError(t, err, "checksum mismatch"); probe(t, path, "-s", "LABEL") != "8 ephemeral0; 4" {
		t.Errorf("after a failure the disk has %s", probe(t, path, "-s", "LABEL"))
	}
	layout.SwapMB = 2
	_, err = deployTo(t, writer(), path, partitionArgs(t, layout))
	if dt.Must(t, err); !bytes.Equal(ephemeral(), kept) || probe(t, path, "-s", "LABEL") != "8 ephemeral0; 2 swap1; 4 root" {
		t.Errorf("the ephemeral partition has changed, or the disk has %s", probe(t, path, "-s", "LABEL"))
	}
}

func TestLayoutsThatCannotBeLeaveTheDiskAlone(t *testing.T) {
	t.Parallel()
	for want, layout := range map[string]proto.Layout{
		"needs root_mb":                  {},
		"the root partition has 1048576": {RootMB: 1},
		"need 31 MiB":                    {RootMB: 30},
		"ephemeral_format":               {RootMB: 4, EphemeralMB: 4, EphemeralFormat: "../ext4"},
		"has no partition of 4 MiB":      {RootMB: 4, EphemeralMB: 4, PreserveEphemeral: true},
	} {
		path, err := deploy(t, writer(), partitionArgs(t, layout))
		if dt.WantError(t, err, want); !untouched(dt.Read(t, path)) {
			t.Errorf("the disk was changed after: %v", err)
		}
	}
	args := argsFor(t, content())
	args.Image.Type, args.Image.Layout = proto.PartitionImage, &proto.Layout{RootMB: 14}
	_, err := deploy(t, writer(), args)
	dt.WantError(t, err, "set image_type to whole-disk")
}

func isoDrive(t testing.TB, files map[string]string) []byte {
	tree, iso := t.TempDir(), dt.File(t, nil)
	dt.Must(t, os.MkdirAll(filepath.Join(tree, "openstack/latest"), 0o700))
	for name, content := range files {
		dt.Must(t, os.WriteFile(filepath.Join(tree, "openstack/latest", name), []byte(content), 0o600))
	}
	dt.Run(t, "", "xorriso", "-as", "mkisofs", "-J", "-r", "-no-pad", "-V", "config-2", "-o", iso, tree)
	return dt.Read(t, iso)
}

func TestAConfigDriveBecomesFATOn4KSectors(t *testing.T) {
	t.Parallel()
	files := map[string]string{"meta_data.json": "{}", "network_data.json": `{"links": []}`, "user_data": strings.Repeat("#cloud-config\n", 999), "empty": ""}
	fat := dt.File(t, fatDrive(t))
	dt.Run(t, "", "mmd", "-i", fat, "::openstack", "::openstack/latest")
	for name, content := range files {
		dt.Run(t, "", "mcopy", "-i", fat, dt.File(t, []byte(content)), "::openstack/latest/"+name)
	}
	for size, source := range map[int64][]byte{disk.MaxConfigDrive: isoDrive(t, files), disk.MiB: dt.Read(t, fat), 16 * disk.MiB: dt.Read(t, fat)} {
		path := dt.Blank(t, size)
		dev := openDisk(t, path)
		dev.SectorSize = 4096
		drive, err := writer().loadConfigDrive(t.Context(), proto.WriteImageArgs{ConfigDrive: pack(source)}, dev.SectorSize)
		dt.Must(t, err)
		dt.Must(t, drive.write(t.Context(), dev, disk.Extent{Size: size}))
		if out := dt.Run(t, "", "blkid", "-p", path); !strings.Contains(out, ` LABEL="config-2"`) || !strings.Contains(out, `BLOCK_SIZE="4096" TYPE="vfat"`) {
			t.Errorf("blkid says %s", out)
		}
		dt.Run(t, "", "fsck.vfat", "-n", path)
		for name, content := range files {
			if got := dt.Run(t, "", "mtype", "-i", path, "::openstack/latest/"+name); got != content {
				t.Errorf("%s holds %.40q", name, got)
			}
		}
		drive.files["large"] = make([]byte, size)
		dt.WantError(t, drive.write(t.Context(), dev, disk.Extent{Size: size}), "do not fit")
	}
}
