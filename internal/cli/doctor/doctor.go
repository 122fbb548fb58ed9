// Package doctor looks for what would keep a server on this host from working.
// It changes nothing.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// Result is the verdict of one check.
type Result string

// The results. Skipped says that nothing was learnt.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	Failed  Result = "failed"
	Skipped Result = "skipped"
)

// A Finding is one check and what came of it.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
}

func found(check string, result Result, format string, args ...any) Finding {
	return Finding{check, result, fmt.Sprintf(format, args...)}
}

// Options hold the flags of `ingot serve`, which win over the files and the
// environment as they do there, and what is known of a running server.
type Options struct {
	Files, Environment                    []string
	Listen, DataDir, RamdiskDir           string
	DHCPInterface, DHCPRange, BootAddress string

	// ConfigExtensions are the groups of options that drivers declare.
	ConfigExtensions []any

	// ServerAnswers is set if an API has answered the caller.
	ServerAnswers bool
	BMCs          []BMC
	// Patience is how long a BMC or a DHCP server gets to answer.
	Patience time.Duration
}

// Examine runs every check.
func Examine(ctx context.Context, o Options) []Finding {
	c, warnings, err := config.Load(o.Files, o.Environment, o.ConfigExtensions...)
	if err != nil {
		return []Finding{found("configuration", Failed, "%v", err)}
	}
	var findings []Finding
	for _, warning := range warnings {
		findings = append(findings, found("configuration", Warning, "%s", warning))
	}
	n := &c.Netboot
	n.Interface, n.Range, n.Address = cmp.Or(o.DHCPInterface, n.Interface), cmp.Or(o.DHCPRange, n.Range), cmp.Or(o.BootAddress, n.Address)
	dataDir := cmp.Or(o.DataDir, c.Default.StatePath)
	if n.RamdiskDir = cmp.Or(o.RamdiskDir, n.RamdiskDir); n.RamdiskDir == "" && dataDir != "" {
		n.RamdiskDir = filepath.Join(dataDir, "ramdisk")
	}
	ports, running := checkPorts(ctx, c, o)
	return slices.Concat(findings, []Finding{checkDataDir(dataDir)}, ports, checkBootFiles(c),
		[]Finding{checkDHCP(ctx, *n, running, o.Patience)}, checkCloud(ctx, c), checkBMCs(ctx, o.BMCs, c.Redfish, o.Patience))
}

func checkDataDir(dir string) Finding {
	const check = "data folder"
	if dir == "" {
		return found(check, Skipped, "none is named; give the flags or the --config-file of 'ingot serve'")
	}
	existing := dir
	info, err := os.Stat(existing)
	for errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
		info, err = os.Stat(existing)
	}
	switch {
	case err != nil:
		return found(check, Failed, "%v", err)
	case !info.IsDir():
		return found(check, Failed, "%s is not a folder", existing)
	case unix.Access(existing, unix.W_OK|unix.X_OK) != nil:
		return found(check, Failed, "this user cannot write in %s", existing)
	case existing != dir:
		return found(check, OK, "%s can be made", dir)
	}
	return found(check, OK, "%s is writable", dir)
}

func checkBootFiles(c *config.Config) []Finding {
	n := c.Netboot
	if !n.Serving() {
		return []Finding{found("boot files", Warning, "network boot is off, so no machine can run Ingot's agent; see --dhcp-interface and --boot-address")}
	}
	loaders := &media.Loaders{IPXEDir: n.IPXEDir, GRUBDir: n.GRUBDir, SignedDir: n.SignedDir()}
	// Another DHCP server may have an iPXE of its own, and only some nodes need GRUB.
	withoutIPXE := Warning
	if n.Interface != "" || n.Proxy {
		withoutIPXE = Failed
	}
	// With signed loaders, UEFI machines need iPXE only for another kernel than the agent's.
	if loaders.CheckSigned(model.X86) == nil && c.Conductor.DeployKernel == "" {
		withoutIPXE = Warning
	}
	verdict := func(check string, err error, otherwise Result, dir string) Finding {
		if err != nil {
			return found(check, otherwise, "%v", err)
		}
		return found(check, OK, "in %s", dir)
	}
	return []Finding{
		checkRamdisk(c),
		checkSecureBoot(c, loaders),
		verdict("iPXE for UEFI", loaders.CheckNetwork(model.IPXE, media.Firmware{Arch: model.X86, Mode: model.UEFI}), withoutIPXE, n.IPXEDir),
		verdict("iPXE for BIOS", loaders.CheckNetwork(model.IPXE, media.Firmware{Arch: model.X86, Mode: model.BIOS}), Warning, n.IPXEDir),
		verdict("GRUB for virtual media", loaders.CheckDisc(model.X86), Warning, n.GRUBDir),
	}
}

func checkRamdisk(c *config.Config) Finding {
	const check = "agent ramdisk"
	dir := c.Netboot.RamdiskDir
	switch {
	case c.Conductor.DeployKernel != "" && c.Conductor.DeployRamdisk != "":
		return found(check, Skipped, "[conductor] names another; 'ingot node validate' checks that")
	case dir == "":
		return found(check, Skipped, "neither --data-dir nor --ramdisk-dir is named")
	}
	for _, name := range []string{"ingot.kernel", "ingot.initramfs"} {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || unix.Access(path, unix.R_OK) != nil {
			return found(check, Failed, "%s is missing, empty or unreadable; run 'ingot ramdisk build --dir %s'", path, dir)
		}
	}
	return found(check, OK, "in %s", dir)
}
