// Package tenant builds the disk image that the lab deploys: a tiny Linux
// system that boots under BIOS, UEFI and Secure Boot, prints its config drive,
// keeps data on its disk, and runs until its power button is pressed.
package tenant

import (
	"bytes"
	"fmt"
)

// What the tenant prints on its serial console, in this order. Its config
// drive follows Booted. Each boot prints one of DataWritten and DataKept.
const (
	Booted      = "TENANT-BOOTED"
	DataWritten = "TENANT-DATA-WRITTEN"
	DataKept    = "TENANT-DATA-KEPT"
	Ready       = "TENANT-READY"
)

// SecureBoot is the line of its kernel that the tenant repeats after Booted, if there is one.
const SecureBoot = "secureboot: Secure boot enabled"

// The layout of the image, in bytes. The first partition holds GRUB for BIOS,
// the second is the EFI system partition, and the third is for the tenant's
// data. The third is all zeros, which qcow2 stores as a hole.
const (
	sector = 512
	mib    = 1 << 20

	bootCodeSize = 440
	grubStart    = 34 * sector
	espStart     = 1 * mib
	dataStart    = 25 * mib
	dataEnd      = 29 * mib
	imageSize    = 30 * mib

	dataLine = "TENANT-SECRET-1"
	dataSize = 1 * mib
)

// Data returns what the tenant writes to its disk.
func Data() []byte { return bytes.Repeat([]byte(dataLine+"\n"), dataSize/(len(dataLine)+1)) }

// CheckDisk fails unless disk holds the raw image, its zero ranges included,
// with the tenant's data on top. It leaves out the two partition tables, which
// a deploy must change to fit the disk and to add the config drive.
func CheckDisk(disk, image []byte) error {
	if len(image) != imageSize || len(disk) < imageSize {
		return fmt.Errorf("a disk of %d bytes and an image of %d are not the tenant's", len(disk), len(image))
	}
	want := bytes.Clone(image)
	copy(want[dataStart:], Data())
	for _, span := range [][2]int{{0, bootCodeSize}, {grubStart, imageSize - 33*sector}} {
		for at := span[0]; at < span[1]; at++ {
			if disk[at] != want[at] {
				return fmt.Errorf("at offset %d the disk holds %q, not %q", at, disk[at:at+16], want[at:at+16])
			}
		}
	}
	return nil
}
