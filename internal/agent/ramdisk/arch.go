package ramdisk

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
)

// architecture is a kind of processor that a ramdisk can be built for.
type architecture struct {
	// name is Debian's and Go's; uname is the kernel's.
	name, uname string
	machine     elf.Machine
	// uefi ends the names of loaders, and grubPlatform names GRUB's folder.
	uefi, grubPlatform string
	// maxSize limits the kernel and the ramdisk together, before any addition.
	maxSize int64
	// modules are wanted on this architecture alone.
	modules []string
}

var architectures = []architecture{
	{"amd64", "x86_64", elf.EM_X86_64, "x64", "x86_64-efi", 80_000_000, []string{"drivers/hwmon/coretemp.", "drivers/hwmon/k10temp."}},
	// Debian's arm64 kernel is not compressed, and is three times the size.
	{"arm64", "aarch64", elf.EM_AARCH64, "aa64", "arm64-efi", 110_000_000, []string{
		"drivers/char/ipmi/ipmi_ssif.", "drivers/i2c/busses/i2c-designware", "drivers/i2c/busses/i2c-xgene", "drivers/i2c/busses/i2c-thunderx.",
		"drivers/usb/host/xhci-plat", "drivers/usb/host/ehci-platform.",
	}},
}

func findArchitecture(name string) (architecture, error) {
	name = cmp.Or(name, "amd64")
	i := slices.IndexFunc(architectures, func(a architecture) bool { return a.name == name || a.uname == name })
	if i < 0 {
		return architecture{}, fmt.Errorf("cannot build for %q: the architectures are amd64 and arm64", name)
	}
	return architectures[i], nil
}

// libraryDir is where Debian's dynamic linker looks without being told.
func (a architecture) libraryDir() string { return "usr/lib/" + a.uname + "-linux-gnu" }
