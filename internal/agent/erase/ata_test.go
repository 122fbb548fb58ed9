package erase

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// fakeATA is the security state machine of ACS. It knows a command only by
// all 16 bytes of its block, as SAT lays them out.
type fakeATA struct {
	t    *testing.T
	path string
	// The bits of word 128, and the password if enabled is set.
	absent, enabled, locked, frozen, enhanced bool
	password                                  string
	rotation                                  uint16
	// fault is "bridge", "garbles", "aborts", "resets", "hangs", "lies" or "stays on".
	fault string

	failures int
	prepared bool
	sent     []string
}

var ataCommands = map[string]string{
	"85080e0000000100000000000040ec00": "identify",
	"850a060000000100000000000040f100": "set",
	"850a060000000100000000000040f200": "unlock",
	"8506000000000000000000000040f300": "prepare",
	"850a060000000100000000000040f400": "erase",
	"850a060000000100000000000040f600": "disable",
}

func sense(text string) scsiReply {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return scsiReply{status: 2, sense: data}
}

const (
	senseAborted = "720b0000 0000000e 090c 0004 0000 000000000000 40 51"
	senseIllegal = "7000050000000 00a 00000000 2000 00000000"
)

func (f *fakeATA) run(r scsiRequest) (scsiReply, error) {
	command, prepared := ataCommands[hex.EncodeToString(r.cdb)], f.prepared
	f.prepared = false
	switch {
	case command == "" || r.read != (command == "identify") || (len(r.data) == 512) == (command == "prepare") || r.timeout < 10*time.Second:
		f.t.Errorf("malformed: %+v", r)
		return sense(senseIllegal), nil
	case f.fault == "bridge":
		return sense(senseIllegal), nil
	case f.fault == "hung":
		return scsiReply{}, errors.New("timed out")
	case command == "identify":
		f.identify(r.data)
		return scsiReply{}, nil
	}
	f.sent = append(f.sent, command)
	if f.absent || f.frozen || !f.obey(command, r, prepared) {
		return sense(senseAborted), nil
	}
	return scsiReply{}, nil
}

func (f *fakeATA) identify(data []byte) {
	var security uint16
	for bit, set := range []bool{!f.absent, f.enabled, f.locked, f.frozen, f.failures >= 5, f.enhanced} {
		if set {
			security |= 1 << bit
		}
	}
	for word, value := range map[int]uint16{0: 0x40, 89: 100, 90: 0x8000 | 600, 128: security, 217: f.rotation, 255: 0xa5} {
		binary.LittleEndian.PutUint16(data[2*word:], value)
	}
	for _, b := range data[:511] {
		data[511] -= b
	}
	if f.fault == "garbles" {
		data[20]++
	}
}

func (f *fakeATA) obey(command string, r scsiRequest, prepared bool) bool {
	if command == "prepare" {
		f.prepared = true
		return true
	}
	control, password := binary.LittleEndian.Uint16(r.data), string(bytes.TrimRight(r.data[2:34], "\x00"))
	if control&^2 != 0 || control != 0 && command != "erase" || !disk.IsZero(r.data[34:]) {
		f.t.Errorf("%s names the master password or sets a reserved bit: %x", command, r.data)
	}
	switch {
	case f.locked && (command == "set" || command == "disable"):
		return false
	case command == "set":
		f.enabled, f.password = true, password
	case !f.enabled || f.failures >= 5 || password != f.password:
		if f.locked {
			f.failures++
		}
		return false
	case command == "unlock":
		f.locked = false
	case command == "disable":
		f.enabled = false
	default:
		return prepared && f.erase(control == 2, r.timeout)
	}
	return true
}

func (f *fakeATA) erase(enhanced bool, timeout time.Duration) bool {
	if takes := map[bool]time.Duration{false: 200 * time.Minute, true: 20 * time.Hour}[enhanced]; timeout <= takes || enhanced != f.enhanced {
		f.t.Errorf("enhanced %v with %v to do it in", enhanced, timeout)
	}
	switch f.fault {
	case "hangs":
		f.fault = "hung"
		return false
	case "aborts", "resets":
		f.locked = f.fault == "resets"
		return false
	case "":
		blank(f.t, f.path, enhanced, false)
	}
	f.enabled = f.fault == "stays on"
	return true
}

func TestATA(t *testing.T) {
	const erase = "set prepare erase"
	for name, c := range map[string]struct {
		drive    fakeATA
		fallback bool
		sent     string
		want     proto.EraseMethod
	}{
		"normal":                {fakeATA{}, false, erase, "ata-secure-erase"},
		"enhanced":              {fakeATA{enhanced: true}, false, erase, "ata-secure-erase-enhanced"},
		"no security":           {fakeATA{absent: true}, false, "", "overwrite"},
		"no pass-through":       {fakeATA{fault: "bridge"}, false, "", "overwrite"},
		"damaged identity":      {fakeATA{fault: "garbles"}, false, "", "empty or damaged"},
		"frozen":                {fakeATA{frozen: true}, false, "", "is frozen"},
		"frozen and may fall":   {fakeATA{frozen: true}, true, "", "overwrite"},
		"frozen with password":  {fakeATA{frozen: true, enabled: true}, true, "", "still has an ATA password"},
		"locked by a power cut": {fakeATA{enabled: true, locked: true}, false, "unlock unlock disable " + erase, "ata-secure-erase"},
		"locked by old hdparm":  {fakeATA{enabled: true, locked: true, password: "NULL"}, false, "unlock disable " + erase, "ata-secure-erase"},
		"locked by a tenant":    {fakeATA{enabled: true, locked: true, password: "mine"}, true, "unlock unlock", "not an erase's, and is locked"},
		"out of attempts":       {fakeATA{enabled: true, locked: true, failures: 5}, true, "", "power is cycled"},
		"unlocked by firmware":  {fakeATA{enabled: true, password: "mine"}, false, erase, "ata-secure-erase"},
		"aborts":                {fakeATA{fault: "aborts"}, false, erase + " disable disable", "sense 0b/00/00"},
		"resets and may fall":   {fakeATA{fault: "resets"}, true, erase + " unlock unlock disable", "overwrite"},
		"hangs":                 {fakeATA{fault: "hangs"}, true, erase, "still has an ATA password"},
		"lies":                  {fakeATA{fault: "lies", enhanced: true}, false, erase, "was not erased"},
		"security stays on":     {fakeATA{fault: "stays on"}, false, erase + " disable disable", "security is still on"},
	} {
		t.Run(name, func(t *testing.T) {
			d := usedDisk(t)
			e := eraserFor(d)
			c.drive.t, c.drive.path = t, d.Name
			e.Settings.ContinueIfSecureFails, e.connect = c.fallback, func(d *target) { d.ata = &ataDrive{&c.drive} }
			report, err := e.Data(t.Context())
			wantOutcome(t, report, err, c.want)
			if sent := strings.Join(c.drive.sent, " "); sent != c.sent || err == nil && secrets(t, d) != 0 || (c.want == "overwrite") != (len(report[0].Fallbacks) == 1) {
				t.Errorf("sent %q; got %+v", sent, report)
			}
			if c.drive.enabled != errors.Is(err, errPasswordRemains) {
				t.Errorf("security is on: %v, after %v", c.drive.enabled, err)
			}
		})
	}
}

// The metadata step runs first, and could not read a locked drive.
func TestEveryStepUnlocksButOnlyTheFullEraseErases(t *testing.T) {
	d := usedDisk(t)
	e, drive := eraserFor(d), &fakeATA{t: t, path: d.Name, enabled: true, locked: true, rotation: 7200}
	e.connect = func(d *target) { d.ata = &ataDrive{drive} }
	report, err := e.Metadata(t.Context())
	wantOutcome(t, report, err, "metadata")
	e.Settings.ATASecureErase = false
	report, err = e.Data(t.Context())
	if wantOutcome(t, report, err, "overwrite"); strings.Join(drive.sent, " ") != "unlock unlock disable" {
		t.Errorf("sent %q", drive.sent)
	}
	e.Settings.ATASecureErase = true
	if report, _ = e.Data(t.Context()); report[0].Medium != proto.Magnetic {
		t.Errorf("got %+v", report)
	}
}

func TestALockedDriveOfSizeZeroIsNotPassedOver(t *testing.T) {
	d := hardware.Disk{Disk: proto.Disk{Name: dt.Blank(t, 0), Transport: "sata"}}
	e, drive := eraserFor(d), &fakeATA{t: t, enabled: true, locked: true}
	e.connect = func(d *target) { d.ata = &ataDrive{drive} }
	report, err := e.Data(t.Context())
	if wantOutcome(t, report, err, "clean again"); drive.enabled {
		t.Error("the drive will be locked again")
	}
}

func TestBridgedDrivesGetNoATACommands(t *testing.T) {
	for d, want := range map[proto.Disk]bool{
		{Transport: "sata"}: true, {Transport: "sas", Vendor: "ATA"}: true,
		{Transport: "sas", Vendor: "ACME"}: false, {Transport: "usb", Vendor: "ATA"}: false, {Vendor: "ATA"}: false,
	} {
		target := newTarget(hardware.Disk{Disk: d})
		if connectThroughKernel(target); (target.ata != nil) != want {
			t.Errorf("%+v: want %v", d, want)
		}
	}
}

func TestSenseData(t *testing.T) {
	for text, good := range map[string]bool{
		senseAborted: false, senseIllegal: false, "": false, "7201001d 00000000": false,
		"7201001d 0000000e 090c 0000 0000 000000000000 40 50": true,
		"7201001d 0000000e 090c 0004 0000 000000000000 40 51": false,
		"f00001 00504000 0a 00000000 001d 00000000":           true,
		"f00001 04514000 0a 00000000 001d 00000000":           false,
	} {
		if err := sense(text).err(); (err == nil) != good {
			t.Errorf("%s: %v", text, err)
		}
	}
	var h sgHeader
	if unsafe.Sizeof(h) != 88 || unsafe.Offsetof(h.data) != 16 || unsafe.Offsetof(h.timeoutMS) != 40 || unsafe.Offsetof(h.status) != 64 || unsafe.Offsetof(h.hostStatus) != 68 {
		t.Error("sgHeader differs from the kernel's structure")
	}
}

func FuzzSense(f *testing.F) {
	f.Add(byte(2), sense(senseAborted).sense)
	f.Add(byte(2), sense(senseIllegal).sense)
	f.Fuzz(func(t *testing.T, status byte, data []byte) {
		if (scsiReply{status, data}).err() == nil && status != 0 && (status != 2 || !bytes.Contains(data, []byte{0, 0x1d})) {
			t.Error("a failure passes for a success")
		}
	})
}
