// Package boot is the ramdisk's init, and the test for running inside the ramdisk.
package boot

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// MarkerFile exists only in Ingot's ramdisk.
	MarkerFile = "/etc/ingot-ramdisk"
	// Modprobe is a link to the agent, which the kernel runs to get a module.
	// It is not at the default path, or the kernel would start it before init.
	Modprobe = "/usr/libexec/modprobe"
	// ManagerDir holds the programs of hardware managers.
	ManagerDir = "/usr/libexec/ingot-managers"
	// Path is where the ramdisk's programs are: added tools come before busybox.
	Path = "/usr/bin:/bin"

	securityDir = "/sys/kernel/security"
)

// KernelLockdown returns how far the kernel restricts even root: "none", or
// "integrity" as under Secure Boot. It is "" if the kernel does not say.
func KernelLockdown() string {
	modes, _ := os.ReadFile(securityDir + "/lockdown")
	_, rest, _ := strings.Cut(string(modes), "[")
	mode, _, _ := strings.Cut(rest, "]")
	return mode
}

// OnRamdiskRoot reports whether the root file system is in memory and is the
// one that Ingot built. A container, or an unpacked copy on a disk, is not.
func OnRamdiskRoot() bool {
	var root unix.Statfs_t
	if unix.Statfs("/", &root) != nil || root.Type != unix.TMPFS_MAGIC && root.Type != unix.RAMFS_MAGIC {
		return false
	}
	_, err := os.Stat(MarkerFile)
	return err == nil
}

// InRamdisk reports whether this process is the agent of a machine that booted
// Ingot's ramdisk: on that root, and started by the same program as init, in
// the machine's own process namespace.
func InRamdisk() bool {
	if !OnRamdiskRoot() || os.Getppid() != 1 {
		return false
	}
	// The kernel gives its first process namespace this fixed number.
	if ns, _ := os.Readlink("/proc/self/ns/pid"); ns != "pid:[4026531836]" {
		return false
	}
	first, err := os.Stat("/proc/1/exe")
	if err != nil {
		return false
	}
	self, err := os.Stat("/proc/self/exe")
	return err == nil && os.SameFile(first, self)
}
