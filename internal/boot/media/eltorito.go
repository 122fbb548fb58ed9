package media

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
)

// The sectors of a bootable disc, after ECMA-119 and El Torito 1.0.
const (
	volumeSector = 16 + iota
	bootRecordSector
	terminatorSector
	littlePathSector
	bigPathSector
	catalogSector
	rootSector
	folderSector
	firstFileSector
)

// The files that firmware starts. They sort first, and so have known places.
const (
	biosImage = "BIOS.IMG"
	uefiImage = "EFI.IMG"
)

// The disc's one folder holds only GRUB's script, where the signed GRUB looks for it.
const (
	discFolder   = "GRUB"
	scriptName   = "GRUB.CFG"
	scriptOnDisc = discFolder + "/" + scriptName
)

// bootableDisc lays files out as an ISO 9660 image, which boots
// uefiImage and, if it is there, biosImage. A library would copy every file
// and stamp the time. This copies none, and the same files give the same
// bytes, so any server can answer for any range.
func bootableDisc(files map[string]*io.SectionReader) (*io.SectionReader, error) {
	head, disc := make([]byte, firstFileSector*isoSector), &layout{}
	sector := func(n int) []byte { return head[n*isoSector:][:isoSector] }
	root := slices.Concat(directoryRecord("\x00", rootSector, isoSector), directoryRecord("\x01", rootSector, isoSector))
	folder := slices.Concat(directoryRecord("\x00", folderSector, isoSector), directoryRecord("\x01", rootSector, isoSector))
	places, next := map[string]int64{}, int64(firstFileSector)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		size := files[name].Size()
		if size > math.MaxUint32 {
			return nil, fmt.Errorf("an ISO cannot hold a file of %d bytes", size)
		}
		places[name] = next
		if name == scriptOnDisc {
			root = append(root, directoryRecord(discFolder, folderSector, isoSector)...)
			folder = append(folder, directoryRecord(scriptName+";1", next, size)...)
		} else {
			root = append(root, directoryRecord(name+";1", next, size)...)
		}
		disc.put(next*isoSector, files[name])
		next += units(size, isoSector)
	}
	// Some drives read ahead, and fail near the end of a disc that is not padded.
	sectors := (units(next, 32) + 1) * 32
	disc.size = sectors * isoSector

	describeVolume(sector(volumeSector), sectors)
	copy(sector(bootRecordSector), "\x00CD001\x01EL TORITO SPECIFICATION")
	binary.LittleEndian.PutUint32(sector(bootRecordSector)[71:], catalogSector)
	copy(sector(terminatorSector), "\xffCD001\x01")
	copy(sector(littlePathSector), pathTable(binary.LittleEndian))
	copy(sector(bigPathSector), pathTable(binary.BigEndian))
	copy(sector(catalogSector), bootCatalog(places[biosImage], places[uefiImage], files[uefiImage].Size()))
	copy(sector(rootSector), root)
	copy(sector(folderSector), folder)
	disc.put(0, inMemory(head))
	return disc.reader(), nil
}

// pathTable lists the root and the folder, which both have the root as their parent.
func pathTable(order binary.AppendByteOrder) []byte {
	entry := func(name string, sector uint32) []byte {
		e := []byte{byte(len(name)), 0} //nolint:gosec // Both names are short constants.
		e = order.AppendUint32(e, sector)
		e = order.AppendUint16(e, 1)
		return slices.Concat(e, []byte(name), make([]byte, len(name)%2))
	}
	return slices.Concat(entry("\x00", rootSector), entry(discFolder, folderSector))
}

func bothEndian(n int64) []byte {
	return binary.BigEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(n)), uint32(n))
}

func directoryRecord(name string, sector, size int64) []byte {
	var flags byte
	if sector == rootSector || sector == folderSector {
		flags = 2
	}
	// The date is 1 January 2000.
	record := slices.Concat([]byte{0, 0}, bothEndian(sector), bothEndian(size),
		[]byte{100, 1, 1, 0, 0, 0, 0, flags, 0, 0, 1, 0, 0, 1, byte(len(name))}, []byte(name), make([]byte, 1-len(name)%2))
	record[0] = byte(len(record))
	return record
}

func describeVolume(d []byte, sectors int64) {
	copy(d, fmt.Sprintf("\x01CD001\x01\x00%32s%-32s", "", "INGOT_BOOT"))
	copy(d[80:], bothEndian(sectors))
	// One volume, this one, and the size of a sector.
	copy(d[120:], []byte{1, 0, 0, 1, 1, 0, 0, 1, 0, 8, 8, 0})
	copy(d[132:], bothEndian(int64(len(pathTable(binary.BigEndian)))))
	d[140], d[151] = littlePathSector, bigPathSector
	copy(d[156:], directoryRecord("\x00", rootSector, isoSector))
	copy(d[190:], strings.Repeat(" ", 623)+strings.Repeat("0000000000000000\x00", 4)+"\x01")
}

// bootCatalog takes the sectors of the two images; 0 leaves BIOS out.
func bootCatalog(bios, uefi, uefiSize int64) []byte {
	const platformUEFI, lastSection = 0xef, 0x91
	entry := func(sector, blocks int64) []byte {
		e := make([]byte, 32)
		e[0] = 0x88
		binary.LittleEndian.PutUint16(e[6:], uint16(blocks))
		binary.LittleEndian.PutUint32(e[8:], uint32(sector))
		return e
	}
	validation, entries := make([]byte, 32), entry(uefi, uefiSize/512)
	validation[0], validation[1], validation[30], validation[31] = 1, platformUEFI, 0x55, 0xaa
	if bios != 0 {
		validation[1] = 0
		entries = slices.Concat(entry(bios, 4), []byte{lastSection, platformUEFI, 1}, make([]byte, 29), entries)
	}
	binary.LittleEndian.PutUint16(validation[28:], -(binary.LittleEndian.Uint16(validation) + 0xaa55))
	return append(validation, entries...)
}

// withBootInfo tells a BIOS loader where on the disc the rest of it lies.
func withBootInfo(loader []byte) []byte {
	patched := make([]byte, units(int64(len(loader)), isoSector)*isoSector)
	copy(patched, loader)
	var sum uint32
	for word := range slices.Chunk(patched[64:], 4) {
		sum += binary.LittleEndian.Uint32(word)
	}
	for i, value := range []uint32{volumeSector, firstFileSector, uint32(len(patched)), sum} {
		binary.LittleEndian.PutUint32(patched[8+4*i:], value)
	}
	return patched
}
