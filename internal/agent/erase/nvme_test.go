package erase

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// fakeNVMe reads each command from its bytes, as the kernel does, and goes by
// the numbers of the NVMe specification and not by the package's constants.
type fakeNVMe struct {
	t                                    *testing.T
	path                                 string
	cmic, oacs, sanicap, fna, flbas, dps byte
	active, allocated                    []uint32
	// fault is "refuses", "fails", "lies", "forgets" or "leaves a trace", for the opcode faulty.
	fault   string
	faulty  byte
	onErase func()

	// status is the sanitize log's, and ending what it becomes after some looks.
	status, ending byte
	looks          int
	mayExit        bool
	sent           []string
}

func (f *fakeNVMe) namespace() (uint32, error) { return 1, nil }

func (f *fakeNVMe) run(cmd nvmeCommand, data []byte) error {
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&cmd)), unsafe.Sizeof(cmd))
	dword := func(at int) uint32 { return binary.LittleEndian.Uint32(raw[at:]) }
	opcode, nsid, cdw10, timeout := raw[0], dword(4), dword(40), dword(64)
	if len(raw) != 72 || !disk.IsZero(raw[1:4]) || !disk.IsZero(raw[8:24]) || !disk.IsZero(raw[44:64]) {
		f.t.Errorf("stray bytes in %x", raw)
	}
	switch {
	case opcode == 0x06 && len(data) == 4096 && (cdw10 == 0) == (nsid == 1):
		return f.identify(cdw10, data)
	case opcode == 0x02 && cdw10 == 0x007f0081 && len(data) == 512 && nsid == 0xffffffff && f.sanicap != 0:
		if f.looks--; f.status == 2 && f.looks <= 0 {
			f.status = f.ending
		}
		binary.LittleEndian.PutUint32(data, uint32(f.status)<<16|0x100<<16|0x8000)
		return nil
	case f.status == 2:
	case opcode == 0x84 && nsid == 0 && data == nil && cdw10 == 1 && f.mayExit:
		f.sent, f.status = append(f.sent, "exit"), 0
		return nil
	case opcode == 0x84 && nsid == 0 && data == nil && (cdw10&7 == 2 && f.sanicap&2 != 0 || cdw10&7 == 4 && f.sanicap&1 != 0):
		f.sent, f.mayExit = append(f.sent, fmt.Sprintf("sanitize %#x", cdw10)), cdw10&8 != 0
		return f.erase(opcode, cdw10&7 == 4)
	case opcode == 0x80 && nsid == 1 && data == nil && f.oacs&2 != 0 && f.status != 3 && timeout >= 3600_000:
		f.sent = append(f.sent, fmt.Sprintf("format %#x", cdw10))
		return f.erase(opcode, cdw10>>9&7 == 2)
	}
	f.t.Errorf("a drive would refuse %x", raw)
	return errors.New("invalid command")
}

func (f *fakeNVMe) identify(cns uint32, data []byte) error {
	switch cns {
	case 0:
		data[26], data[29] = f.flbas, f.dps
	case 1:
		data[76], data[256], data[328], data[516], data[524] = f.cmic, f.oacs, f.sanicap, 32, f.fna
	}
	if f.active == nil {
		f.active = []uint32{1}
	}
	for i, id := range map[uint32][]uint32{2: f.active, 0x10: f.allocated}[cns] {
		binary.LittleEndian.PutUint32(data[4*i:], id)
	}
	return nil
}

func (f *fakeNVMe) erase(opcode byte, crypto bool) error {
	fault := map[byte]string{f.faulty: f.fault}[opcode]
	if f.onErase != nil {
		f.onErase()
	}
	if fault == "refuses" {
		return errors.New("status 0x10a")
	}
	if opcode == 0x84 && fault != "forgets" {
		f.status, f.looks, f.ending = 2, 3, cmp.Or(map[string]byte{"fails": 3}[fault], 1)
	}
	if fault == "" || fault == "leaves a trace" {
		blank(f.t, f.path, crypto, fault != "")
	}
	return nil
}

// blank erases as a drive does: to noise if the key was changed.
func blank(t *testing.T, path string, noise, trace bool) {
	old := dt.Read(t, path)
	data := make([]byte, len(old))
	if noise {
		rand.Read(data)
	}
	if trace {
		copy(data[len(data)-32:], old[len(old)-32:])
	}
	dt.Must(t, os.WriteFile(path, data, 0o600))
}

func TestNVMe(t *testing.T) {
	const format, sanitize = 0x80, 0x84
	for name, c := range map[string]struct {
		drive    fakeNVMe
		fallback bool
		sent     string
		// want is the method, or else a part of the error.
		want      proto.EraseMethod
		fallbacks int
	}{
		"user data":          {fakeNVMe{oacs: 2}, false, "format 0x200", "nvme-format-user-data", 0},
		"crypto same layout": {fakeNVMe{oacs: 2, fna: 4, flbas: 0x33, dps: 9}, false, "format 0x1533", "nvme-format-crypto", 0},
		"neither":            {fakeNVMe{}, false, "", "overwrite", 1},
		"only namespace":     {fakeNVMe{oacs: 2, fna: 1}, false, "format 0x200", "nvme-format-user-data", 0},
		"hits a sibling":     {fakeNVMe{oacs: 2, fna: 2, active: []uint32{1, 2}}, false, "", "overwrite", 1},
		"hits a detached":    {fakeNVMe{oacs: 10, fna: 1, allocated: []uint32{1, 2}}, false, "", "overwrite", 1},
		"format fails":       {fakeNVMe{oacs: 2, faulty: format, fault: "refuses"}, false, "format 0x200", "status 0x10a", 0},
		"format lies":        {fakeNVMe{oacs: 2, fna: 4, faulty: format, fault: "lies"}, false, "format 0x400", "was not erased", 0},
		"leaves a trace":     {fakeNVMe{oacs: 2, fna: 4, faulty: format, fault: "leaves a trace"}, false, "format 0x400", "was not erased", 0},
		"fails and may fall": {fakeNVMe{oacs: 2, faulty: format, fault: "refuses"}, true, "format 0x200", "overwrite", 1},

		"sanitize blocks":        {fakeNVMe{oacs: 2, sanicap: 7}, false, "sanitize 0xa", "nvme-sanitize-block", 0},
		"sanitize crypto":        {fakeNVMe{sanicap: 1}, false, "sanitize 0xc", "nvme-sanitize-crypto", 0},
		"sanitize hits sibling":  {fakeNVMe{oacs: 2, sanicap: 3, active: []uint32{1, 2}}, false, "format 0x200", "nvme-format-user-data", 0},
		"sanitize hits a port":   {fakeNVMe{cmic: 2, sanicap: 3}, false, "", "overwrite", 1},
		"sanitize fails":         {fakeNVMe{sanicap: 2, faulty: sanitize, fault: "fails"}, false, "sanitize 0xa, exit", "sanitize failed", 0},
		"sanitize lies":          {fakeNVMe{sanicap: 1, faulty: sanitize, fault: "lies"}, false, "sanitize 0xc", "was not erased", 0},
		"sanitize never starts":  {fakeNVMe{sanicap: 2, faulty: sanitize, fault: "forgets"}, false, "sanitize 0xa", "shows no sanitize", 0},
		"format after sanitize":  {fakeNVMe{oacs: 2, sanicap: 3, faulty: sanitize, fault: "fails"}, false, "sanitize 0xa, exit, sanitize 0xc, exit, format 0x200", "nvme-format-user-data", 2},
		"resumed by a power cut": {fakeNVMe{sanicap: 2, status: 2, looks: 3, ending: 1}, false, "sanitize 0xa", "nvme-sanitize-block", 0},
		"failed before the boot": {fakeNVMe{sanicap: 2, status: 3, mayExit: true}, false, "exit, sanitize 0xa", "nvme-sanitize-block", 0},
	} {
		t.Run(name, func(t *testing.T) {
			d := usedDisk(t)
			e := eraserFor(d)
			c.drive.t, c.drive.path = t, d.Name
			e.Settings.ContinueIfSecureFails, e.connect = c.fallback, func(d *target) { d.nvme = &nvmeDrive{port: &c.drive} }
			report, err := e.Data(t.Context())
			wantOutcome(t, report, err, c.want)
			if sent := strings.Join(c.drive.sent, ", "); sent != c.sent || len(report[0].Fallbacks) != c.fallbacks || c.drive.status == 2 || err == nil && secrets(t, d) != 0 {
				t.Errorf("sent %q; got %+v", sent, report)
			}
		})
	}
}

func wantOutcome(t *testing.T, report []proto.ErasedDisk, err error, want proto.EraseMethod) {
	t.Helper()
	if strings.Contains(string(want), " ") {
		dt.WantError(t, err, string(want))
		wantStatuses(t, report, "failed")
	} else if wantStatuses(t, report, "erased"); err != nil || report[0].Method != want {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestExpressAndTheSwitchForNVMe(t *testing.T) {
	for _, c := range []struct {
		drive         fakeNVMe
		enabled       bool
		express, data proto.EraseMethod
	}{
		{fakeNVMe{oacs: 2}, true, "nvme-format-user-data", "nvme-format-user-data"},
		{fakeNVMe{oacs: 2, faulty: 0x80, fault: "refuses"}, true, "metadata", "secure erase failed"},
		{fakeNVMe{oacs: 2}, false, "metadata", "overwrite"},
	} {
		d := usedDisk(t)
		e := eraserFor(d)
		c.drive.t, c.drive.path = t, d.Name
		e.Settings.NVMeSecureErase, e.connect = c.enabled, func(d *target) { d.nvme = &nvmeDrive{port: &c.drive} }
		report, err := e.Express(t.Context())
		if wantOutcome(t, report, err, c.express); (c.express == "metadata") != (len(report[0].Fallbacks) == 1) {
			t.Errorf("the fallback is not told: %+v", report)
		}
		report, err = e.Data(t.Context())
		if wantOutcome(t, report, err, c.data); !c.enabled && len(c.drive.sent) > 0 {
			t.Errorf("sent %q", c.drive.sent)
		}
	}
}
