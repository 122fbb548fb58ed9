package image

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const (
	// maxPackedDrive allows for base64 around a drive that does not compress.
	maxPackedDrive = disk.MaxConfigDrive * 3 / 2
	// fatOverhead is ample for a FAT's own records.
	// Each file may add a half-used cluster.
	fatOverhead = 256 << 10
)

// configDrive is a file system image or, where Linux could not mount that from
// the disk's large sectors, its files.
type configDrive struct {
	image []byte
	files map[string][]byte
}

// loadConfigDrive returns nil if there is none.
func (w Writer) loadConfigDrive(ctx context.Context, args proto.WriteImageArgs, sectorSize int64) (drive *configDrive, err error) {
	source := cmp.Or(args.ConfigDrive, args.Image.ConfigDrive)
	if source == "" {
		return nil, nil
	}
	packed := []byte(source)
	if isURL(source) {
		if packed, err = w.getSmall(ctx, source, maxPackedDrive); err != nil {
			return nil, err
		}
	}
	image, err := unpackConfigDrive(packed)
	if err != nil {
		return nil, err
	}
	switch fs := disk.Identify(image); {
	case !strings.EqualFold(fs.Label, disk.ConfigDriveLabel):
		return nil, errors.New("it is not an ISO 9660 or FAT image labelled config-2")
	case fs.BlockSize >= sectorSize:
		return &configDrive{image: image}, nil
	default:
		files, err := readFiles(image, fs.Kind)
		if err != nil {
			return nil, fmt.Errorf("a disk with %d-byte sectors needs its files in a new FAT, but they cannot be read: %w", sectorSize, err)
		}
		return &configDrive{files: files}, nil
	}
}

// unpackConfigDrive takes gzip, with or without base64 around it.
func unpackConfigDrive(packed []byte) ([]byte, error) {
	var r io.Reader = bytes.NewReader(packed)
	if detect(packed) != formatGzip {
		r = base64.NewDecoder(base64.StdEncoding, r)
	}
	unzip, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("it is not gzipped and base64-encoded: %w", err)
	}
	return readLimited(unzip, disk.MaxConfigDrive)
}

// size is the least room that the drive needs.
func (c *configDrive) size() int64 {
	if c.image != nil {
		return int64(len(c.image))
	}
	size := int64(fatOverhead)
	for _, content := range c.files {
		size += int64(len(content)) + 4096
	}
	return min(size, disk.MaxConfigDrive)
}

func (c *configDrive) write(ctx context.Context, dev *disk.Device, room disk.Extent) error {
	if err := dev.Zero(ctx, room.Start, room.Size); err != nil {
		return err
	}
	if c.image == nil {
		return makeSmallFAT(dev, room, disk.ConfigDriveLabel, c.files)
	}
	_, err := dev.WriteAt(c.image, room.Start)
	return err
}
