package tenant

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
)

//go:embed init.sh
var initScript string

// modules drive the lab's disks, both kinds of config drive and the power button.
var modules = []string{"nvme", "ahci", "sd_mod", "isofs", "vfat", "nls_cp437", "nls_ascii", "button", "evdev"}

func initramfs(ctx context.Context, kernel ramdisk.Kernel) ([]byte, error) {
	settings := fmt.Sprintf("BOOTED=%s\nDATA_WRITTEN=%s\nDATA_KEPT=%s\nREADY=%s\nDATA_LINE=%s\nDATA_SIZE=%d\n",
		Booted, DataWritten, DataKept, Ready, dataLine, dataSize)
	return Initramfs(ctx, kernel, modules, cpio.StaticFile("init", initScript, 0o755), cpio.StaticFile("settings", settings, 0o644))
}

// Initramfs returns an archive of the files, /bin/busybox, and the modules under
// /modules in the order to load them. It is left uncompressed: under emulation,
// reading it is quicker than unpacking it.
func Initramfs(ctx context.Context, kernel ramdisk.Kernel, modules []string, files ...cpio.Record) ([]byte, error) {
	busybox, err := os.ReadFile("/bin/busybox")
	if err != nil {
		return nil, fmt.Errorf("the package busybox-static is needed: %w", err)
	}
	records := append([]cpio.Record{
		cpio.Directory("bin", 0o755),
		cpio.Directory("modules", 0o755),
		cpio.StaticFile("bin/busybox", string(busybox), 0o755),
	}, files...)
	paths, err := modulePaths(ctx, kernel, modules)
	if err != nil {
		return nil, err
	}
	for i, path := range paths {
		module, err := ramdisk.ReadModule(path)
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		// The numbers make the shell's order the order of loading.
		records = append(records, cpio.StaticFile(fmt.Sprintf("modules/%02d-%s.ko", i, name), string(module), 0o644))
	}

	var archive bytes.Buffer
	writer := cpio.Newc.Writer(&archive)
	if err := cpio.WriteRecords(writer, records); err != nil {
		return nil, err
	}
	if err := cpio.WriteTrailer(writer); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}

// modulePaths lists the modules' files, each after those that it needs.
func modulePaths(ctx context.Context, kernel ramdisk.Kernel, modules []string) ([]string, error) {
	output, err := run(ctx, "", append([]string{
		"modprobe", "--config", os.DevNull, "--dirname", kernel.Root, "--set-version", kernel.Version, "--show-depends", "--all",
	}, modules...)...)
	if err != nil {
		return nil, err
	}
	var paths []string
	for line := range strings.Lines(output) {
		path, ok := strings.CutPrefix(strings.TrimSpace(line), "insmod ")
		if ok && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
