package disk

import (
	"bytes"
	"fmt"
	"io"
)

// A View reads the tables of a disk that is not a device, such as an image.
type View struct{ device *Device }

// NewView takes the sector size from where the disk's GPT is, if it has one.
func NewView(content io.ReaderAt, size int64) (View, error) {
	d := &Device{Path: "the image", Size: size, SectorSize: 512, content: content}
	second, err := d.read(page, int64(len(gptSignature)))
	if err != nil {
		return View{}, err
	}
	if bytes.Equal(second, []byte(gptSignature)) {
		d.SectorSize = page
	}
	return View{d}, nil
}

// SectorSize is what the disk's table counts in.
func (v View) SectorSize() int64 { return v.device.SectorSize }

// Volume identifies a file system that fills the disk.
func (v View) Volume() (Volume, error) { return v.device.Volume(0) }

// HasBootCode reports whether there is anything for a BIOS to run.
func (v View) HasBootCode() (bool, error) {
	m, err := v.device.readMBR(0)
	if err != nil {
		return false, err
	}
	return m.valid() && !IsZero(m[:BootCodeSize]), nil
}

// Table reads the partition table, and refuses one that is larger than the disk.
func (v View) Table() (Table, error) {
	table, err := v.device.Table()
	if err != nil {
		return Table{}, err
	}
	ranges, err := v.ranges(table.GPT)
	if err != nil {
		return Table{}, err
	}
	for _, r := range ranges {
		if r.last >= uint64(v.device.sectors()) { //nolint:gosec // A size is not negative.
			return Table{}, fmt.Errorf("the image is cut short: it has %d sectors, and a partition ends at sector %d", v.device.sectors(), r.last)
		}
	}
	return table, nil
}

func (v View) ranges(isGPT bool) ([]sectorRange, error) {
	if isGPT {
		g, err := v.device.readGPT(1)
		if err != nil {
			return nil, err
		}
		return g.partitions(), nil
	}
	m, err := v.device.readMBR(0)
	if err != nil {
		return nil, err
	}
	return v.device.mbrPartitions(m)
}
