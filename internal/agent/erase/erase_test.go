package erase

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// size is no multiple of a chunk or a sample.
const size = 320<<10 + 512

func usedDisk(t *testing.T) hardware.Disk { return usedDiskOf(t, size) }

func usedDiskOf(t *testing.T, size int) hardware.Disk {
	return hardware.Disk{Disk: proto.Disk{Name: dt.Used(t, size), Size: int64(size)}}
}

func eraserFor(disks ...hardware.Disk) Eraser {
	e := Eraser{Settings: DefaultSettings(), Log: slog.New(slog.DiscardHandler)}
	e.Disks = func(context.Context) ([]hardware.Disk, error) { return disks, nil }
	for _, d := range disks {
		e.Guard.Named = append(e.Guard.Named, d.Name)
	}
	return e
}

func skipping(t *testing.T, entries string) hardware.Policy {
	policy, err := hardware.SkipPolicy(proto.Node{Properties: []byte(`{"skip_block_devices": ` + entries + `}`)})
	dt.Must(t, err)
	return policy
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

func wantStatuses(t *testing.T, report []proto.ErasedDisk, want string) {
	t.Helper()
	var got []string
	for _, d := range report {
		if got = append(got, string(d.Status)); (d.Status == proto.DiskErased) != (d.Method != "" && d.Verification != "" && d.Reason == "") {
			t.Errorf("the report contradicts itself: %+v", d)
		}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q: %+v", got, want, report)
	}
}

func TestSkippedDisksAreUntouched(t *testing.T) {
	plain, media, readOnly, listed, otherPath := usedDisk(t), usedDisk(t), usedDisk(t), usedDisk(t), usedDisk(t)
	media.VirtualMedia, readOnly.ReadOnly, listed.Serial, listed.Serials = true, true, "KEEP", []string{"KEEP"}
	listed.WWNs, otherPath.WWNs, listed.PathOf = []string{"w"}, []string{"w"}, otherPath.Name
	floppy, unformatted := hardware.Disk{Removable: true}, hardware.Disk{}
	floppy.Name, unformatted.Name = "/dev/floppy", "/dev/unformatted"
	e := eraserFor(plain, media, readOnly, listed, otherPath, floppy, unformatted)
	e.Policy = skipping(t, `[{"serial": "keep"}]`)
	report, err := e.Data(t.Context())
	dt.WantError(t, err, "read-only")
	wantUntouched(t, plain)
	wantStatuses(t, report, "ignored skipped ignored skipped skipped failed")

	for _, step := range []func(Eraser, context.Context) ([]proto.ErasedDisk, error){Eraser.Metadata, Eraser.Express, Eraser.Data} {
		report, err = step(e, t.Context())
		if e.Settings.SkipReadOnly = true; err != nil || secrets(t, plain) != 0 {
			t.Errorf("got %+v, %v", report, err)
		}
		wantStatuses(t, report, "ignored skipped skipped ignored skipped erased")
		wantUntouched(t, media, readOnly, listed, otherPath)
	}
}

func TestADiskUnderASkippedArrayIsUntouched(t *testing.T) {
	member, other := usedDisk(t), usedDisk(t)
	member.Arrays, other.Arrays = []string{"root", "data"}, []string{"root"}
	e := eraserFor(member, other)
	e.Policy = skipping(t, `[{"volume_name": "data"}]`)
	report, err := e.Data(t.Context())
	dt.Must(t, err)
	wantStatuses(t, report, "skipped erased")
	wantUntouched(t, member)
}

func TestFailuresBeforeAnyWrite(t *testing.T) {
	shared := func(at int64, magic string) func(*Eraser) {
		return func(e *Eraser) { dt.Poke(t, e.Guard.Named[0], at, []byte(magic)) }
	}
	for want, spoil := range map[string]func(*Eraser){
		"no disks found":      func(e *Eraser) { *e = eraserFor() },
		"would erase nothing": func(e *Eraser) { e.Settings = proto.EraseSettings{} },
		"must be 0 to":        func(e *Eraser) { e.Settings.RandomPasses = -1 },
		"refusing to write":   func(e *Eraser) { e.Guard.Named = e.Guard.Named[:1] },
		"holds OCFS2":         shared(1024, "OCFSV2"),
		"holds GFS2":          shared(65536, "\x01\x16\x19\x70\x00\x00\x00\x01"),
		"holds VMFS":          shared(446, "\x00\x00\x00\x00\xfb\x00\x00\x00\x40\x00\x00\x00\x40\x00\x00\x00"+strings.Repeat("\x00", 48)+"\x55\xaa"),
		"holds GPFS": func(e *Eraser) {
			dt.Run(t, "label: gpt\n64,64,37AFFC90-EF7D-4E96-91C3-2D7AE055B174\n", "sfdisk", "-q", e.Guard.Named[0])
		},
		"by_path is unknown": func(e *Eraser) { e.Policy = skipping(t, `[{"by_path": "x"}]`) },
	} {
		second := usedDisk(t)
		e := eraserFor(usedDisk(t), second)
		spoil(&e)
		_, err := e.Data(t.Context())
		dt.WantError(t, err, want)
		wantUntouched(t, second)
	}
}

func TestOneFailedDiskFailsTheStepAndTheRestAreErased(t *testing.T) {
	for _, spoil := range []func(*target){
		func(broken *target) { broken.dev.Close() },
		func(*target) { panic("a bug") },
	} {
		broken, good := usedDisk(t), usedDisk(t)
		e := eraserFor(broken, good)
		e.Settings.Concurrency, e.connect = 1, func(d *target) {
			if d.Name == broken.Name {
				spoil(d)
			}
		}
		report, err := e.Data(t.Context())
		dt.WantError(t, err, broken.Name)
		if wantStatuses(t, report, "failed erased"); secrets(t, good) != 0 {
			t.Error("the good disk was not erased")
		}
	}
}

func TestDisksAreErasedSideBySideWithProgress(t *testing.T) {
	e := eraserFor(usedDisk(t), usedDisk(t), usedDisk(t))
	// Each format waits for the others, so one after another they would never end.
	var formatting sync.WaitGroup
	formatting.Add(3)
	e.connect = func(d *target) {
		d.nvme = &nvmeDrive{port: &fakeNVMe{t: t, path: d.Name, oacs: 2, onErase: func() { formatting.Done(); formatting.Wait() }}}
	}
	var seen []proto.Progress
	e.Progress = func(p proto.Progress) { seen = append(seen, p) }
	report, err := e.Data(t.Context())
	dt.Must(t, err)
	wantStatuses(t, report, "erased erased erased")
	want := proto.Progress{Activity: "erasing 3 disks", Done: 3 * size, Total: 3 * size}
	if len(seen) != 4 || seen[0].Done != 0 || seen[3] != want || report[0].FinishedAt.Before(report[0].StartedAt) || report[0].StartedAt.IsZero() {
		t.Errorf("got %+v and %+v", seen, report[0])
	}
}

func TestAbortClaimsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	e := eraserFor(usedDisk(t))
	e.Progress = func(p proto.Progress) {
		if p.Done > 0 {
			cancel()
		}
	}
	report, err := e.Data(ctx)
	dt.WantError(t, err, "canceled")
	wantStatuses(t, report, "failed")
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

func TestAVolumeIsErasedOnceButAnImpostorToo(t *testing.T) {
	volume, impostor := usedDisk(t), usedDisk(t)
	path, standby := volume, volume
	path.Name, standby.Name, standby.Standby = volume.Name+"-b", volume.Name+"-unreadable", true
	dt.Must(t, os.Link(volume.Name, path.Name))
	path.PathOf, standby.PathOf, impostor.PathOf = volume.Name, volume.Name, volume.Name
	report, err := eraserFor(standby, volume, path, impostor).Data(t.Context())
	dt.Must(t, err)
	wantStatuses(t, report, "erased erased")
	if !slices.Equal(report[0].OtherPaths, []string{standby.Name, path.Name}) || report[1].Name != impostor.Name ||
		!disk.IsZero(dt.Read(t, volume.Name)) || !disk.IsZero(dt.Read(t, impostor.Name)) {
		t.Errorf("got %+v", report)
	}
}

// The superblocks of old arrays sit at either end of a partition or a whole disk.
func TestMetadataRemovesRAIDSuperblocksAndLeavesData(t *testing.T) {
	const superblock, start, length = "\xfc\x4e\x2b\xa9\x01\x00\x00\x00" + "........................" + "host:old\x00", 6 * disk.MiB, 8 * disk.MiB
	d := usedDiskOf(t, 18*disk.MiB)
	dt.Run(t, "label: gpt\n12288,16384\n", "sfdisk", "-q", d.Name)
	for _, at := range []int64{start, start + 4096, start + length - 8192, start + length - 65536, d.Size - 65536} {
		dt.Poke(t, d.Name, at, []byte(superblock))
	}
	// A drive whose own erase fails must get as thorough a wipe as any other.
	e := eraserFor(d)
	e.connect = func(d *target) { d.nvme = &nvmeDrive{port: &fakeNVMe{t: t, oacs: 2, faulty: 0x80, fault: "refuses"}} }
	report, err := e.Express(t.Context())
	dt.Must(t, err)
	if data := dt.Read(t, d.Name); bytes.Contains(data, []byte(superblock)) || bytes.Contains(data, []byte("EFI PART")) ||
		secrets(t, d) == 0 || report[0].Method != proto.MetadataWipe {
		t.Errorf("got %+v", report)
	}
}
