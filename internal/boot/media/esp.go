package media

import (
	"encoding/binary"
	"fmt"
	"io"
)

// systemPartition returns a FAT12 file system whose only file is
// EFI/BOOT/NAME.EFI, where UEFI firmware looks for a loader.
func systemPartition(name string, loader []byte) (*io.SectionReader, error) {
	const (
		sector, cluster = 512, 4096
		// The boot sector, two tables of 12 sectors and the root folder come first.
		tableSectors, rootSectors = 12, 7
		rootAt                    = (1 + 2*tableSectors) * sector
		dataAt                    = rootAt + rootSectors*sector
		// The clusters of the two folders, and the loader's first.
		efi, boot, first = 2, 3, 4
		maxCluster       = 4000
		folder, endMark  = 0x10, 0xfff
	)
	last := first + int(units(int64(len(loader)), cluster)) - 1
	if last < first || last > maxCluster {
		return nil, fmt.Errorf("a boot loader of %d bytes does not fit a boot medium", len(loader))
	}
	le := binary.LittleEndian
	head := make([]byte, dataAt+2*cluster)
	image := &layout{size: int64(dataAt + (last-1)*cluster)}

	copy(head, "\xeb\x3c\x90INGOT   ")
	le.PutUint16(head[11:], sector)
	head[13], head[14], head[16], head[21] = cluster/sector, 1, 2, 0xf8
	le.PutUint16(head[17:], rootSectors*sector/32)
	le.PutUint16(head[19:], uint16(image.size/sector))
	le.PutUint16(head[22:], tableSectors)
	head[24], head[26] = 32, 2 // A geometry, which tools insist on.
	copy(head[38:], "\x29\x01\x00\x00\x00NO NAME    FAT12   ")
	copy(head[510:], "\x55\xaa")

	table := head[sector : (1+tableSectors)*sector]
	for n := range last + 1 {
		next := uint16(n + 1)
		if n == 0 {
			next = 0xff8
		} else if n < first || n == last {
			next = endMark
		}
		at := table[n*3/2:]
		le.PutUint16(at, le.Uint16(at)|next<<(n%2*4))
	}
	copy(head[(1+tableSectors)*sector:], table)

	for _, e := range []struct {
		at          int
		name        string
		kind        byte
		start, size int
	}{
		{rootAt, "EFI", folder, efi, 0},
		{dataAt, ".", folder, efi, 0}, {dataAt + 32, "..", folder, 0, 0}, {dataAt + 64, "BOOT", folder, boot, 0},
		{dataAt + cluster, ".", folder, boot, 0}, {dataAt + cluster + 32, "..", folder, efi, 0},
		{dataAt + cluster + 64, fmt.Sprintf("%-8sEFI", name), 0, first, len(loader)},
	} {
		entry := head[e.at:]
		copy(entry, fmt.Sprintf("%-11s", e.name))
		entry[11], entry[24] = e.kind, 0x21 // The date is 1 January 1980.
		le.PutUint16(entry[26:], uint16(e.start))
		le.PutUint32(entry[28:], uint32(e.size))
	}
	image.put(0, inMemory(head))
	image.put(int64(len(head)), inMemory(loader))
	return image.reader(), nil
}
