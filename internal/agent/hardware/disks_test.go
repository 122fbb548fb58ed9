package hardware

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const (
	adapter = "sys/devices/pci0000:00/0000:00:03.0/"
	// longWWN is a page with a port's name, and then the volume's.
	longWWN = "\x00\x83\x00\x20" + "\x01\x13\x00\x08portname" + "\x01\x03\x00\x10\x66\x66\x66\x66\x66\x66\x66\x66\x01\x01\x01\x01\x01\x01\x01\x01"
)

type diskFiles map[string]string

// listDisks lays out sysfs with the disks in those folders, and reads it.
func listDisks(t *testing.T, m Machine, folders map[string]diskFiles) []Disk {
	dt.Must(t, os.MkdirAll(m.path("sys/block"), 0o755))
	for dir, attributes := range folders {
		for name, value := range attributes {
			dt.Must(t, os.MkdirAll(filepath.Dir(m.path(dir, name)), 0o755))
			dt.Must(t, os.WriteFile(m.path(dir, name), []byte(value), 0o644))
		}
		dt.Must(t, os.Symlink(m.path(dir), m.path("sys/block", filepath.Base(dir))))
	}
	disks, err := m.Disks()
	dt.Must(t, err)
	return disks
}

func TestDisks(t *testing.T) {
	m := Machine{Root: t.TempDir()}
	disks := listDisks(t, m, map[string]diskFiles{
		adapter + "host0/target0:2:0/0:2:0:0/block/sda": {
			"size": "2048", "device/vpd_pg80": "\x00\x80\x00\x04  S1", "device/vpd_pg83": longWWN, "device/vpd_pgb1": "\x00\xb1\x00\x02\x1c\x20",
			"queue/rotational": "1", "queue/logical_block_size": "512", "queue/physical_block_size": "4096",
		},
		adapter + "usb1/1-2/1-2:1.0/host1/1:0:0:0/block/sdb": {"size": "8", "ro": "1", "device/model": "Virtual  Floppy", "../../../../../serial": "U1"},
		adapter + "host2/2:0:0:0/block/sdc":                  {"size": "0", "device/model": "Virtual disk", "queue/rotational": "1"},
		adapter + "host3/3:0:0:0/block/sr0":                  {"size": "8", "device/model": "DVD"},
		adapter + "nvme/nvme0/nvme0c0n1":                     {"size": "8", "hidden": "1", "device/model": "path"},
		"sys/devices/virtual/block/zram0":                    {"size": "8"},
	})
	want := proto.Disk{
		Name: "/dev/sda", Size: 1 << 20, Serial: "S1", HCTL: "0:2:0:0", ByPath: "/dev/disk/by-path/pci-0000:00:03.0-scsi-0:2:0:0",
		WWN: "0x66666666666666660101010101010101", WWNWithExtension: "0x66666666666666660101010101010101", WWNVendorExtension: "0x0101010101010101",
		Rotational: true, LogicalSectors: 512, PhysicalSectors: 4096,
	}
	if len(disks) != 3 || disks[0].Disk != want || disks[0].Medium != "magnetic" || len(Volumes(disks)) != 2 ||
		!slices.Contains(disks[0].WWNs, "0x6666666666666666") || !slices.Contains(disks[0].Serials, want.WWN[2:]) {
		t.Fatalf("got %+v", disks)
	}
	if usb := disks[1]; !usb.VirtualMedia || !usb.ReadOnly || usb.Serial != "U1" || usb.Model != "Virtual Floppy" || disks[2].VirtualMedia || disks[2].Medium != "" {
		t.Errorf("got %+v", disks[1:])
	}
	if text, _ := json.Marshal(disks[0].Disk); !strings.Contains(string(text), `"vendor":null`) || !strings.Contains(string(text), `"size":1048576`) {
		t.Errorf("got %s", text)
	}

	dt.Must(t, os.MkdirAll(m.path("sys/bus/pci/devices/0000:01:00.0"), 0o755))
	dt.Must(t, os.WriteFile(m.path("sys/bus/pci/devices/0000:01:00.0/class"), []byte("0x010802\n"), 0o644))
	if got := m.DriverlessControllers(); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestByPath(t *testing.T) {
	const up, sas = "../../../../", "target0:0:1/0:0:1:0/block/sda"
	for dir, c := range map[string]struct {
		files      diskFiles
		tran, want string
	}{
		"ata3/host2/target2:0:0/2:0:0:0/block/sda":              {diskFiles{up + "../ata_port/ata3/port_no": "1"}, "sata", "-ata-1.0 -ata-1"},
		"ata4/host2/target2:0:0/2:0:0:0/block/sda":              {nil, "sata", ""},
		"usb2/2-1/2-1:1.0/host6/target6:0:0/6:0:0:0/block/sda":  {diskFiles{up + "../../speed": "5000"}, "usb", "-usb-0:1:1.0-scsi-0:0:0:0 -usbv3-0:1:1.0-scsi-0:0:0:0"},
		"host5/target5:0:1/5:0:1:2/block/sda":                   {diskFiles{up + "../host4/uevent": ""}, "", "-scsi-1:0:1:2"},
		"host0/session1/target0:0:0/0:0:0:1/block/sda":          {nil, "iscsi", ""},
		"host0/rport-0:0-1/target0:0:1/0:0:1:256/block/sda":     {diskFiles{"../../../fc_transport/target0:0:1/port_name": "0x50"}, "fc", "-fc-0x50-lun-0x0100000000000000"},
		"pci10000:e0/10000:e0:06.0/10000:e1:00.0/nvme0/nvme0n1": {diskFiles{"nsid": "2"}, "nvme", "-pci-10000:e1:00.0-nvme-2"},
		"virtio1/block/vda":                                     {nil, "virtio", " virtio-"},
		"host0/port-0:1/end_device-0:1/" + sas: {diskFiles{
			up + "sas_device/end_device-0:1/phy_identifier": "4", up + "../sas_port/port-0:1/num_phys": "1",
		}, "sas", "-sas-phy4-lun-0"},
		"host0/port-0:0/expander-0:0/port-0:0:1/end_device-0:0:1/" + sas: {diskFiles{
			up + "sas_device/end_device-0:0:1/phy_identifier": "9", up + "../sas_port/port-0:0:1/num_phys": "1",
			up + "../../sas_device/expander-0:0/sas_address": "0x5f",
		}, "sas", "-sas-exp0x5f-phy9-lun-0"},
	} {
		files := diskFiles{"device/model": "m"}
		for name, value := range c.files {
			files[name] = value
		}
		d := listDisks(t, Machine{Root: t.TempDir()}, map[string]diskFiles{adapter + dir: files})[0]
		if got := strings.NewReplacer("/dev/disk/by-path/", "", "pci-0000:00:03.0", "").Replace(strings.Join(d.ByPaths, " ")); got != c.want || d.Transport != c.tran {
			t.Errorf("%s: got %q on %q", dir, d.ByPaths, d.Transport)
		}
	}
}

func TestFourPathsAreOneVolume(t *testing.T) {
	m, folders := Machine{Root: t.TempDir()}, map[string]diskFiles{}
	dt.Must(t, os.Mkdir(m.path("dev"), 0o755))
	for name, c := range map[string]struct{ via, size, state, serial string }{
		"sda": {"host0", "0", "", "1"}, "sdb": {"host1", "8", "standby", "1"},
		"sdc": {"host2", "8", "active/non-optimized", "1"}, "sdd": {"host3", "8", "active/optimized", "1"},
		// These only claim the volume's name.
		"sde": {"host4", "8", "", "2"}, "sdf": {"ata1/host5", "8", "", "1"},
	} {
		dt.Must(t, os.WriteFile(m.path("dev", name), make([]byte, 4096), 0o644))
		folders[adapter+c.via+"/0:0:0:0/block/"+name] = diskFiles{
			"size": c.size, "device/access_state": c.state, "device/vpd_pg83": longWWN, "device/vpd_pg80": "\x00\x80\x00\x01" + c.serial,
		}
	}
	disks := listDisks(t, m, folders)
	var names []string
	for _, d := range Volumes(disks) {
		names = append(names, d.Name)
	}
	if strings.Join(names, " ") != "/dev/sdd /dev/sde /dev/sdf" || disks[0].Preferred(disks).Name != "/dev/sdd" || !disks[1].Standby || disks[2].Standby {
		t.Errorf("got %+v", disks)
	}

	// Any name of any path leads to the one path that works.
	for _, hint := range []string{
		`"name": "/dev/sdb"`, `"serial": "1"`, `"serial": "66666666666666660101010101010101"`,
		`"wwn": "0x6666666666666666"`, `"wwn": "0x66666666666666660101010101010101"`, `"by_path": "` + disks[1].ByPath + `"`,
	} {
		policy, err := RootPolicy(proto.Node{Properties: []byte(`{"root_device": {` + hint + `}}`)})
		dt.Must(t, err)
		if root, err := policy.RootDisk(disks); root.Name != "/dev/sdd" {
			t.Errorf("%s: got %q, %v", hint, root.Name, err)
		}
	}
}

func TestWhatADiskHolds(t *testing.T) {
	const id = "0b1c2d3e-4f50-4172-8394-a5b6c7d8e9fa"
	look := func(path string) Disk {
		d := Disk{Disk: proto.Disk{Name: path}}
		Machine{Root: "/"}.lookInside(&d)
		return d
	}
	for _, mkfs := range [][]string{{"mkfs.ext4", "-qF"}, {"mkswap"}} {
		path := dt.Blank(t, 8<<20)
		if dt.Run(t, "", mkfs[0], append(mkfs[1:], "-U", id, path)...); look(path).UUID != id {
			t.Errorf("%s: got %+v", mkfs[0], look(path))
		}
	}
	path := dt.Blank(t, 8<<20)
	dt.Run(t, "2048,2048\n4096,2048\n", "sfdisk", "-q", path)
	for at, name := range map[int64]string{1<<20 + 4096: "host:root", 3<<20 - 8192: "data"} {
		dt.Poke(t, path, at, []byte("\xfc\x4e\x2b\xa9\x01"+strings.Repeat("\x00", 27)+name))
	}
	if d := look(path); d.UUID != "" || !slices.Equal(d.Arrays, []string{"root", "data"}) {
		t.Errorf("got %+v", d)
	}
}

func checkVPD(t rapid.TB, page []byte) {
	if len(vpdSerial(page)) > len(page) || len(vpdATAModel(page)) > 40 || len(vpdIdentifier(page)) > 2*len(page) || vpdSpins(page) && len(page) < 6 ||
		slices.ContainsFunc(vpdWWNs(page), func(name string) bool { return len(name) != 18 && len(name) != 34 }) {
		t.Fatalf("made something up from %x", page)
	}
}

func TestAnyVPDPage(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) { checkVPD(r, rapid.SliceOf(rapid.ByteRange(0, 17)).Draw(r, "page")) })
}

func FuzzVPD(f *testing.F) {
	f.Add([]byte(longWWN))
	f.Fuzz(func(t *testing.T, page []byte) { checkVPD(t, page) })
}
