package image

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/ingot-metal/ingot/internal/agent/disk"
)

// maxPackedDrive allows for base64 around a drive that does not compress.
const maxPackedDrive = disk.MaxConfigDrive * 3 / 2

func (w Writer) loadConfigDrive(ctx context.Context, source string) ([]byte, error) {
	if !isURL(source) {
		return unpackConfigDrive([]byte(source))
	}
	packed, err := w.getSmall(ctx, source, maxPackedDrive)
	if err != nil {
		return nil, err
	}
	return unpackConfigDrive(packed)
}

// unpackConfigDrive takes gzip, with or without base64 around it.
func unpackConfigDrive(packed []byte) ([]byte, error) {
	var r io.Reader = bytes.NewReader(packed)
	if detect(packed) != "gzip" {
		r = base64.NewDecoder(base64.StdEncoding, r)
	}
	unzip, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("it is not gzipped and base64-encoded: %w", err)
	}
	return readLimited(unzip, disk.MaxConfigDrive)
}

func writeConfigDrive(ctx context.Context, dev *disk.Device, drive []byte) error {
	size := int64(len(drive))
	room, err := dev.ConfigDrivePartition(size)
	if err != nil {
		return err
	}
	if err := dev.Zero(ctx, room.Start, room.Size); err != nil {
		return err
	}
	_, err = dev.WriteAt(drive, room.Start)
	return err
}
