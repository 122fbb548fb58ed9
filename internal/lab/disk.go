package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// pattern stands for what an earlier owner left on a disk. It has no zero byte.
const pattern = "LEFT-BY-ANOTHER\n"

// chunkSize is how much of a disk is in memory while it is filled or checked.
const chunkSize = 1 << 20

// A Disk is a machine's disk as a file, read and written from outside the guest.
type Disk struct {
	Path string
	// Size is in bytes.
	Size int64
}

// Read returns the whole disk.
func (d Disk) Read() ([]byte, error) { return os.ReadFile(d.Path) }

// Write puts content at the start of the disk.
func (d Disk) Write(content []byte) error {
	file, err := os.OpenFile(d.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err := file.Write(content); err != nil {
		file.Close()
		return err
	}
	return file.Close()
}

// Fill covers the disk with a pattern, so that a range that an image write or
// an erase skips does not pass for zeros.
func (d Disk) Fill() error {
	file, err := os.OpenFile(d.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	chunk := bytes.Repeat([]byte(pattern), chunkSize/len(pattern))
	for left := d.Size; left > 0 && err == nil; left -= chunkSize {
		_, err = file.Write(chunk[:min(left, chunkSize)])
	}
	return errors.Join(err, file.Close())
}

// CheckErased fails unless every byte of the disk is zero.
func (d Disk) CheckErased() error {
	file, err := os.Open(d.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size != d.Size {
		return fmt.Errorf("%s has %d bytes, not %d", d.Path, size, d.Size)
	}
	buffer := make([]byte, chunkSize)
	for start := int64(0); start < size; start += chunkSize {
		chunk := buffer[:min(size-start, chunkSize)]
		if _, err := file.ReadAt(chunk, start); err != nil {
			return err
		}
		if at := slices.IndexFunc(chunk, func(b byte) bool { return b != 0 }); at >= 0 {
			return fmt.Errorf("%s is not erased: at offset %d it holds %q", d.Path, start+int64(at), chunk[at:min(at+32, len(chunk))])
		}
	}
	return nil
}

// CheckUnbootable fails if firmware could find a way into the disk: a boot
// signature, or a GPT header in either of the two sectors where it looks for one.
func (d Disk) CheckUnbootable() error {
	const sector = 512
	content, err := d.Read()
	if err != nil {
		return err
	}
	if bytes.HasSuffix(content[:sector], []byte{0x55, 0xaa}) {
		return fmt.Errorf("%s has a boot signature", d.Path)
	}
	for _, at := range []int{sector, len(content) - sector} {
		if bytes.HasPrefix(content[at:], []byte("EFI PART")) {
			return fmt.Errorf("%s has a GPT header in sector %d", d.Path, at/sector)
		}
	}
	return nil
}
