package hardware

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agentproto"
	"github.com/ingot-metal/ingot/internal/diskhints"
)

func TestDisks(t *testing.T) {
	m := Machine{Root: t.TempDir()}
	dt.Must(t, os.MkdirAll(m.path("sys/block"), 0o755))
	const pci = "sys/devices/pci0000:00/0000:00:03.0/"
	for dir, attributes := range map[string]map[string]string{
		pci + "host0/target0:2:0/0:2:0:0/block/sda": {"size": "2048", "device/vpd_pg80": "\x00\x80\x00\x04  S1",
			"device/vpd_pg83": "\x00\x83\x00\x20" + "\x01\x13\x00\x08portname" + "\x01\x03\x00\x10" + strings.Repeat("\x66", 8) + strings.Repeat("\x01", 8)},
		pci + "usb1/1-2/1-2:1.0/host1/1:0:0:0/block/sdb": {"size": "8", "ro": "1", "device/model": "Virtual Floppy"},
		pci + "host2/end_device-2:0/2:0:0:0/block/sdc":   {"size": "8", "device/model": "Virtual disk"},
		pci + "host3/3:0:0:0/block/sr0":                  {"size": "8", "device/model": "DVD"},
		pci + "nvme/nvme0/nvme0c0n1":                     {"size": "8", "hidden": "1", "device/model": "path"},
		"sys/devices/virtual/block/zram0":                {"size": "8"},
	} {
		for name, value := range attributes {
			dt.Must(t, os.MkdirAll(filepath.Dir(m.path(dir, name)), 0o755))
			dt.Must(t, os.WriteFile(m.path(dir, name), []byte(value), 0o644))
		}
		dt.Must(t, os.Symlink(m.path(dir), m.path("sys/block", filepath.Base(dir))))
	}
	disks, err := m.Disks()
	if err != nil || len(disks) != 3 {
		t.Fatalf("got %+v, %v", disks, err)
	}
	want := agentproto.Disk{Name: "/dev/sda", Size: 1 << 20, Serial: "S1", HCTL: "0:2:0:0", ByPath: "/dev/disk/by-path/pci-0000:00:03.0-scsi-0:2:0:0",
		WWN: "0x6666666666666666", WWNWithExtension: "0x66666666666666660101010101010101", WWNVendorExtension: "0x0101010101010101"}
	if disks[0].Disk != want || !disks[1].VirtualMedia || !disks[1].ReadOnly || disks[2].VirtualMedia || disks[2].ByPath != "" {
		t.Errorf("got %+v", disks)
	}

	dt.Must(t, os.MkdirAll(m.path("sys/bus/pci/devices/0000:01:00.0"), 0o755))
	dt.Must(t, os.WriteFile(m.path("sys/bus/pci/devices/0000:01:00.0/class"), []byte("0x010802\n"), 0o644))
	if got := m.DriverlessControllers(); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func sized(name string, size int64) Disk {
	return Disk{Disk: agentproto.Disk{Name: name, Size: size, Serial: "SN-" + name, Model: "Big Disk " + name, Rotational: name == "c"}}
}

func TestRootDisk(t *testing.T) {
	disks := []Disk{sized("a", gib), sized("b", 100*gib+5), sized("c", 8*gib)}
	for _, c := range []struct{ properties, instance, want string }{
		{`{}`, `{}`, "c"},
		{`{"skip_block_devices": [{"serial": "SN-c"}]}`, `null`, "b"},
		{`{"root_device": {"serial": "sn-A"}}`, `{}`, "a"},
		{`{"root_device": {"serial": "SN-a"}}`, `{"root_device": {"size": 100}}`, "b"},
		{`{"root_device": {"size": ">= 2", "rotational": "true"}}`, `{}`, "c"},
		{`{"root_device": {"model": "<or> big disk x <or> big disk b"}}`, `{}`, "b"},
		{`{"root_device": {"model": "<in> disk c"}}`, `{}`, "c"},
		{`{"root_device": {"name": "s!= a"}}`, `{}`, "b"},
		{`{"root_device": {"serial": "gone"}}`, `{}`, "no root disk matches"},
		{`{"root_device": {"name": "a"}, "skip_block_devices": [{"name": "a"}]}`, `{}`, "no root disk matches"},
		{`{"root_device": {"colour": "red"}}`, `{}`, "not supported"},
		{`{"root_device": {"model": "<all-in> a b"}}`, `{}`, "not supported"},
		{`{"root_device": {"size": "<in> 1"}}`, `{}`, "not supported"},
		{`{"root_device": {"serial": null}}`, `{}`, "lacks a value"},
		{`{"root_device": "a"}`, `{}`, "must be an object"},
		{`{"skip_block_devices": [{}]}`, `{}`, "is empty"},
		{`{"skip_block_devices": [{"wwn": "0x1"}]}`, `{}`, "wwn is unknown"},
		{`{"skip_block_devices": [{"serial": "removed"}]}`, `{}`, "c"},
	} {
		var got Disk
		p, err := RootPolicy(agentproto.Node{Properties: []byte(c.properties), InstanceInfo: []byte(c.instance)})
		if err == nil {
			got, err = p.RootDisk(disks)
		}
		if got.Name != c.want && (len(c.want) == 1 || err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v; want %s", c.properties, got.Name, err, c.want)
		}
	}
	if got, err := (Policy{}).RootDisk(disks[:1]); got.Name != "a" {
		t.Errorf("the only disk was not chosen: %v", err)
	}
	_, err := Policy{}.RootDisk([]Disk{sized("a", gib), sized("b", gib)})
	dt.WantError(t, err, "at least 4 GiB")
}

func TestSizeHintsCompareWholeGiB(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		have, n := rapid.Int64Range(0, 9).Draw(r, "have"), rapid.Int64Range(1, 9).Draw(r, "n")
		d := sized("a", have*gib+rapid.Int64Range(0, gib-1).Draw(r, "rest"))
		for op, want := range map[string]bool{"": have == n, "!=": have != n, "<": have < n, "<=": have <= n, ">": have > n, "=": have >= n} {
			if hints, err := diskhints.Parse(diskhints.Raw{"size": fmt.Appendf(nil, `"%s %d"`, op, n)}); err != nil || matching(hints)(d) != want {
				r.Fatalf("%d %s %d: %v", have, op, n, err)
			}
		}
	})
}

func checkVPD(t rapid.TB, page []byte) {
	if len(vpdSerial(page)) > len(page) || len(vpdATAModel(page)) > 40 ||
		slices.ContainsFunc(vpdWWNs(page), func(name string) bool { return len(name) != 18 && len(name) != 34 }) {
		t.Fatalf("made something up from %x", page)
	}
}

func TestAnyVPDPage(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) { checkVPD(r, rapid.SliceOf(rapid.ByteRange(0, 17)).Draw(r, "page")) })
}

func FuzzVPD(f *testing.F) {
	f.Add([]byte("\x00\x83\x00\x0c\x01\x03\x00\x0812345678"))
	f.Fuzz(func(t *testing.T, page []byte) { checkVPD(t, page) })
}
