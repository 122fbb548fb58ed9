// Package peerboot boots a QEMU guest into the Debian root that
// scripts/peers/install builds, so that no image of it need be made.
package peerboot

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
)

//go:embed init.sh
var initScript string

var modules = strings.Fields(`virtio_pci virtio_net virtio_rng virtio_blk virtio_scsi 9p 9pnet_virtio overlay
	nvme ahci sd_mod sg xhci_pci usb_storage usbhid vfat isofs nls_cp437 nls_ascii efivarfs`)

// Share returns QEMU's arguments that show the root to the guest, read-only.
func Share() []string {
	return []string{"-virtfs", "local,mount_tag=root,security_model=none,readonly=on,path=" + cmp.Or(os.Getenv("PEERS_ROOT"), "/var/cache/ironic-peers")}
}

// Archive packs records. An initramfs can be several archives, one after another.
func Archive(records ...cpio.Record) ([]byte, error) {
	var out bytes.Buffer
	writer := cpio.Newc.Writer(&out)
	if err := cpio.WriteRecords(writer, records); err != nil {
		return nil, err
	}
	err := cpio.WriteTrailer(writer)
	return out.Bytes(), err
}

// Initramfs returns one that mounts a writable view of the root at /new, and
// then has busybox run script as the first process.
func Initramfs(ctx context.Context, kernel ramdisk.Kernel, script string) ([]byte, error) {
	plan, err := exec.CommandContext(ctx, "/sbin/modprobe", append([]string{
		"--config", os.DevNull, "--dirname", kernel.Root, "--set-version", kernel.Version, "--show-depends", "--all",
	}, modules...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("modprobe: %w", err)
	}
	type file struct{ name, source string }
	files := []file{{"bin/busybox", "/bin/busybox"}}
	for line := range strings.Lines(string(plan)) {
		path, ok := strings.CutPrefix(strings.TrimSpace(line), "insmod ")
		if ok && !slices.ContainsFunc(files, func(f file) bool { return f.source == path }) {
			files = append(files, file{fmt.Sprintf("modules/%03d-%s", len(files), filepath.Base(path)), path})
		}
	}
	records := []cpio.Record{cpio.Directory("bin", 0o755), cpio.Directory("modules", 0o755), cpio.StaticFile("init", initScript+script, 0o755)}
	for _, f := range files {
		content, err := os.ReadFile(f.source)
		if err != nil {
			return nil, err
		}
		records = append(records, cpio.StaticFile(f.name, string(content), 0o755))
	}
	return Archive(records...)
}
