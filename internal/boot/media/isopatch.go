package media

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
)

// The layout of ISO 9660. Each number is written twice: low byte first, then high byte first.
const (
	isoFirstDescriptor  = 16
	isoVolumeSizeAt     = 80
	isoRootRecordAt     = 156
	isoRecordExtentAt   = 2
	isoRecordSizeAt     = 10
	isoRecordFlagsAt    = 25
	isoRecordNameSizeAt = 32
	isoFolderFlag       = 2

	// maxISORecords also ends a walk through folders that contain themselves.
	maxISORecords = 2000
)

var errBadISO = errors.New("it is not a sound ISO 9660 image")

// An isoImage is an ISO 9660 image whose files can be replaced. A new content
// goes at the end, so all else stays as its maker wrote it.
type isoImage struct {
	data []byte
	// descriptors has the offset of the primary volume descriptor, and of Joliet's.
	descriptors []int
	files       []isoFile
	records     int
}

type isoFile struct {
	// record is the offset of the file's entry in its folder.
	record, start, size int
	name                string
}

func openISO(data []byte) (*isoImage, error) {
	image := &isoImage{data: data}
	for at := isoFirstDescriptor * isoSector; at+isoSector <= len(data) && string(data[at+1:at+6]) == "CD001"; at += isoSector {
		const primary, supplementary, last = 1, 2, 255
		switch data[at] {
		case last:
			return image, nil
		case primary, supplementary:
			image.descriptors = append(image.descriptors, at)
			if err := image.visit(at + isoRootRecordAt); err != nil {
				return nil, err
			}
		}
	}
	return nil, errBadISO
}

// visit lists the file at a record, or those below the folder there.
func (image *isoImage) visit(record int) error {
	data := image.data
	file := isoFile{
		record: record,
		start:  int(binary.LittleEndian.Uint32(data[record+isoRecordExtentAt:])) * isoSector,
		size:   int(binary.LittleEndian.Uint32(data[record+isoRecordSizeAt:])),
	}
	end := file.start + file.size
	if image.records++; image.records > maxISORecords || (file.size > 0 && end > len(data)) {
		return errBadISO
	}
	if data[record+isoRecordFlagsAt]&isoFolderFlag == 0 {
		name := data[record+isoRecordNameSizeAt+1:][:data[record+isoRecordNameSizeAt]]
		// Joliet puts a zero before each ASCII letter, and a version may follow the name.
		file.name, _, _ = strings.Cut(strings.ToLower(string(bytes.ReplaceAll(name, []byte{0}, nil))), ";")
		image.files = append(image.files, file)
		return nil
	}
	for at, seen := file.start, 0; at < end; {
		length := int(data[at])
		if length == 0 { // No record crosses into the next sector.
			at += isoSector - at%isoSector
			continue
		}
		if at+length > end || length <= isoRecordNameSizeAt || length <= isoRecordNameSizeAt+int(data[at+isoRecordNameSizeAt]) {
			return errBadISO
		}
		// The first two are the folder itself and its parent.
		if seen++; seen > 2 {
			if err := image.visit(at); err != nil {
				return err
			}
		}
		at += length
	}
	return nil
}

// read returns the content of the first file of that name, in any folder.
func (image *isoImage) read(name string) (content []byte, found bool) {
	for _, file := range image.files {
		if file.name == name && file.size > 0 {
			return image.data[file.start:][:file.size], true
		}
	}
	return nil, false
}

// replace gives every file of that name a new content. It also finds the short
// names under which the same files appear outside Joliet.
func (image *isoImage) replace(name string, content []byte) {
	named := map[int]bool{}
	for _, file := range image.files {
		if file.name == name && file.size > 0 {
			named[file.start] = true
		}
	}
	image.pad()
	sector := len(image.data) / isoSector
	image.data = append(image.data, content...)
	image.pad()
	for _, file := range image.files {
		if named[file.start] && file.size > 0 {
			image.putNumber(file.record+isoRecordExtentAt, sector)
			image.putNumber(file.record+isoRecordSizeAt, len(content))
		}
	}
	for _, descriptor := range image.descriptors {
		image.putNumber(descriptor+isoVolumeSizeAt, len(image.data)/isoSector)
	}
}

func (image *isoImage) pad() {
	image.data = append(image.data, make([]byte, -len(image.data)&(isoSector-1))...)
}

func (image *isoImage) putNumber(at, value int) {
	number := uint32(value) //nolint:gosec // A config drive is far smaller than 4 GiB.
	binary.LittleEndian.PutUint32(image.data[at:], number)
	binary.BigEndian.PutUint32(image.data[at+4:], number)
}
