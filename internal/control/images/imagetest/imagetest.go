// Package imagetest makes small disk images with the tools that real ones are
// made with: sfdisk, mkfs.vfat, mtools and qemu-img.
package imagetest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/boot/media/signedtest"
)

// Size is that of each disk, in bytes.
const Size = 4 << 20

// Debian returns the files of an EFI system partition like that of Debian's cloud images.
func Debian(t testing.TB) map[string][]byte {
	shim := signedtest.Program(t, signedtest.Microsoft)
	return map[string][]byte{
		"EFI/BOOT/BOOTX64.EFI":   shim,
		"EFI/debian/shimx64.efi": shim,
		"EFI/debian/grubx64.efi": signedtest.Program(t, signedtest.Debian),
		"EFI/debian/BOOTX64.CSV": []byte("shimx64.efi,debian,,This is the boot entry for debian\n"),
	}
}

// Unsigned returns the files of one whose only loader has no signature.
func Unsigned(t testing.TB) map[string][]byte {
	return map[string][]byte{"EFI/BOOT/BOOTX64.EFI": signedtest.Program(t)}
}

// Raw returns the path of a GPT disk. It has an EFI system partition unless esp is nil.
func Raw(t testing.TB, esp map[string][]byte, biosCode bool) string {
	t.Helper()
	const espAt = 1 << 20
	disk := disktest.Blank(t, Size)
	table := "label: gpt\nstart=3MiB, size=900KiB, type=linux\n"
	if esp != nil {
		table += "start=1MiB, size=2MiB, type=uefi\n"
	}
	disktest.Run(t, table, "sfdisk", "--no-reread", "--no-tell-kernel", disk)
	if biosCode {
		disktest.Poke(t, disk, 0, []byte("\xeb\x63\x90"))
	}
	if esp == nil {
		return disk
	}
	volume := filepath.Join(t.TempDir(), "esp")
	disktest.Run(t, "", "mkfs.vfat", "-C", volume, "2048")
	tree := t.TempDir()
	for name, content := range esp {
		disktest.Must(t, os.MkdirAll(filepath.Join(tree, filepath.Dir(name)), 0o700))
		disktest.Must(t, os.WriteFile(filepath.Join(tree, name), content, 0o600))
	}
	if len(esp) > 0 {
		disktest.Run(t, "", "mcopy", "-s", "-i", volume, filepath.Join(tree, "EFI"), "::")
	}
	disktest.Poke(t, disk, espAt, disktest.Read(t, volume))
	return disk
}

// Convert returns the path of what qemu-img makes of a raw image, given options such as "-O", "qcow2".
func Convert(t testing.TB, raw string, options ...string) string {
	t.Helper()
	converted := filepath.Join(t.TempDir(), "converted")
	disktest.Run(t, "", "qemu-img", append(append([]string{"convert", "-f", "raw"}, options...), raw, converted)...)
	return converted
}
