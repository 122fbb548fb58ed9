package disk

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// probeSize covers every superblock that Identify and SharedFileSystem read.
const probeSize = 68 << 10

// FileSystem is what Identify can tell of a volume.
type FileSystem struct {
	// Kind is "iso9660", "vfat", or empty for anything else.
	Kind, Label string
	// BlockSize is the largest sector size on which Linux mounts the volume.
	BlockSize int64
}

// Identify recognises the two kinds of volume that config drives and virtual
// media use, from their first bytes.
func Identify(head []byte) FileSystem {
	text := func(off, n int) string {
		if len(head) < off+n {
			return ""
		}
		return strings.TrimRight(string(head[off:off+n]), " \x00")
	}
	fat := func(label int) FileSystem {
		return FileSystem{"vfat", text(label, 11), int64(binary.LittleEndian.Uint16(head[11:]))}
	}
	switch {
	case text(32768, 6) == "\x01CD001":
		return FileSystem{"iso9660", text(32768+40, 32), 2048}
	case text(82, 5) == "FAT32":
		return fat(71)
	case text(54, 3) == "FAT":
		return fat(43)
	}
	return FileSystem{}
}

// FindLabel returns the partition, or the whole disk, whose FAT or ISO 9660
// label is the given one.
func (d *Device) FindLabel(label string) (Extent, bool, error) {
	parts, err := d.withWhole()
	if err != nil {
		return Extent{}, false, err
	}
	for _, p := range parts {
		head, err := d.read(p.Start, min(p.Size, probeSize))
		if err != nil {
			return Extent{}, false, err
		}
		if strings.EqualFold(Identify(head).Label, label) {
			return p.Extent, true, nil
		}
	}
	return Extent{}, false, nil
}

// SharedFileSystem names a cluster file system on the disk, which other
// machines may be using, or returns "".
func (d *Device) SharedFileSystem() (string, error) {
	parts, err := d.withWhole()
	if err != nil {
		return "", err
	}
	for _, p := range parts {
		switch p.Type {
		case "37affc90-ef7d-4e96-91c3-2d7ae055b174":
			return "GPFS", nil
		case "aa31e02a-400f-11db-9590-000c2911d1b8", "0xfb":
			return "VMFS", nil
		}
		for _, s := range []struct {
			name   string
			offset int64
			magic  string
		}{
			{"GFS2", 64 << 10, "\x01\x16\x19\x70\x00\x00\x00\x01"},
			{"OCFS2", 1 << 10, "OCFSV2"}, {"OCFS2", 2 << 10, "OCFSV2"},
			{"OCFS2", 4 << 10, "OCFSV2"}, {"OCFS2", 8 << 10, "OCFSV2"},
		} {
			have, err := d.read(p.Start+s.offset, int64(len(s.magic)))
			if err != nil {
				return "", err
			}
			if string(have) == s.magic {
				return s.name, nil
			}
		}
	}
	return "", nil
}

// signatureAreas are the parts of a volume where formats keep their labels.
func signatureAreas(v Extent) []Extent {
	const gib = 1024 * MiB
	// The head reaches past LUKS2's furthest second header, at 4 MiB. The tail
	// holds the backup GPT and the labels of md, ZFS and firmware RAID.
	areas := []Extent{{0, 5 * MiB}, {max(0, v.Size-2*MiB), 2 * MiB}}
	// Btrfs and Ceph keep copies from which they would be recognised again.
	for _, at := range []int64{64 * MiB, 256 * gib, gib, 10 * gib, 100 * gib, 1000 * gib} {
		if at < v.Size {
			areas = append(areas, Extent{at, page})
		}
	}
	for i, a := range areas {
		areas[i] = Extent{v.Start + a.Start, min(a.Size, v.Size-a.Start)}
	}
	return areas
}

// WipeSignatures destroys the signatures in every partition, then the tables
// (in that order, so that a second try still finds the partitions), and reads
// back all that it wiped.
func (d *Device) WipeSignatures(ctx context.Context) error {
	parts, err := d.Partitions()
	if err != nil {
		return err
	}
	var areas []Extent
	for _, p := range slices.Backward(parts) { // logical partitions before the records that lead to them
		areas = append(areas, signatureAreas(p.Extent)...)
	}
	areas = append(areas, signatureAreas(Extent{0, d.Size})...)
	for _, a := range areas {
		if err := d.Zero(ctx, a.Start, a.Size); err != nil {
			return err
		}
	}
	if err := d.Sync(); err != nil {
		return err
	}
	buf := make([]byte, MiB)
	for _, a := range areas {
		for done := int64(0); done < a.Size; done += MiB {
			p := buf[:min(MiB, a.Size-done)]
			if _, err := d.ReadAt(p, a.Start+done); err != nil {
				return err
			}
			if !IsZero(p) {
				return fmt.Errorf("verification failed: data remains near offset %d", a.Start+done)
			}
		}
	}
	return nil
}

// WipeTables zeroes both ends of the disk without reading it, which leaves
// firmware nothing to boot.
func (d *Device) WipeTables(ctx context.Context) error {
	n := min(d.Size, MiB)
	if err := d.Zero(ctx, 0, n); err != nil {
		return err
	}
	if err := d.Zero(ctx, d.Size-n, n); err != nil {
		return err
	}
	return d.Sync()
}
