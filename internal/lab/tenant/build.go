package tenant

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
)

// Format is an image format, spelt as qemu-img spells it.
type Format string

// The formats that Build writes.
const (
	Raw   Format = "raw"
	QCOW2 Format = "qcow2"
)

// FileName is the name of the image in that format.
func (f Format) FileName() string { return "tenant." + string(f) }

const (
	grubBootSector = "/usr/lib/grub/i386-pc/boot.img"
	grubConfig     = "search -s -f /kernel\n" +
		"linux /kernel console=ttyS0 quiet mitigations=off cryptomgr.notests nokaslr no_timer_check\n" +
		"initrd /initrd\nboot\n"
)

// Build writes the image to dir in both formats. It mounts nothing, and has the
// kernel and the loaders of a ramdisk with those options.
func Build(ctx context.Context, options ramdisk.Options, dir string) error {
	kernel, err := ramdisk.UnpackKernel(ctx, options)
	if err != nil {
		return err
	}
	loaders, err := ramdisk.SignedLoaders(ctx, options)
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp(dir, "parts")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := buildParts(ctx, kernel, loaders, work); err != nil {
		return err
	}
	image, err := assemble(work)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, Raw.FileName()), image, 0o644); err != nil {
		return err
	}
	span := func(number, start, end int) string {
		return fmt.Sprintf("--new=%d:%d:%d", number, start/sector, end/sector-1)
	}
	return runAll(ctx, dir, [][]string{
		{"sgdisk", "--set-alignment=1", span(1, grubStart, espStart), "--typecode=1:ef02",
			span(2, espStart, dataStart), "--typecode=2:ef00", span(3, dataStart, dataEnd), Raw.FileName()},
		{"qemu-img", "convert", "-f", "raw", "-O", "qcow2", Raw.FileName(), QCOW2.FileName()},
	})
}

// buildParts writes core.img, which is GRUB for BIOS, and the file system esp.
func buildParts(ctx context.Context, kernel ramdisk.Kernel, loaders ramdisk.Loaders, work string) error {
	initrd, err := initramfs(ctx, kernel)
	if err != nil {
		return err
	}
	vmlinuz, err := os.ReadFile(kernel.Image)
	if err != nil {
		return err
	}
	files := map[string][]byte{
		"kernel": vmlinuz, "initrd": initrd, "grub.cfg": []byte(grubConfig), "BOOTX64.EFI": loaders.Shim, "grubx64.efi": loaders.GRUB,
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(work, name), content, 0o644); err != nil {
			return err
		}
	}
	return runAll(ctx, work, [][]string{
		{"grub-mkimage", "-p", "/", "-c", "grub.cfg", "-O", "i386-pc", "-o", "core.img", "part_gpt", "fat", "search", "linux", "boot", "biosdisk"},
		{"mkfs.vfat", "-C", "esp", strconv.Itoa((dataStart - espStart) / 1024)},
		{"mmd", "-i", "esp", "::EFI", "::EFI/BOOT", "::grub"},
		{"mcopy", "-i", "esp", "BOOTX64.EFI", "grubx64.efi", "::EFI/BOOT"},
		{"mcopy", "-i", "esp", "grub.cfg", "::grub"},
		{"mcopy", "-i", "esp", "kernel", "initrd", "::"},
	})
}

// assemble returns the image without its partition tables. It does the work of
// grub-bios-setup, which insists on a real device.
func assemble(work string) ([]byte, error) {
	image := make([]byte, imageSize)
	for _, part := range []struct {
		path       string
		start, end int
	}{
		{grubBootSector, 0, sector},
		{filepath.Join(work, "core.img"), grubStart, espStart},
		{filepath.Join(work, "esp"), espStart, dataStart},
	} {
		content, err := os.ReadFile(part.path)
		if err != nil {
			return nil, err
		}
		if len(content) > part.end-part.start {
			return nil, fmt.Errorf("%s does not fit its place in the image", part.path)
		}
		copy(image[part.start:], content)
	}
	clear(image[bootCodeSize:sector])
	// The boot sector names the first sector of core.img, and that one the rest.
	const firstSectorField, restField = 92, grubStart + 500
	binary.LittleEndian.PutUint64(image[firstSectorField:], grubStart/sector)
	binary.LittleEndian.PutUint64(image[restField:], grubStart/sector+1)
	return image, nil
}

func runAll(ctx context.Context, dir string, commands [][]string) error {
	for _, command := range commands {
		if _, err := run(ctx, dir, command...); err != nil {
			return err
		}
	}
	return nil
}

// run returns a tool's output. Debian keeps several of the tools off an
// ordinary user's PATH, although they need no root.
func run(ctx context.Context, dir string, command ...string) (string, error) {
	for _, name := range []string{command[0], "/usr/sbin/" + command[0], "/sbin/" + command[0]} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, path, command[1:]...)
		cmd.Dir, cmd.Stderr = dir, &stderr
		output, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("%s: %w: %s", command[0], err, bytes.TrimSpace(stderr.Bytes()))
		}
		return string(output), nil
	}
	return "", fmt.Errorf("%s is not installed: run scripts/install-packages", command[0])
}
