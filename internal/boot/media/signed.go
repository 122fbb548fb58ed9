package media

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/sys/fat"
	"github.com/ingot-metal/ingot/internal/sys/reload"
)

// Under Secure Boot, firmware starts shim, which fetches GRUB from beside
// itself, and GRUB has shim check the kernel. With Secure Boot off the same
// programs check nothing, so the server need not know a machine's setting.

// Shim is the family of Debian's signed shim and GRUB. It is not stored with a
// payload: it stands in for the payload's own loader where it can.
const Shim model.Loader = "shim"

// The files that `ingot ramdisk build` puts beside the agent's kernel.
const (
	shimFile       = "ingot.shim"
	signedGRUBFile = "ingot.grub"
)

// signedFolders says where under SignedDir each architecture's loaders lie.
var signedFolders = map[model.Arch]string{model.X86: "", model.ARM: "arm64"}

// signedLoaders are the contents of the two files.
type signedLoaders struct{ shim, grub []byte }

func (l *Loaders) signedPath(arch model.Arch, file string) string {
	return filepath.Join(l.SignedDir, signedFolders[arch], file)
}

// CheckSigned says why a machine with Secure Boot on would get no loader that it accepts.
func (l *Loaders) CheckSigned(arch model.Arch) error {
	if _, known := signedFolders[arch]; !known || l.SignedDir == "" {
		return errors.New("there are no signed loaders")
	}
	return cmp.Or(
		checkSigned(l.signedPath(arch, shimFile), firmwareAuthorities...),
		checkSigned(l.signedPath(arch, signedGRUBFile), debianAuthority))
}

func (l *Loaders) hasSigned(arch model.Arch) bool { return l.CheckSigned(arch) == nil }

// CheckSignedKernel says why shim would refuse the kernel at path.
func CheckSignedKernel(path string) error { return checkSigned(path, debianAuthority) }

// UsesShim reports whether UEFI firmware gets shim to boot a payload from the
// network. The payload's files must be URLs or absolute paths.
//
// Debian signs no iPXE. So shim replaces it too, but only for a kernel that shim
// accepts, and only if the boot needs nothing that iPXE alone can do.
func (l *Loaders) UsesShim(p model.Payload) bool {
	if !l.hasSigned(cmp.Or(p.Arch, model.X86)) {
		return false
	}
	if p.Loader == model.GRUB {
		return true
	}
	onThisServer := filepath.IsAbs(p.Kernel) && filepath.IsAbs(p.Ramdisk)
	return onThisServer && CheckGRUBParams(p.Params) == nil && CheckSignedKernel(p.Kernel) == nil
}

// signed reads the loaders again once the ramdisk has been rebuilt.
func (l *Loaders) signed(arch model.Arch) (signedLoaders, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.signedFiles == nil {
		l.signedFiles = map[model.Arch]*reload.Files[signedLoaders]{}
	}
	if l.signedFiles[arch] == nil {
		shimPath, grubPath := l.signedPath(arch, shimFile), l.signedPath(arch, signedGRUBFile)
		load := func() (signedLoaders, error) {
			shim, shimErr := os.ReadFile(shimPath)
			grub, grubErr := os.ReadFile(grubPath)
			return signedLoaders{shim, grub}, errors.Join(shimErr, grubErr)
		}
		l.signedFiles[arch], _ = reload.New(load, shimPath, grubPath) // Get repeats the error.
	}
	loaders, _, err := l.signedFiles[arch].Get()
	return loaders, err
}

// systemPartition returns a FAT file system that holds programs in EFI/BOOT,
// where UEFI firmware looks for a loader.
func systemPartition(programs map[string][]byte) (*io.SectionReader, error) {
	// The spare room is for the tables and folders.
	const sector, spare = 512, 256 << 10
	volume := fat.Volume{Size: spare, SectorSize: sector, Label: "INGOT_EFI", Serial: 1, Files: map[string][]byte{}}
	for name, program := range programs {
		volume.Files["EFI/BOOT/"+name] = program
		volume.Size += units(int64(len(program)), isoSector) * isoSector
	}
	parts, err := volume.Layout()
	if err != nil {
		return nil, err
	}
	image := &layout{size: volume.Size}
	for _, part := range parts {
		image.put(part.Offset, inMemory(part.Data))
	}
	return image.reader(), nil
}
