package erase

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// clippedATA is a drive that can show fewer sectors than it has.
type clippedATA struct {
	fakeATA
	// words are laid over the reply to IDENTIFY DEVICE.
	words map[int]uint16
	// native and factory count the sectors beyond those that are shown.
	native, factory uint64
	overlayFrozen   bool
	// fixedSense lasts until D_SENSE is set, which a stubborn adapter refuses.
	fixedSense, stubborn bool
}

func (c *clippedATA) run(r scsiRequest) (scsiReply, error) {
	const last = size/512 - 1
	switch cdb := hex.EncodeToString(r.cdb); {
	case cdb == "85072000000000000000000000402700" && c.words[82] != 0, cdb == "85072000000000000000000000407800" && c.words[119] != 0:
		if c.fixedSense {
			return sense("f00001 00504000 0a a0800200 001d 00000000"), nil
		}
		n := binary.LittleEndian.AppendUint64(nil, last+c.native)
		return sense(fmt.Sprintf("7201001d 0000000e 090c 0100 0000 %x 40 50", []byte{n[3], n[0], n[4], n[1], n[5], n[2]})), nil
	case cdb == "85080e00c2000100000000000040b100" && r.read:
		if c.overlayFrozen {
			return sense(senseAborted), nil
		}
		binary.LittleEndian.PutUint64(r.data[6:], last+c.factory)
		return scsiReply{}, nil
	case cdb == "5a080a00000000001400" && r.read:
		copy(r.data, []byte{1: 18, 8: 0x8a, 9: 10, 10: 2})
		return scsiReply{}, nil
	case cdb == "55100000000000001400" && hex.EncodeToString(r.data[:11]) == "00000000000000000a0a06":
		if c.stubborn {
			return sense(senseIllegal), nil
		}
		c.fixedSense = false
		return scsiReply{}, nil
	}
	reply, err := c.fakeATA.run(r)
	if r.read {
		for word, value := range c.words {
			binary.LittleEndian.PutUint16(r.data[2*word:], value)
		}
		r.data[510] = 0 // There is no checksum then.
	}
	return reply, err
}

func TestHiddenATASectorsFailTheErase(t *testing.T) {
	hpa, accessible := map[int]uint16{82: 0x0400, 83: 0x4c00}, map[int]uint16{83: 0x4400, 119: 0x4100}
	for name, c := range map[string]struct {
		drive clippedATA
		want  proto.EraseMethod
	}{
		"nothing hidden":          {clippedATA{words: hpa}, "ata-secure-erase"},
		"a newer drive":           {clippedATA{words: accessible}, "ata-secure-erase"},
		"words that are not set":  {clippedATA{words: map[int]uint16{82: 0xffff, 83: 0xffff, 119: 0xffff}, native: 9}, "ata-secure-erase"},
		"HPA":                     {clippedATA{words: hpa, native: 2048, factory: 2048}, "hides 2048 of its 2689 sectors"},
		"HPA in the upper bytes":  {clippedATA{words: hpa, native: 1<<40 | 1<<32 | 1<<24}, "hides 1103823372288 of"},
		"accessible max address":  {clippedATA{words: accessible, native: 1}, "hdparm -N p642"},
		"DCO":                     {clippedATA{words: hpa, factory: 100}, "(DCO) hides 100 of"},
		"DCO that gives a count":  {clippedATA{words: hpa, factory: 1}, "ata-secure-erase"},
		"DCO frozen by firmware":  {clippedATA{words: hpa, overlayFrozen: true}, "ata-secure-erase"},
		"fixed sense":             {clippedATA{words: hpa, fixedSense: true}, "ata-secure-erase"},
		"HPA behind fixed sense":  {clippedATA{words: hpa, fixedSense: true, native: 1 << 24}, "hides 16777216 of"},
		"an adapter that is mute": {clippedATA{words: hpa, fixedSense: true, stubborn: true}, "cannot tell whether"},
	} {
		t.Run(name, func(t *testing.T) {
			d := usedDisk(t)
			e := eraserFor(d)
			c.drive.t, c.drive.path = t, d.Name
			e.Settings.ContinueIfSecureFails = true
			e.connect = func(d *target) { d.ata = &ataDrive{&c.drive} }
			report, err := e.Data(t.Context())
			wantOutcome(t, report, err, c.want)
			if c.drive.overlayFrozen != (len(report[0].Fallbacks) == 1) {
				t.Errorf("got %+v", report)
			}
		})
	}
}

// managedNVMe is a drive with namespace management. Namespace n is disks[n-1].
type managedNVMe struct {
	fakeNVMe
	disks       []hardware.Disk
	unallocated uint64
	// elsewhere is a namespace that another controller has.
	elsewhere uint32
	// attached becomes the active namespaces at a rescan.
	attached []uint32
}

func (m *managedNVMe) Close() error { return nil }

func (m *managedNVMe) rescan() error {
	m.active = slices.Clone(m.attached)
	return nil
}

func (m *managedNVMe) run(cmd nvmeCommand, data []byte) error {
	switch {
	case cmd.opcode == 0x06 && cmd.dword10 == 0x12:
		if cmd.namespace == m.elsewhere {
			data[0], data[2] = 1, 8
		}
		return nil
	case cmd.opcode == 0x15:
		if cmd.dword10 != 0 || len(data) != 4096 || string(data[:4]) != "\x01\x00\x07\x00" || cmd.namespace == m.elsewhere {
			m.t.Errorf("a wrong attachment: %+v", cmd)
			return errors.New("status 0x11c")
		}
		m.attached = append(m.attached, cmd.namespace)
		return nil
	}
	err := m.fakeNVMe.run(cmd, data)
	if cmd.opcode == 0x06 && cmd.dword10 == 1 {
		data[78] = 7
		binary.LittleEndian.PutUint64(data[296:], m.unallocated)
	}
	return err
}

// eraser also has one plain disk.
func (m *managedNVMe) eraser(t *testing.T, namespaces int) Eraser {
	plain := usedDisk(t)
	plain.Serials = []string{"PLAIN"}
	m.t, m.oacs, m.active = t, 8, append([]uint32{}, m.attached...)
	for n := range uint32(namespaces) {
		d := usedDisk(t)
		d.Serial, d.Serials, d.WWNs = "DRIVE", []string{"DRIVE"}, []string{fmt.Sprint("eui.", n+1)}
		m.disks, m.allocated = append(m.disks, d), append(m.allocated, n+1)
	}
	// The fake sanitizes one file, which is where the markers go.
	if namespaces > 0 {
		m.path = m.disks[0].Name
	}
	e := eraserFor(append(slices.Clone(m.disks), plain)...)
	e.Settings.Concurrency = 1
	e.Disks = func(context.Context) ([]hardware.Disk, error) {
		disks := []hardware.Disk{plain}
		for _, n := range m.active {
			disks = append(disks, m.disks[n-1])
		}
		return disks, nil
	}
	e.Drives = func() []hardware.NVMeDrive {
		drive := hardware.NVMeDrive{Controller: "/dev/fake", Serial: "DRIVE", Disks: map[uint32]string{}}
		for _, n := range m.active {
			drive.Disks[n] = m.disks[n-1].Name
		}
		return []hardware.NVMeDrive{drive}
	}
	e.connectDrive = func(hardware.NVMeDrive) controllerPort { return m }
	e.connect = func(d *target) {
		if d.Serial == "DRIVE" {
			d.nvme = &nvmeDrive{port: m}
		}
	}
	return e
}

func TestAnNVMeDriveIsErasedWholeOrFails(t *testing.T) {
	one, two := []uint32{1}, []uint32{1, 2}
	sanitizing := fakeNVMe{sanicap: 2}
	for name, c := range map[string]struct {
		drive      managedNVMe
		namespaces int
		skip       string
		// statuses are those of the drive and its disks.
		statuses, failure string
		sanitizes         int
	}{
		"a detached namespace":      {drive: managedNVMe{attached: one}, namespaces: 2, statuses: "erased erased"},
		"none attached":             {namespaces: 1, statuses: "erased"},
		"another controller's":      {drive: managedNVMe{attached: one, elsewhere: 2}, namespaces: 2, statuses: "erased failed", failure: "namespaces [2]"},
		"no namespace":              {drive: managedNVMe{fakeNVMe: sanitizing, unallocated: 9}, statuses: "failed", failure: "no namespace"},
		"no namespace, and listed":  {skip: `[{"serial": "DRIVE"}]`, statuses: "skipped"},
		"a size names no drive":     {skip: `[{"size": "> 1"}]`, statuses: "failed", failure: "no namespace"},
		"listed, with one detached": {drive: managedNVMe{attached: one, unallocated: 9}, namespaces: 2, skip: `[{"serial": "DRIVE"}]`, statuses: "skipped"},
		"over-provisioned":          {drive: managedNVMe{fakeNVMe: sanitizing, attached: one, unallocated: 9}, namespaces: 1, statuses: "erased", sanitizes: 1},
		"the same, in two":          {drive: managedNVMe{fakeNVMe: sanitizing, attached: two, unallocated: 9}, namespaces: 2, statuses: "erased erased", sanitizes: 1},
		"the same, with one kept": {drive: managedNVMe{fakeNVMe: sanitizing, attached: two, unallocated: 9}, namespaces: 2, skip: `[{"wwn": "eui.2"}]`,
			statuses: "skipped erased failed", failure: "would also erase"},
		"the same, with no sanitize": {drive: managedNVMe{attached: one, unallocated: 9}, namespaces: 1, statuses: "erased failed", failure: "9 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			e := c.drive.eraser(t, c.namespaces)
			if c.skip != "" {
				e.Policy = skipping(t, c.skip)
			}
			report, err := e.Data(t.Context())
			report = slices.DeleteFunc(report, func(d proto.ErasedDisk) bool { return d.Serial != "DRIVE" })
			wantStatuses(t, report, c.statuses)
			if c.failure != "" {
				dt.WantError(t, err, c.failure)
				dt.WantError(t, err, `/dev/fake (serial "DRIVE")`)
			} else {
				dt.Must(t, err)
			}
			if len(c.drive.sent) != c.sanitizes {
				t.Errorf("sent %q", c.drive.sent)
			}
			for _, d := range c.drive.disks {
				if kept := strings.Contains(c.skip, "DRIVE"); err == nil && kept != (secrets(t, d) > 0) {
					t.Errorf("%s holds %d secrets", d.WWNs, secrets(t, d))
				}
			}
		})
	}
}

func TestOnlyAnAdminsSkipIsExempt(t *testing.T) {
	plain, listed, readOnly := usedDisk(t), usedDisk(t), usedDisk(t)
	var empty, listedEmpty hardware.Disk
	empty.Name, listedEmpty.Name = "/dev/empty", "/dev/listed"
	listed.Serials, listedEmpty.Serials, readOnly.ReadOnly, plain.RAIDVolume = []string{"KEEP"}, []string{"KEEP"}, true, true
	e := eraserFor(listed, listedEmpty, readOnly, empty, plain)
	e.Policy = skipping(t, `[{"serial": "KEEP"}]`)
	for _, e.Settings.SkipReadOnly = range []bool{false, true} {
		report, err := e.Metadata(t.Context())
		dt.Must(t, err)
		wantStatuses(t, report, "skipped skipped skipped skipped erased")
		for i, want := range []bool{true, true, e.Settings.SkipReadOnly, false, false} {
			if report[i].Exempt != want || report[i].RAIDVolume != (i == 4) {
				t.Errorf("got %+v", report[i])
			}
		}
	}
}
