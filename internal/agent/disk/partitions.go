package disk

import (
	"errors"
	"slices"
)

// Extent is a range of bytes on a disk.
type Extent struct{ Start, Size int64 }

// Partition is an entry of a partition table.
type Partition struct {
	Extent
	// Type is a lower-case GUID, or an MBR type such as "0x83".
	Type string
}

type sectorRange struct {
	first, last uint64
	kind        string
}

// Partitions lists what any table on the disk names: the MBR and both GPTs,
// cut to the disk's size. Damaged tables are passed over, so that a tenant
// cannot block cleaning with one; only a failed read is an error.
func (d *Device) Partitions() ([]Partition, error) {
	m, err := d.readMBR(0)
	if err != nil {
		return nil, err
	}
	ranges, err := d.mbrPartitions(m)
	if err != nil {
		return nil, err
	}
	for _, lba := range []int64{1, d.sectors() - 1} {
		g, err := d.readGPT(lba)
		if errors.Is(err, errNoGPT) {
			continue
		} else if err != nil {
			return nil, err
		}
		ranges = append(ranges, g.partitions()...)
	}
	var found []Partition
	for _, r := range ranges {
		if r.first > r.last || r.first >= uint64(d.sectors()) {
			continue
		}
		count := min(r.last, uint64(d.sectors()-1)) - r.first + 1
		p := Partition{Extent{int64(r.first) * d.SectorSize, int64(count) * d.SectorSize}, r.kind}
		if !slices.Contains(found, p) {
			found = append(found, p)
		}
	}
	return found, nil
}

// withWhole adds the disk itself, last, since it may hold a file system with no table.
func (d *Device) withWhole() ([]Partition, error) {
	parts, err := d.Partitions()
	return append(parts, Partition{Extent: Extent{0, d.Size}}), err
}
