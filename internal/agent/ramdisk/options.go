// Package ramdisk builds the kernel and initramfs that the agent runs in, from
// Debian's packages and without root.
package ramdisk

import (
	"fmt"
	"io"
)

// Options say what to build from and where to. Every field has a default.
type Options struct {
	// Arch is amd64, the default, or arm64.
	Arch string
	// AgentPath is ingot-agent for Arch. The default is the one beside
	// the running program, or else the one on PATH; for another architecture
	// than this machine's it is named ingot-agent-ARCH.
	AgentPath string
	// KernelDeb is a Debian kernel package. The default is the one that
	// linux-image-ARCH depends on in Debian 13, downloaded once.
	KernelDeb string
	// Files are SOURCE:/TARGET, each a file or a folder.
	Files []string
	// Firmware are folders laid out as /lib/firmware, single files, or Debian packages.
	Firmware []string
	// Tools are programs for /usr/bin, added with their shared libraries: NAME
	// or PATH on this machine, or PACKAGE:NAME from Debian.
	Tools []string
	// Managers are the programs of hardware managers.
	Managers []string
	// Modules are names of further kernel modules.
	Modules []string
	// OutDir defaults to the working directory.
	OutDir string
	// CacheDir defaults to ingot/ramdisk in the user's cache folder.
	CacheDir string
	// Progress gets a line before each slow stage.
	Progress io.Writer
}

func (o Options) report(format string, args ...any) {
	if o.Progress != nil {
		fmt.Fprintf(o.Progress, format+"\n", args...)
	}
}
