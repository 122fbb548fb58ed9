package erase

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"unsafe"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agentproto"
)

// size is no multiple of a chunk or a sample.
const size = 3*disk.MiB + 512

func usedDisk(t *testing.T) hardware.Disk {
	return hardware.Disk{Disk: agentproto.Disk{Name: dt.Used(t, size), Size: size}}
}

func eraserFor(disks ...hardware.Disk) Eraser {
	e := Eraser{Settings: DefaultSettings(), Log: slog.New(slog.DiscardHandler)}
	e.Disks = func(context.Context) ([]hardware.Disk, error) { return disks, nil }
	for _, d := range disks {
		e.Guard.Named = append(e.Guard.Named, d.Name)
	}
	return e
}

func secrets(t *testing.T, d hardware.Disk) int {
	return bytes.Count(dt.Read(t, d.Name), []byte(dt.Secret))
}

func wantUntouched(t *testing.T, disks ...hardware.Disk) {
	t.Helper()
	for _, d := range disks {
		if secrets(t, d) != size/len(dt.Secret) {
			t.Errorf("%s was changed", d.Name)
		}
	}
}

func TestOverwrite(t *testing.T) {
	for _, zeroize := range []bool{true, false} {
		a, b := usedDisk(t), usedDisk(t)
		a.WWNs, b.WWNs = []string{"same"}, []string{"same"}
		e := eraserFor(a, b)
		e.Settings.Zeroize = zeroize
		got, err := e.Data(t.Context())
		dt.Must(t, err)
		for i, d := range []hardware.Disk{a, b} {
			data := dt.Read(t, d.Name)
			if secrets(t, d) != 0 || disk.IsZero(data) != zeroize || got[i].Method != Overwrite || got[i].Samples < sampleCount {
				t.Errorf("zeroize %v: not erased as asked: %+v", zeroize, got[i])
			}
			if !zeroize && bytes.Equal(data[:chunk], data[chunk:2*chunk]) {
				t.Error("the random pattern repeats")
			}
		}
	}
}

func TestSkippedDisksAreUntouched(t *testing.T) {
	plain, media, readOnly, listed, otherPath := usedDisk(t), usedDisk(t), usedDisk(t), usedDisk(t), usedDisk(t)
	media.VirtualMedia, readOnly.ReadOnly, listed.Serial = true, true, "KEEP"
	listed.WWNs, otherPath.WWNs = []string{"w"}, []string{"w"}
	e := eraserFor(plain, media, readOnly, listed, otherPath, hardware.Disk{})
	var err error
	e.Policy, err = hardware.SkipPolicy(agentproto.Node{Properties: []byte(`{"skip_block_devices": [{"serial": "keep"}]}`)})
	dt.Must(t, err)
	_, err = e.Data(t.Context())
	dt.WantError(t, err, "read-only")
	wantUntouched(t, plain)

	_, err = e.Metadata(t.Context())
	dt.Must(t, err)
	e.Settings.SkipReadOnly = true
	got, err := e.Data(t.Context())
	dt.Must(t, err)
	wantUntouched(t, media, readOnly, listed, otherPath)
	if len(got) != 6 || secrets(t, plain) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestFailures(t *testing.T) {
	for want, spoil := range map[string]func(*Eraser){
		"no disks found":      func(e *Eraser) { *e = eraserFor() },
		"would erase nothing": func(e *Eraser) { e.Settings = agentproto.EraseSettings{} },
		"must be 0 to":        func(e *Eraser) { e.Settings.RandomPasses = -1 },
		"refusing to write":   func(e *Eraser) { e.Guard.Named = e.Guard.Named[:1] },
		"holds OCFS2":         func(e *Eraser) { dt.Poke(t, e.Guard.Named[0], 1024, []byte("OCFSV2")) },
		"by_path is unknown": func(e *Eraser) {
			e.Policy, _ = hardware.SkipPolicy(agentproto.Node{Properties: []byte(`{"skip_block_devices": [{"by_path": "x"}]}`)})
		},
	} {
		second := usedDisk(t)
		e := eraserFor(usedDisk(t), second)
		spoil(&e)
		_, err := e.Data(t.Context())
		dt.WantError(t, err, want)
		wantUntouched(t, second)
	}
}

func TestDiskThatAppearsDuringTheErase(t *testing.T) {
	disks := []hardware.Disk{usedDisk(t), usedDisk(t)}
	e, listings := eraserFor(disks...), 0
	e.Disks = func(context.Context) ([]hardware.Disk, error) {
		listings++
		return disks[:min(listings, 2)], nil
	}
	if got, err := e.Data(t.Context()); err != nil || len(got) != 2 || secrets(t, disks[1]) != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

// fakeDrive answers as the NVMe specification lays the data out.
type fakeDrive struct {
	dev                   *disk.Device
	oacs, fna, flbas, dps byte
	active, allocated     []uint32
	fails, lies           bool
	formats               []uint32
}

func (f *fakeDrive) namespace() (uint32, error) { return 1, nil }

func (f *fakeDrive) run(opcode uint8, namespace, dword10 uint32, data []byte) error {
	if opcode == 0x80 && namespace == 1 {
		f.formats = append(f.formats, dword10)
		if f.fails {
			return errors.New("status 0x10a")
		} else if f.lies {
			return nil
		}
		return f.dev.Zero(context.Background(), 0, f.dev.Size)
	}
	switch dword10 {
	case 0:
		data[26], data[29] = f.flbas, f.dps
	case 1:
		data[256], data[516], data[524] = f.oacs, 32, f.fna
	}
	for i, id := range map[uint32][]uint32{2: f.active, 0x10: f.allocated}[dword10] {
		binary.LittleEndian.PutUint32(data[4*i:], id)
	}
	return nil
}

func TestNVMe(t *testing.T) {
	if unsafe.Sizeof(passthrough{}) != 72 || unsafe.Offsetof(passthrough{}.dword10) != 40 || unsafe.Offsetof(passthrough{}.timeoutMS) != 64 {
		t.Error("passthrough differs from the kernel's structure")
	}
	for name, c := range map[string]struct {
		drive    fakeDrive
		fallback bool
		formats  []uint32
		want     Method
	}{
		"user data":          {fakeDrive{oacs: 2}, false, []uint32{0x200}, NVMeUserData},
		"crypto same layout": {fakeDrive{oacs: 2, fna: 4, flbas: 0x33, dps: 9}, false, []uint32{0x1533}, NVMeCrypto},
		"no format":          {fakeDrive{}, false, nil, Overwrite},
		"only namespace":     {fakeDrive{oacs: 2, fna: 1, active: []uint32{1}}, false, []uint32{0x200}, NVMeUserData},
		"hits a sibling":     {fakeDrive{oacs: 2, fna: 2, active: []uint32{1, 2}}, false, nil, Overwrite},
		"hits a detached":    {fakeDrive{oacs: 10, fna: 1, active: []uint32{1}, allocated: []uint32{1, 2}}, false, nil, Overwrite},
		"fails":              {fakeDrive{oacs: 2, fails: true}, false, []uint32{0x200}, ""},
		"lies":               {fakeDrive{oacs: 2, lies: true}, false, []uint32{0x200}, ""},
		"fails and may fall": {fakeDrive{oacs: 2, fails: true}, true, []uint32{0x200}, Overwrite},
	} {
		t.Run(name, func(t *testing.T) {
			d := usedDisk(t)
			e := eraserFor(d)
			e.Settings.ContinueIfSecureFails = c.fallback
			dev, err := e.Guard.Open(d.Name)
			dt.Must(t, err)
			defer dev.Close()
			c.drive.dev = dev
			var got Outcome
			err = e.data(t.Context(), dev, &c.drive, "nvme", &got)
			if got.Method != c.want || (err != nil) != (c.want == "") || (secrets(t, d) == 0) != (err == nil) || !slices.Equal(c.drive.formats, c.formats) {
				t.Errorf("got %+v, %v, formats %#x", got, err, c.drive.formats)
			}
		})
	}
}

func TestVerifyFindsDataThatRemains(t *testing.T) {
	path := dt.Blank(t, size)
	dt.Poke(t, path, size-1, []byte{1})
	dev, err := disk.OpenReadOnly(path)
	dt.Must(t, err)
	defer dev.Close()
	dt.WantError(t, verify(dev, samples(size), zeros, true), "not erased")
}
