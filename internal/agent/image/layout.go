package image

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// Sizes and labels are ironic-python-agent's, so that either agent can rebuild
// the other's instance and keep its ephemeral partition.
const (
	espSize        = 550 * disk.MiB
	espLabel       = "efi-part"
	swapLabel      = "swap1"
	ephemeralLabel = "ephemeral0"
)

// layout is the partitions around a partition image. Those that it lacks have no size.
type layout struct {
	table                             disk.Table
	esp, ephemeral, swap, drive, root disk.Extent

	format   string
	preserve bool
}

// planLayout puts root last, so that the instance can grow it.
func planLayout(dev *disk.Device, want *proto.Layout, withDrive bool) (*layout, error) {
	if want == nil || want.RootMB == 0 {
		return nil, errors.New("a partition image needs root_mb, the size of its partition")
	}
	uefi := strings.EqualFold(want.BootMode, "uefi")
	l := &layout{format: cmp.Or(want.EphemeralFormat, "ext4"), preserve: bool(want.PreserveEphemeral) && want.EphemeralMB > 0}
	l.table.GPT = uefi || want.DiskLabel == "gpt" || want.DiskLabel == "" && dev.Size/dev.SectorSize > math.MaxUint32
	next := int64(disk.MiB)
	add := func(wanted bool, size int64, kind, name string) (e disk.Extent) {
		if wanted && size > 0 {
			e, next = disk.Extent{Start: next, Size: size}, next+size
			l.table.Entries = append(l.table.Entries, disk.Entry{Partition: disk.Partition{Extent: e, Type: kind}, Name: name, Active: name == "root"})
		}
		return e
	}
	l.esp = add(uefi, espSize, disk.TypeESP, "EFI system partition")
	add(!uefi && l.table.GPT, disk.MiB, disk.TypeBIOSBoot, "BIOS boot partition")
	l.ephemeral = add(true, int64(want.EphemeralMB)*disk.MiB, disk.TypeLinux, "ephemeral")
	l.swap = add(true, int64(want.SwapMB)*disk.MiB, disk.TypeSwap, "swap")
	l.drive = add(withDrive, disk.MaxConfigDrive, disk.TypeLinux, disk.ConfigDriveLabel)
	l.root = add(true, int64(want.RootMB)*disk.MiB, disk.TypeLinux, "root")
	if err := dev.CheckTable(l.table); err != nil {
		return nil, err
	}
	if l.preserve {
		return l, l.adopt(dev)
	}
	if l.ephemeral.Size > 0 && l.format != "vfat" {
		if _, err := l.mkfs(); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *layout) preserves() bool { return l != nil && l.preserve }

// adopt finds the ephemeral partition that is to be kept.
func (l *layout) adopt(dev *disk.Device) error {
	isEphemeral := func(e disk.Entry) bool { return e.Extent == l.ephemeral }
	old, err := dev.Table()
	i := slices.IndexFunc(old.Entries, isEphemeral)
	if err != nil || i < 0 || old.GPT != l.table.GPT {
		return errors.Join(fmt.Errorf("preserve_ephemeral is set, but %s has no partition of %d MiB at %d MiB; its size, the boot mode and the disk label must stay as they were",
			dev.Path, l.ephemeral.Size/disk.MiB, l.ephemeral.Start/disk.MiB), err)
	}
	l.table.GUID, l.table.Signature = old.GUID, old.Signature
	l.table.Entries[slices.IndexFunc(l.table.Entries, isEphemeral)].GUID = old.Entries[i].GUID
	return nil
}

// clearAround leaves nothing to boot, and a table in which the next try finds
// the ephemeral partition.
func (l *layout) clearAround(ctx context.Context, dev *disk.Device) error {
	for _, e := range l.table.Entries {
		if e.Extent != l.ephemeral {
			if err := dev.Zero(ctx, e.Start, min(e.Size, 5*disk.MiB)); err != nil {
				return err
			}
		}
	}
	return errors.Join(dev.Zero(ctx, 0, disk.BootCodeSize), dev.WriteTable(l.table), dev.Sync())
}

// finish writes all that goes around the image, the table last.
func (l *layout) finish(ctx context.Context, dev *disk.Device, drive *configDrive) (uuids proto.PartitionUUIDs, err error) {
	root, err := dev.Volume(l.root.Start)
	if err != nil {
		return uuids, err
	} else if root.Kind == "" {
		return uuids, errors.New("the partition image does not start with an ext4, XFS, Btrfs or FAT file system; for a whole-disk image, set image_type to whole-disk")
	}
	for _, e := range l.table.Entries {
		if e.Extent == l.root || e.Extent == l.ephemeral && l.preserve {
			continue
		}
		if err := dev.Zero(ctx, e.Start, min(e.Size, 5*disk.MiB)); err != nil {
			return uuids, err
		}
		switch {
		case e.Extent == l.esp:
			err = makeFAT32(dev, l.esp, espLabel)
		case e.Extent == l.swap:
			_, err = dev.WriteAt(swapHeader(l.swap.Size), l.swap.Start)
		case e.Extent == l.drive:
			err = drive.write(ctx, dev, l.drive)
		case e.Extent == l.ephemeral && l.format == "vfat":
			err = makeFAT32(dev, l.ephemeral, ephemeralLabel)
		}
		if err != nil {
			return uuids, fmt.Errorf("the partition %s: %w", e.Name, err)
		}
	}
	var esp disk.Volume
	if l.esp.Size > 0 {
		if esp, err = dev.Volume(l.esp.Start); err != nil {
			return uuids, err
		}
	}
	if err := dev.WriteTable(l.table); err != nil {
		return uuids, err
	}
	return proto.PartitionUUIDs{Root: root.UUID, ESP: esp.UUID}, dev.Reread(ctx)
}

// swapHeader is what mkswap writes, for pages of 4 KiB.
func swapHeader(size int64) []byte {
	const page, info = 4096, 1024
	header, id := make([]byte, page), uuid.New()
	binary.NativeEndian.PutUint32(header[info:], 1)
	binary.NativeEndian.PutUint32(header[info+4:], uint32(min(size/page-1, math.MaxUint32)))
	copy(header[info+12:], id[:])
	copy(header[info+28:], swapLabel)
	copy(header[page-10:], "SWAPSPACE2")
	return header
}

func (l *layout) mkfs() (string, error) {
	if !slices.Contains(proto.EphemeralFormats(), l.format) {
		return "", fmt.Errorf("ephemeral_format is %.20q; use %s", l.format, strings.Join(proto.EphemeralFormats(), ", "))
	}
	for _, dir := range []string{"", "/usr/sbin/"} {
		if path, err := exec.LookPath(dir + "mkfs." + l.format); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the ramdisk has no mkfs.%[1]s for the ephemeral partition; add it with `ingot ramdisk build --tool mkfs.%[1]s`", l.format)
}

func (l *layout) formatEphemeral(ctx context.Context, path string) error {
	if l.ephemeral.Size == 0 || l.preserve || l.format == "vfat" {
		return nil
	}
	tool, err := l.mkfs()
	if err != nil {
		return err
	}
	args := []string{"-q", "-L", ephemeralLabel}
	if _, notBlock := disk.SysfsDir(path); notBlock != nil { // a file has no partition devices; only mke2fs does without
		args = append(args, "-F", "-E", fmt.Sprintf("nodiscard,offset=%d", l.ephemeral.Start), path, strconv.FormatInt(l.ephemeral.Size>>10, 10)+"k")
	} else if node, err := disk.PartitionNode(ctx, path, l.ephemeral.Start); err == nil {
		args = append(args, node)
	} else {
		return fmt.Errorf("the ephemeral partition of %s: %w", path, err)
	}
	if output, err := exec.CommandContext(ctx, tool, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("format the ephemeral partition: %w: %.500s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
