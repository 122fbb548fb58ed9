package image

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat12"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/fat32"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/sys/fat"
)

const (
	// maxDriveEntries also ends a walk through folders that contain themselves.
	maxDriveEntries = 500
	maxName         = 255
)

// section shows a range of bytes to go-diskfs as a file.
type section struct {
	*io.SectionReader
	to io.WriterAt
}

func (section) Close() error               { return nil }
func (section) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

func (s section) WriteAt(p []byte, off int64) (int, error) {
	if s.to == nil || off < 0 || off+int64(len(p)) > s.Size() {
		return 0, errors.New("the file system is full")
	}
	return s.to.WriteAt(p, off)
}

// makeFAT32 formats a partition with the disk's own sector size.
func makeFAT32(dev *disk.Device, room disk.Extent, label string) error {
	store := section{io.NewSectionReader(dev, room.Start, room.Size), io.NewOffsetWriter(dev, room.Start)}
	_, err := fat32.Create(file.New(store, false), room.Size, 0, dev.SectorSize, label, false)
	return err
}

// makeSmallFAT writes a FAT12 or FAT16 that holds the files. The room must be zeros.
func makeSmallFAT(dev *disk.Device, room disk.Extent, label string, files map[string][]byte) error {
	volume := fat.Volume{Size: min(room.Size, disk.MaxConfigDrive), SectorSize: dev.SectorSize, Label: label, Serial: rand.Uint32(), Files: files} //nolint:gosec // The serial is no secret.
	parts, err := volume.Layout()
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := dev.WriteAt(part.Data, room.Start+part.Offset); err != nil {
			return err
		}
	}
	return nil
}

// readFiles returns the regular files of an ISO 9660 or FAT image by path.
func readFiles(image []byte, kind string) (files map[string][]byte, err error) {
	defer func() {
		if p := recover(); p != nil { // the library trusts the sizes and offsets that it reads
			files, err = nil, errors.New("the file system is damaged")
		}
	}()
	volume, err := openImage(image, kind)
	if err != nil {
		return nil, err
	}
	files = map[string][]byte{}
	entries, left := 0, int64(disk.MaxConfigDrive)
	return files, fs.WalkDir(volume, ".", func(name string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case err != nil:
			return err
		case entries > maxDriveEntries:
			return fmt.Errorf("there are more than %d files and folders", maxDriveEntries)
		case !fs.ValidPath(name) || len(entry.Name()) > maxName:
			return fmt.Errorf("the name %.80q is too long, or leads out of the drive", name)
		case entry.IsDir():
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Size() == 0 { // the library cannot open an empty file on FAT
			files[name] = nil
			return err
		}
		f, err := volume.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		files[name], err = readLimited(f, left)
		left -= int64(len(files[name]))
		return err
	})
}

func openImage(image []byte, kind string) (fs.FS, error) {
	size := int64(len(image))
	store := file.New(section{SectionReader: io.NewSectionReader(bytes.NewReader(image), 0, size)}, true)
	if kind != "vfat" {
		return iso9660.Read(store, size, 0, 2048)
	}
	if volume, err := fat12.Read(store, size, 0, 512); err == nil {
		return volume, nil
	}
	if volume, err := fat16.Read(store, size, 0, 512); err == nil {
		return volume, nil
	}
	return fat32.Read(store, size, 0, 512)
}
