package raid

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const gib = 1024 * disk.MiB

// machine is blank disks, whose serials are a, b, c and so on.
type machine struct {
	t     *testing.T
	disks []hardware.Disk
	guard disk.Guard
}

func newMachine(t *testing.T, gibs ...int64) machine {
	m := machine{t: t}
	for i, size := range gibs {
		var d hardware.Disk
		d.Name, d.Size, d.Serial = dt.Blank(t, size*gib), size*gib, string(rune('a'+i))
		m.disks, m.guard.Named = append(m.disks, d), append(m.guard.Named, d.Name)
	}
	return m
}

func volumes(t *testing.T, logicalDisks ...string) []proto.Volume {
	list, err := proto.SoftwareVolumes([]byte(`{"logical_disks": [{"controller": "software", ` + strings.Join(logicalDisks, `}, {"controller": "software", `) + `}]}`))
	dt.Must(t, err)
	return list
}

func (m machine) create(firmware Firmware, logicalDisks ...string) error {
	return Create(m.t.Context(), m.guard, volumes(m.t, logicalDisks...), m.disks, firmware)
}

func (m machine) scan() []Array {
	arrays, err := Scan(m.guard.Named)
	dt.Must(m.t, err)
	return arrays
}

func (m machine) open(path string) *disk.Device {
	dev, err := m.guard.Open(path)
	dt.Must(m.t, err)
	m.t.Cleanup(func() { dev.Close() })
	return dev
}

// layout lists each disk's partitions as number:start+size, in MiB.
func (m machine) layout() string {
	var disks []string
	for _, d := range m.disks {
		table, err := m.open(d.Name).Table()
		dt.Must(m.t, err)
		text := d.Serial
		for _, e := range table.Entries {
			text += fmt.Sprintf(" %d:%d+%d", e.Number, e.Start/disk.MiB, e.Size/disk.MiB)
		}
		disks = append(disks, text)
	}
	return strings.Join(disks, ", ")
}

func blkid(t *testing.T, m Member) string {
	return dt.Run(t, "", "blkid", "-p", "-O", fmt.Sprint(m.Start), "-S", fmt.Sprint(m.Size), m.Disk)
}

const mirror = `"raid_level": "1", "size_gb": "MAX"`

func TestFixedSizesComeFirstAndEachDiskCountsItsOwnPartitions(t *testing.T) {
	m := newMachine(t, 4, 5, 3)
	dt.Must(t, m.create(Firmware{UEFI: true},
		mirror+`, "physical_disks": [{"size": ">= 4"}, {"size": ">= 4"}]`,
		`"raid_level": "0", "size_gb": 1, "volume_name": "scratch", "physical_disks": [{"serial": "b"}, {"serial": "c"}]`))
	if got, want := m.layout(), "a 1:602+3493, b 1:602+1024 2:1626+3493, c 1:602+1024"; got != want {
		t.Errorf("the layout is %q, not %q", got, want)
	}
	for _, name := range []string{"md1", "scratch"} {
		array, _ := Named(m.scan(), name)
		if len(array.Members) != 2 || array.disks != 2 {
			t.Fatalf("%s is %+v", name, array)
		}
		for _, member := range array.Members {
			if out := blkid(t, member); !strings.Contains(out, `UUID="`+array.UUID.String()) || !strings.Contains(out, `LABEL="`+name+`" VERSION="1.2" TYPE="linux_raid_member"`) {
				t.Errorf("blkid says %s", out)
			}
		}
	}
}

func TestARefusedLayoutChangesNothing(t *testing.T) {
	for want, logicalDisks := range map[string][]string{
		"does not fit":           {`"raid_level": "1", "size_gb": 1`, `"raid_level": "0", "size_gb": 1`},
		"takes 3 to 128 disks":   {mirror, `"raid_level": "5", "size_gb": 1`},
		"matches entry 2":        {mirror + `, "physical_disks": [{"serial": "a"}, {"serial": "a"}]`},
		`hint "colour": not sup`: {mirror + `, "physical_disks": [{"colour": "red"}, {}]`},
	} {
		m := newMachine(t, 4, 2)
		if dt.WantError(t, m.create(Firmware{}, logicalDisks...), want); m.layout() != "a, b" {
			t.Errorf("%s: the layout is %s", want, m.layout())
		}
	}
	m := newMachine(t, 2, 2)
	dt.Run(t, ",8M\n", "sfdisk", "-q", m.disks[1].Name)
	if dt.WantError(t, m.create(Firmware{}, mirror), "has partitions"); m.layout() != "a, b 1:1+8" {
		t.Errorf("the layout is %s", m.layout())
	}
}

func TestDeleteFindsEveryMember(t *testing.T) {
	m := newMachine(t, 1, 1, 1, 1, 1, 1)
	dt.Must(t, m.create(Firmware{}, mirror+`, "physical_disks": [{}, {}]`))
	// One whole disk has dropped out of that array, and two more are members of older ones.
	made := m.scan()[0]
	stale := newSuperblock("host:md0", "1", 2, gib)
	stale.ArrayUUID = made.UUID
	dt.Must(t, stale.write(m.open(m.disks[2].Name), 0, 1))
	dt.Must(t, newMirrorSuperblock("host:old", 2, gib).write(m.open(m.disks[3].Name), 0, 0))
	dt.Poke(t, m.disks[4].Name, legacyOffset(gib), binary.LittleEndian.AppendUint32(nil, magic))
	dt.Run(t, ",8M\n", "sfdisk", "-q", m.disks[5].Name)

	arrays := m.scan()
	if len(arrays) != 3 || len(arrays[0].Members) != 3 || arrays[1].Name != "old" {
		t.Fatalf("found %+v", arrays)
	}
	dt.Must(t, Delete(t.Context(), m.guard, arrays))
	if m.layout() != "a, b, c, d, e, f 1:1+8" {
		t.Errorf("the layout is %s", m.layout())
	}
	// With the same partitions again, no array may come back.
	for _, member := range made.Members {
		dt.Must(t, m.open(member.Disk).WriteTable(disk.Table{Entries: []disk.Entry{{Partition: disk.Partition{Extent: member.Extent, Type: disk.TypeRAID}}}}))
	}
	if left := m.scan(); len(left) > 0 {
		t.Errorf("left %+v", left)
	}
}

func TestTheESPIsMirroredWithItsLabelAndUUID(t *testing.T) {
	m := newMachine(t, 1, 1)
	dt.Must(t, m.create(Firmware{UEFI: true}, mirror))
	array := m.scan()[0]
	dt.WantError(t, array.AddESP(t.Context(), m.guard, 601*disk.MiB), "does not fit before the array")
	for _, size := range []int64{600 * disk.MiB, 2 * disk.MiB} {
		dt.Must(t, array.AddESP(t.Context(), m.guard, size))
	}
	if got, want := m.layout(), "a 1:602+421 2:1+3, b 1:602+421 2:1+3"; got != want {
		t.Errorf("the layout is %q, not %q", got, want)
	}
	dt.Must(t, array.ClearBoot(t.Context(), m.guard))
	if got, want := m.layout(), "a 1:602+421, b 1:602+421"; got != want {
		t.Errorf("the layout is %q, not %q", got, want)
	}

	fat := dt.Blank(t, 2*disk.MiB)
	dt.Run(t, "", "mkfs.vfat", "-i", "1234ABCD", "-n", "ESP", fat)
	content, copies := dt.Read(t, fat), []string{dt.Blank(t, 3*disk.MiB), dt.Blank(t, 3*disk.MiB)}
	m.guard.Named = copies
	dt.Must(t, FillESPs(t.Context(), io.NewSectionReader(bytes.NewReader(content), 0, 2*disk.MiB), []*disk.Device{m.open(copies[0]), m.open(copies[1])}))
	for _, member := range m.scan()[0].Members {
		if out := blkid(t, member); !bytes.HasPrefix(dt.Read(t, member.Disk), content) || !strings.Contains(out, `LABEL="esp" VERSION="1.0"`) {
			t.Errorf("a copy differs, or blkid says %s", out)
		}
	}
}

func TestRootVolume(t *testing.T) {
	const data = `"raid_level": "0", "size_gb": 1`
	m := newMachine(t, 4, 4)
	dt.Must(t, m.create(Firmware{}, mirror, data))
	for _, c := range []struct{ first, second, hints, want string }{
		{"", "", "", "md1"},
		{"", `, "is_root_volume": true`, `"name": "/dev/md1"`, "md0"},
		{`, "is_root_volume": false`, "", "", "md0"},
		{"", "", `"name": "/dev/md0"`, "md0"},
		{"", "", `"size": 2`, "md1"},
		{"", "", `"serial": "a"`, ""},
	} {
		policy, err := hardware.RootPolicy(proto.Node{Properties: json.RawMessage(`{"root_device": {` + c.hints + `}}`)})
		dt.Must(t, err)
		if got, _ := RootVolume(volumes(t, mirror+c.first, data+c.second), m.scan(), policy); got.Name != c.want {
			t.Errorf("%+v: got %q", c, got.Name)
		}
	}
}

func TestAnArrayThatLacksAMemberIsNotStarted(t *testing.T) {
	m := newMachine(t, 1, 1)
	dt.Must(t, m.create(Firmware{}, mirror))
	m.guard.Named = m.guard.Named[:1]
	_, err := m.scan()[0].Start(t.Context(), m.guard, nil)
	dt.WantError(t, err, "has 1 of its 2 members")
}

func FuzzLabel(f *testing.F) {
	block, err := binary.Append(nil, binary.LittleEndian, newSuperblock("host:name", "5", 3, gib))
	dt.Must(f, err)
	f.Add(block)
	f.Fuzz(func(t *testing.T, block []byte) {
		for _, minor := range []int{2, legacyMinor} {
			l, ok := parseLabel(block, minor, superOffset(2, gib))
			if ok && (binary.LittleEndian.Uint32(block) != magic || slices.Contains([]byte(l.name), 0) || strings.Contains(l.name, ":")) {
				t.Errorf("read %+v", l)
			}
		}
	})
}
