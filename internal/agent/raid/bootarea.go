package raid

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// Firmware cannot look into an array, so what boots it lies before the first
// member on each of its disks. The functions here need the array stopped.

func isBoot(e disk.Entry) bool { return e.Type == disk.TypeESP || e.Type == disk.TypeBIOSBoot }

// ClearBoot removes what booted the array's last image.
func (a Array) ClearBoot(ctx context.Context, guard disk.Guard) error {
	return a.editDisks(ctx, guard, func(dev *disk.Device, t *disk.Table) error {
		for _, e := range t.Entries {
			if isBoot(e) {
				if err := dev.Zero(ctx, e.Start, e.Size); err != nil {
					return err
				}
			}
		}
		t.Entries = slices.DeleteFunc(t.Entries, isBoot)
		return dev.Zero(ctx, 0, disk.BootCodeSize)
	})
}

// AddBIOSBoot gives each disk with a GPT the partition that GRUB needs there.
func (a Array) AddBIOSBoot(ctx context.Context, guard disk.Guard) error {
	return a.editDisks(ctx, guard, func(_ *disk.Device, t *disk.Table) error {
		if t.GPT {
			t.Entries = append(slices.DeleteFunc(t.Entries, isBoot), bootEntry(disk.TypeBIOSBoot, 2*disk.MiB))
		}
		return nil
	})
}

// AddESP gives each disk an EFI system partition that holds size bytes.
func (a Array) AddESP(ctx context.Context, guard disk.Guard, size int64) error {
	return a.editDisks(ctx, guard, func(dev *disk.Device, t *disk.Table) error {
		// The last MiB is for the superblock.
		esp := bootEntry(disk.TypeESP, (size+2*disk.MiB-1)&^(disk.MiB-1))
		t.Entries = append(slices.DeleteFunc(t.Entries, isBoot), esp)
		if err := dev.CheckTable(*t); err != nil {
			return fmt.Errorf("the image's EFI system partition of %d MiB does not fit before the array on %s; one of up to 600 MiB does, if the array was created for UEFI", size/disk.MiB, dev.Path)
		}
		return dev.Zero(ctx, esp.Start, esp.Size)
	})
}

func bootEntry(kind string, size int64) disk.Entry {
	return disk.Entry{Partition: disk.Partition{Extent: disk.Extent{Start: disk.MiB, Size: size}, Type: kind}, Name: "boot"}
}

func (a Array) editDisks(ctx context.Context, guard disk.Guard, edit func(*disk.Device, *disk.Table) error) error {
	return withDisks(ctx, guard, a.Disks(), func(devs map[string]*disk.Device) error {
		for path, dev := range devs {
			t, err := dev.Table()
			if err != nil {
				return err
			}
			if len(t.Entries) == 0 {
				return fmt.Errorf("the array %s takes the whole of %s, so it cannot be booted", a.Name, path)
			}
			if err := edit(dev, &t); err != nil {
				return err
			}
			if err := dev.WriteTable(t); err != nil {
				return err
			}
		}
		return nil
	})
}

// FillESPs copies a file system, byte for byte and so with its label and UUID,
// into each of the partitions that AddESP made, and joins them in a mirror.
// They are given as devices of their own, so the array may be running.
func FillESPs(ctx context.Context, content *io.SectionReader, partitions []*disk.Device) error {
	buf := disk.Buffer(disk.MiB)
	for at := int64(0); at < content.Size(); at += disk.MiB {
		p := buf[:min(disk.MiB, content.Size()-at)]
		if _, err := content.ReadAt(p, at); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if disk.IsZero(p) {
			continue
		}
		for _, dev := range partitions {
			if _, err := dev.WriteAt(p, at); err != nil {
				return err
			}
		}
	}
	s := newMirrorSuperblock(proto.ESPVolume, len(partitions), partitions[0].Size)
	for i, dev := range partitions {
		if err := s.write(dev, 0, i); err != nil {
			return err
		}
		if err := dev.Sync(); err != nil {
			return err
		}
	}
	return nil
}
