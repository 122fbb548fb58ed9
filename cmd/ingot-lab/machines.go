package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/ingot-metal/ingot/internal/lab"
)

const (
	mib = 1 << 20
	// maxDiskSize is generous, since a disk takes room only as it is written.
	maxDiskSize = 1 << 40

	// With --image, a disk has this much room beyond the image, and a machine
	// has the memory that a distribution needs.
	imageHeadroom  = 1 << 30
	imageMemoryMiB = 1024
)

// machineFlags are what a user chooses about the lab's machines.
type machineFlags struct {
	secureBoot bool
	// image is a file to deploy in place of the lab's tenant.
	image    string
	diskSize string
}

// specs describes one host of each kind.
func (f machineFlags) specs(ctx context.Context) ([]lab.Spec, error) {
	diskSize, err := f.diskBytes(ctx)
	if err != nil {
		return nil, err
	}
	uefi := lab.UEFIHost()
	uefi.SecureBoot = f.secureBoot
	specs := []lab.Spec{uefi, lab.BIOSHost()}
	for i := range specs {
		specs[i].DiskSize = diskSize
		if f.image != "" {
			specs[i].MemoryMiB = imageMemoryMiB
		}
	}
	return specs, nil
}

func (f machineFlags) diskBytes(ctx context.Context) (int64, error) {
	least, usual := int64(lab.DiskSize), int64(lab.DiskSize)
	if f.image != "" {
		size, err := virtualSize(ctx, f.image)
		if err != nil {
			return 0, fmt.Errorf("--image: %w", err)
		}
		least, usual = max(least, size), size+imageHeadroom
	}
	if f.diskSize == "" {
		return wholeMiB(usual), nil
	}
	size, err := humanize.ParseBytes(f.diskSize)
	if err != nil || size > maxDiskSize {
		return 0, fmt.Errorf("--disk-size %s: want a size such as 4GiB, and at most 1TiB", f.diskSize)
	}
	if int64(size) < least {
		return 0, fmt.Errorf("--disk-size %s: the image needs at least %dMiB", f.diskSize, wholeMiB(least)/mib)
	}
	return wholeMiB(int64(size)), nil
}

// wholeMiB rounds up.
func wholeMiB(size int64) int64 { return (size + mib - 1) / mib * mib }

// virtualSize is the size of an image once it is on a disk.
func virtualSize(ctx context.Context, image string) (int64, error) {
	// qemu-img would take some relative names for options or URLs.
	path, err := filepath.Abs(image)
	if err != nil {
		return 0, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a file, and the lab reaches no URL", image)
	}
	cmd := exec.CommandContext(ctx, "qemu-img", "info", "--output=json", path)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("qemu-img cannot read %s: %w", image, err)
	}
	var info struct {
		VirtualSize int64 `json:"virtual-size"`
	}
	if err := json.Unmarshal(output, &info); err != nil {
		return 0, fmt.Errorf("reading the answer of qemu-img: %w", err)
	}
	return info.VirtualSize, nil
}
