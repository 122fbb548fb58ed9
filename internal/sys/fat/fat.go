// Package fat lays out small FAT file systems. go-diskfs has large sectors only
// in FAT32, and a FAT32 this small has too few clusters for BusyBox or mtools
// to take it for one.
package fat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// From Microsoft's FAT specification.
const (
	fatEntrySize   = 32
	fatNameUnits   = 13
	fatMinClusters = 4085  // a FAT16 has at least as many; with fewer it is a FAT12
	fatMaxSectors  = 65500 // a FAT16 has fewer than 65,525 clusters

	attrLabel, attrFolder, attrFile, attrLongName = 0x08, 0x10, 0x20, 0x0f
)

// A Volume is a FAT12 or FAT16 file system with one sector to a cluster.
type Volume struct {
	// Size is the room for it in bytes, of which it uses at most 65,500 sectors.
	Size, SectorSize int64
	Label            string
	Serial           uint32
	// Files holds the content of each path, such as "EFI/BOOT/BOOTX64.EFI".
	Files map[string][]byte
}

// A Part is some bytes of a volume.
type Part struct {
	Offset int64
	Data   []byte
}

// builder holds a volume while it is laid out.
type builder struct {
	Volume
	// data is where cluster 2, the first, lies.
	data int64
	// next is the allocation table: each cluster's successor.
	next     []uint16
	clusters int
	folders  map[string][]string
	parts    []Part
}

// Layout returns the volume's parts, between which it must hold zeros. It
// copies no file, and the same volume always gives the same bytes.
func (v Volume) Layout() ([]Part, error) {
	f := builder{Volume: v, next: []uint16{0xfff8, 0xffff}, folders: map[string][]string{}}
	for _, name := range slices.Sorted(maps.Keys(v.Files)) {
		for ; name != "." && !slices.Contains(f.folders[path.Dir(name)], name); name = path.Dir(name) {
			f.folders[path.Dir(name)] = append(f.folders[path.Dir(name)], name)
		}
	}
	size := v.SectorSize
	sectors := min(v.Size/size, fatMaxSectors)
	rootSectors, tableSectors := f.sectorsFor(f.folderSize(".")), f.sectorsFor(2*(sectors+2))
	before := 1 + 2*tableSectors + rootSectors
	if n := sectors - before; n > fatMinClusters-16 && n < fatMinClusters+16 { // readers disagree near the border
		sectors = before + fatMinClusters - 16
	}
	f.data, f.clusters = before*size, int(sectors-before)
	root, err := f.folder(".", 0, fatEntry(v.Label, attrLabel, 0, 0))
	if err != nil {
		return nil, err
	}

	le := binary.LittleEndian
	boot, kind := make([]byte, 512), "FAT16"
	var table []byte
	if f.clusters < fatMinClusters {
		kind = "FAT12"
		for pair := range slices.Chunk(append(f.next, 0)[:(len(f.next)+1)&^1], 2) {
			table = append(table, le.AppendUint32(nil, uint32(pair[0]&0xfff)|uint32(pair[1])<<12)[:3]...)
		}
	} else if table, err = binary.Append(nil, le, f.next); err != nil {
		return nil, err
	}
	copy(boot, "\xeb\x3c\x90MSWIN4.1")
	for at, value := range map[int]int64{11: size, 14: 1, 17: rootSectors * size / fatEntrySize, 19: sectors, 22: tableSectors, 24: 32, 26: 2, 510: 0xaa55} {
		le.PutUint16(boot[at:], uint16(value))
	}
	boot[13], boot[16], boot[21], boot[36], boot[38] = 1, 2, 0xf8, 0x80, 0x29 // cluster size, tables, a fixed disk, its number, "a label follows"
	le.PutUint32(boot[39:], v.Serial)
	copy(boot[43:], fmt.Sprintf("%-11s%-8s", v.Label, kind))
	return append(f.parts,
		Part{0, boot},
		Part{size, table},
		Part{(1 + tableSectors) * size, table},
		Part{(1 + 2*tableSectors) * size, root}), nil
}

func (f *builder) sectorsFor(size int64) int64 {
	return (size + f.SectorSize - 1) / f.SectorSize
}

func (f *builder) folderSize(dir string) int64 {
	size := 2 * fatEntrySize // the label, or "." and ".."
	for _, name := range f.folders[dir] {
		size += len(longName(path.Base(name), "")) + fatEntrySize
	}
	return int64(size)
}

// allocate returns the first of enough clusters in a row, or 0 for no bytes.
func (f *builder) allocate(size int64) (uint16, error) {
	first, n := len(f.next), int(f.sectorsFor(size))
	if n == 0 {
		return 0, nil
	} else if first-2+n > f.clusters {
		return 0, errors.New("its files do not fit its partition")
	}
	for i := 1; i < n; i++ {
		f.next = append(f.next, uint16(first+i))
	}
	f.next = append(f.next, 0xffff)
	return uint16(first), nil
}

// folder places all that is in the folder at the cluster self, and adds it to the entries.
func (f *builder) folder(dir string, self uint16, entries []byte) ([]byte, error) {
	for i, name := range f.folders[dir] {
		content, isFile := f.Files[name]
		size := int64(len(content))
		if !isFile {
			size = f.folderSize(name)
		}
		first, err := f.allocate(size)
		if err != nil {
			return nil, err
		}
		short := shortName(path.Base(name), i+1)
		entry := fatEntry(short, attrFile, first, size)
		if !isFile {
			entry = fatEntry(short, attrFolder, first, 0)
			if content, err = f.folder(name, first, append(fatEntry(".", attrFolder, first, 0), fatEntry("..", attrFolder, self, 0)...)); err != nil {
				return nil, err
			}
		}
		if first != 0 {
			f.parts = append(f.parts, Part{f.data + int64(first-2)*f.SectorSize, content})
		}
		entries = slices.Concat(entries, longName(path.Base(name), short), entry)
	}
	return entries, nil
}

var dosName = regexp.MustCompile(`^[A-Z0-9_]{1,8}(\.[A-Z0-9_]{1,3})?$`)

// shortName keeps a name that DOS could hold, for firmware that reads no long
// names. Any other gets a number.
func shortName(name string, number int) string {
	if !dosName.MatchString(name) {
		name = fmt.Sprintf("F~%d", number)
	}
	base, extension, _ := strings.Cut(name, ".")
	return fmt.Sprintf("%-8s%-3s", base, extension)
}

func fatEntry(short string, attributes byte, first uint16, size int64) []byte {
	const firstOfJanuary1980 = 1<<5 | 1
	entry := make([]byte, fatEntrySize)
	copy(entry, fmt.Sprintf("%-11s", short))
	entry[11], entry[24] = attributes, firstOfJanuary1980
	binary.LittleEndian.PutUint16(entry[26:], first)
	binary.LittleEndian.PutUint32(entry[28:], uint32(size))
	return entry
}

// longName returns the entries that go before that of the short name, its last part first.
func longName(name, short string) (entries []byte) {
	var sum byte
	for _, c := range []byte(short) {
		sum = sum>>1 + sum<<7 + c
	}
	units := utf16.Encode([]rune(name))
	for pad := uint16(0); len(units)%fatNameUnits != 0; pad = 0xffff {
		units = append(units, pad)
	}
	for i, part := range slices.Collect(slices.Chunk(units, fatNameUnits)) {
		entry := make([]byte, fatEntrySize)
		entry[0], entry[11], entry[13] = byte(i+1), attrLongName, sum
		for j, at := range [fatNameUnits]int{1, 3, 5, 7, 9, 14, 16, 18, 20, 22, 24, 28, 30} {
			binary.LittleEndian.PutUint16(entry[at:], part[j])
		}
		entries = append(entry, entries...)
	}
	entries[0] |= 0x40
	return entries
}
