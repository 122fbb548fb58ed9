// Package ramdisk builds the kernel and initramfs that the agent runs in, from
// Debian's packages and without root.
package ramdisk

import (
	"fmt"
	"io"
)

// Options say what to build from and where to. Every field has a default.
type Options struct {
	// AgentPath is a static ingot-agent. The default is the one beside the
	// running program, or else the one on PATH.
	AgentPath string
	// KernelDeb is a Debian kernel package. The default is the one that
	// linux-image-amd64 depends on, downloaded once.
	KernelDeb string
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
