//go:build guest

package layouts

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
	"github.com/ingot-metal/ingot/test/labtest"
)

//go:embed testdata/init.sh
var initScript string

const (
	motd     = "hello from the root file system"
	grubMenu = "search -s -l tenant-root\n" +
		"linux /boot/kernel console=ttyS0 quiet mitigations=off cryptomgr.notests nokaslr no_timer_check\ninitrd /boot/initrd\nboot\n"
	// espSerial is the UUID 1234-ABCD.
	espSerial = "1234ABCD"
)

// buildSystem makes the tree that every image starts from, and unpacks the
// tools that images carry. They are not installed, since mdadm would then
// assemble arrays on this computer.
func buildSystem(ctx context.Context, dir string) error {
	script := exec.CommandContext(ctx, "sh", "-ec", `apt-get -qq download mdadm grub2-common; for deb in *.deb; do dpkg-deb -x "$deb" tools; done; mkdir -p system/boot system/etc`)
	script.Dir = dir
	if output, err := script.CombinedOutput(); err != nil {
		return fmt.Errorf("fetching mdadm and grub-install: %w\n%s", err, output)
	}
	mdadm := filepath.Join(dir, "tools/usr/sbin/mdadm")
	if _, err := os.Stat(mdadm); err != nil {
		mdadm = filepath.Join(dir, "tools/sbin/mdadm")
	}
	files, err := withLibraries(mdadm, "/bin/mdadm")
	if err != nil {
		return err
	}
	records := []cpio.Record{cpio.StaticFile("init", initScript, 0o755)}
	for name, content := range files {
		parts := strings.Split(name[1:], "/")
		for i := 1; i < len(parts); i++ {
			records = append(records, cpio.Directory(filepath.Join(parts[:i]...), 0o755))
		}
		records = append(records, cpio.StaticFile(name[1:], string(content), 0o755))
	}
	kernel, err := ramdisk.UnpackKernel(ctx, ramdisk.Options{})
	if err != nil {
		return err
	}
	modules := []string{"nvme", "ahci", "sd_mod", "ext4", "isofs", "vfat", "nls_cp437", "nls_ascii", "raid0", "raid1"}
	initrd, err := tenant.Initramfs(ctx, kernel, modules, records...)
	if err != nil {
		return err
	}
	vmlinuz, err := os.ReadFile(kernel.Image)
	if err != nil {
		return err
	}
	return writeTree(filepath.Join(dir, "system"), map[string][]byte{
		"boot/kernel": vmlinuz, "boot/initrd": initrd, "etc/motd": []byte(motd), "etc/fstab": []byte("LABEL=tenant-root / ext4 defaults 0 1\n"),
	})
}

// withLibraries returns a program, under a new name, and its libraries.
func withLibraries(program, name string) (map[string][]byte, error) {
	listed, err := exec.Command("ldd", program).Output()
	if err != nil {
		return nil, fmt.Errorf("ldd %s: %w", program, err)
	}
	files := map[string][]byte{}
	files[name], err = os.ReadFile(program)
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(listed), -1) {
		content, unread := os.ReadFile(library)
		files[library], err = content, errors.Join(err, unread)
	}
	return files, err
}

func writeTree(root string, files map[string][]byte) (err error) {
	for name, content := range files {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o755))
	}
	return err
}

// newRoot returns a tree of the system with further files.
func newRoot(t *testing.T, files map[string][]byte) string {
	root := filepath.Join(t.TempDir(), "root")
	dt.Run(t, "", "cp", "-r", filepath.Join(os.Getenv(labtest.AssetsVariable), "system"), root)
	dt.Must(t, writeTree(root, files))
	return root
}

// ext4 returns a partition image.
func ext4(t *testing.T, root string, mib int64) string {
	path := dt.Blank(t, mib*disk.MiB)
	dt.Run(t, "", "mkfs.ext4", "-qF", "-b", "4096", "-L", "tenant-root", "-d", root, path)
	return path
}

// vendorLoader returns a distribution's EFI folder. It lacks the loader for
// removable media, so only a boot entry can start it. Its CSV has no byte-order mark.
func vendorLoader(t *testing.T, prefix string) map[string][]byte {
	loader := dt.File(t, nil)
	dt.Run(t, "", "grub-mkimage", "-O", "x86_64-efi", "-p", "/", "-c", dt.File(t, []byte(grubMenu)), "-o", loader,
		"part_gpt", "ext2", "mdraid1x", "search", "linux", "boot")
	return map[string][]byte{
		prefix + "EFI/tenant/start.efi":   dt.Read(t, loader),
		prefix + "EFI/tenant/BOOTX64.CSV": []byte(strings.Join(strings.Split("start.efi,Tenant,,The tenant\n", ""), "\x00") + "\x00"),
	}
}

// wholeDisk returns an image with an EFI system partition and a root file system.
func wholeDisk(t *testing.T) string {
	loaders, esp, image := t.TempDir(), dt.Blank(t, 8*disk.MiB), dt.Blank(t, 74*disk.MiB)
	dt.Must(t, writeTree(loaders, vendorLoader(t, "")))
	dt.Run(t, "", "mkfs.vfat", "-i", espSerial, "-n", "TENANT-ESP", esp)
	dt.Run(t, "", "mcopy", "-s", "-i", esp, filepath.Join(loaders, "EFI"), "::")
	dt.Run(t, "label: gpt\n1M,8M,U\n9M,64M,L\n", "sfdisk", "-q", image)
	dt.Poke(t, image, disk.MiB, dt.Read(t, esp))
	dt.Poke(t, image, 9*disk.MiB, dt.Read(t, ext4(t, newRoot(t, nil), 64)))
	return image
}

// withGRUB returns a tree that has Debian's grub-install and a menu, but no boot loader.
func withGRUB(t *testing.T) string {
	files, err := withLibraries(filepath.Join(os.Getenv(labtest.AssetsVariable), "tools/usr/sbin/grub-install"), "/usr/sbin/grub-install")
	dt.Must(t, err)
	files["boot/grub/grub.cfg"] = []byte(grubMenu)
	root := newRoot(t, files)
	dt.Run(t, "", "cp", "-r", "--parents", "/usr/lib/grub/i386-pc", root)
	return root
}

func qcow2(t *testing.T, raw string, options ...string) string {
	dt.Run(t, "", "qemu-img", append(append([]string{"convert", "-f", "raw", "-O", "qcow2"}, options...), raw, raw+".qcow2")...)
	return raw + ".qcow2"
}
