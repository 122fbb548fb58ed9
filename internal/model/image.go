package model

import (
	"fmt"
	"slices"
	"strings"
)

// Image is a disk image in Ingot's library.
type Image struct {
	Record
	Name, Description, Owner string
	Public                   bool
	// Digest is the SHA-256 of the file, in hexadecimal, and Size its length.
	Digest   string
	Size     int64
	Contents ImageContents
}

// ImageContents is what was found in an image when it was added.
type ImageContents struct {
	// Format is raw or qcow2. Compression is gzip, xz or zstd if one is around it.
	Format      string `json:"format"`
	Compression string `json:"compression,omitempty"`
	// DiskSize is what the image takes up once it is written, in bytes.
	DiskSize int64 `json:"disk_size"`
	// FileSystem is set for a partition image, in which nothing else is looked at.
	FileSystem string `json:"file_system,omitempty"`
	// SectorSize is that of the disks which the partition table is made for.
	SectorSize int64 `json:"sector_size,omitempty"`
	// BIOS is set if the first sector has code for a BIOS to run.
	BIOS bool `json:"bios,omitempty"`
	// UEFI has the loader for each architecture that there is one for.
	UEFI []ImageLoader `json:"uefi,omitempty"`
	// UEFIFault says why there is none.
	UEFIFault string `json:"uefi_fault,omitempty"`
}

// ImageLoader is the program in an image that UEFI firmware would start.
type ImageLoader struct {
	Arch Arch   `json:"arch"`
	Path string `json:"path"`
	// Signers are the authorities that its signatures name. Nothing is verified.
	Signers []string `json:"signers,omitempty"`
	// Trusted is set if servers ship with one of those.
	Trusted bool `json:"trusted,omitempty"`
	// Unsigned says why Secure Boot would refuse it whatever keys are enrolled.
	Unsigned string `json:"unsigned,omitempty"`
}

// IsImageName reports whether an image_source is the name of an image in the library.
func IsImageName(source string) bool { return CheckName(source) == nil }

// Boots lists the firmware that can start a whole-disk image, with the keys that servers ship with.
func (c ImageContents) Boots() []string {
	boots := []string{}
	onX86 := len(c.UEFI) == 0 || slices.ContainsFunc(c.UEFI, func(loader ImageLoader) bool { return loader.Arch == X86 })
	if c.BIOS && onX86 {
		boots = append(boots, "BIOS")
	}
	for _, loader := range c.UEFI {
		firmware := string(loader.Arch) + " UEFI"
		if loader.Trusted && loader.Unsigned == "" {
			firmware += " with Secure Boot"
		}
		boots = append(boots, firmware)
	}
	return boots
}

// Warnings lists what would keep the image from booting on some machines.
func (c ImageContents) Warnings() []string {
	if c.FileSystem != "" {
		return []string{"It is one " + c.FileSystem + " file system, so a deploy needs instance_info.root_gb, and its loaders were not checked."}
	}
	warnings := []string{}
	if len(c.UEFI) == 0 {
		warnings = append(warnings, "It boots only under a BIOS: "+c.UEFIFault+".")
	} else if len(c.UEFI) == 1 && c.UEFI[0].Arch != X86 {
		warnings = append(warnings, fmt.Sprintf("It boots only on %s machines.", c.UEFI[0].Arch))
	} else if !c.BIOS {
		warnings = append(warnings, "It boots only under UEFI: it has no boot code for a BIOS.")
	}
	for _, loader := range c.UEFI {
		if loader.Unsigned != "" {
			warnings = append(warnings, "It does not boot with Secure Boot on: "+loader.Unsigned+".")
		} else if !loader.Trusted {
			warnings = append(warnings, fmt.Sprintf("With Secure Boot on, it boots only where the key of %q is enrolled.", strings.Join(loader.Signers, ", ")))
		}
	}
	if c.SectorSize > 512 {
		warnings = append(warnings, fmt.Sprintf("It is for disks with sectors of %d bytes only.", c.SectorSize))
	}
	return warnings
}

// CheckBoot says why a whole-disk image is sure not to boot on a machine.
func (c ImageContents) CheckBoot(arch Arch, mode BootMode, secureBoot bool) error {
	var built []Arch
	for _, loader := range c.UEFI {
		built = append(built, loader.Arch)
	}
	i := slices.Index(built, arch)
	switch {
	case i < 0 && len(built) > 0:
		return Invalid.Errorf("it is for %s, and the node's properties.cpu_arch is %s", Join(built), Shorten(string(arch), 40))
	case mode == BIOS && !c.BIOS:
		return Invalid.Errorf("it has no boot code for a BIOS, and the node's boot mode is bios")
	case mode == BIOS:
		return nil
	case i < 0:
		return Invalid.Errorf("%s, and the node's boot mode is uefi", c.UEFIFault)
	case secureBoot && c.UEFI[i].Unsigned != "":
		return Invalid.Errorf("%s, and the node has Secure Boot on", c.UEFI[i].Unsigned)
	}
	return nil
}

// cloudUsers maps a system's folder of loaders to the user of its cloud images.
var cloudUsers = map[string]string{
	"debian": "debian", "ubuntu": "ubuntu", "fedora": "fedora", "rocky": "rocky", "almalinux": "almalinux", "redhat": "cloud-user",
}

// User guesses who gets the SSH keys, or returns "".
func (c ImageContents) User() string {
	for _, loader := range c.UEFI {
		_, inEFI, _ := strings.Cut(strings.ToLower(loader.Path), "/")
		folder, _, _ := strings.Cut(inEFI, "/")
		if user := cloudUsers[folder]; user != "" {
			return user
		}
	}
	return ""
}
