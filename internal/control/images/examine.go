package images

import (
	"debug/pe"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/efi"
	"github.com/ingot-metal/ingot/internal/agent/image"
	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/sys/fat"
)

// The search for the loaders of an image may read so many bytes of it, in so
// many places. Each place may cost the unpacking of a cluster.
const (
	maxLookup  = 32 << 20
	maxLookups = 5000
)

type architecture struct {
	arch model.Arch
	// goarch is how the agent knows it, and suffix how a loader's name does.
	goarch, suffix string
	machine        uint16
}

var architectures = []architecture{
	{model.X86, "amd64", "x64", pe.IMAGE_FILE_MACHINE_AMD64},
	{model.ARM, "arm64", "aa64", pe.IMAGE_FILE_MACHINE_ARM64},
}

// examine finds out what an uncompressed image holds, with the code by which
// the agent will read it. It refuses one that no machine could boot.
func examine(file *io.SectionReader) (model.ImageContents, error) {
	content, err := image.OpenContent(file)
	if err != nil {
		return model.ImageContents{}, err
	}
	found := model.ImageContents{Format: content.Format, DiskSize: content.Size()}
	limited := &rationed{content: content, bytes: maxLookup, reads: maxLookups}
	view, err := disk.NewView(limited, content.Size())
	if err != nil {
		return found, err
	}
	table, err := view.Table()
	if err != nil {
		return found, err
	}
	if len(table.Entries) == 0 {
		found.FileSystem, err = fileSystemOf(view)
		return found, err
	}
	found.SectorSize = view.SectorSize()
	if found.BIOS, err = view.HasBootCode(); err != nil {
		return found, err
	}
	found.UEFI, err = findLoaders(limited, table)
	if err != nil {
		found.UEFIFault = printable(err.Error())
	}
	if len(found.UEFI) == 0 && !found.BIOS {
		return found, fmt.Errorf("no machine could boot the image: %s, and no boot code for a BIOS", found.UEFIFault)
	}
	return found, nil
}

func fileSystemOf(view disk.View) (string, error) {
	volume, err := view.Volume()
	if err != nil {
		return "", err
	}
	if volume.Kind == "" || volume.Kind == "vfat" {
		return "", errors.New("the file is not a disk image: it has no partition table, and is not an ext4, XFS or Btrfs file system")
	}
	return volume.Kind, nil
}

// findLoaders returns an error only if there are none.
func findLoaders(content io.ReaderAt, table disk.Table) ([]model.ImageLoader, error) {
	partition, ok := table.Find(disk.TypeESP)
	if !ok {
		return nil, errors.New("it has no EFI system partition")
	}
	esp, err := fat.NewReader(io.NewSectionReader(content, partition.Start, partition.Size))
	if err != nil {
		return nil, fmt.Errorf("it has an EFI system partition that cannot be read (%w)", err)
	}
	var loaders []model.ImageLoader
	fault := errors.New("it has no UEFI loader for x86_64 or aarch64, such as EFI/BOOT/BOOTX64.EFI")
	for _, a := range architectures {
		loader, err := a.findLoader(esp)
		if err == nil {
			loaders = append(loaders, loader)
		} else if !errors.Is(err, efi.ErrNoLoader) {
			fault = fmt.Errorf("it has no UEFI loader that can be used (%w)", err)
		}
	}
	if len(loaders) == 0 {
		return nil, fault
	}
	return loaders, nil
}

func (a architecture) findLoader(esp *fat.Reader) (model.ImageLoader, error) {
	found, err := efi.FindLoader(esp, a.goarch)
	if err != nil {
		return model.ImageLoader{}, err
	}
	loader := model.ImageLoader{Arch: a.arch, Path: printable(found.Path)}
	program, err := readProgram(esp, found.Path)
	if err != nil {
		return loader, fmt.Errorf("%s: %w", loader.Path, err)
	}
	if program.Machine != a.machine {
		return loader, fmt.Errorf("%s is not for %s", loader.Path, a.arch)
	}
	if program.Unsigned != nil {
		loader.Unsigned = fmt.Sprintf("its loader %s %s", loader.Path, program.Unsigned)
		return loader, nil //nolint:nilerr // That is a finding about the image, not a failure to read it.
	}
	loader.Trusted = program.TrustedByFirmware()
	for _, name := range program.Authorities[:min(len(program.Authorities), 4)] {
		loader.Signers = append(loader.Signers, printable(name))
	}
	if loader.Trusted {
		loader.Unsigned = a.unsignedSecondStage(esp, found.Path)
	}
	return loader, nil
}

// unsignedSecondStage looks at the GRUB that a shim would start, if there is one.
func (a architecture) unsignedSecondStage(esp *fat.Reader, shim string) string {
	name := path.Join(path.Dir(shim), "grub"+a.suffix+".efi")
	program, err := readProgram(esp, name)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && program.Unsigned == nil) {
		return ""
	}
	return fmt.Sprintf("its loader %s is not signed", printable(name))
}

func readProgram(esp *fat.Reader, name string) (media.Program, error) {
	file, err := esp.OpenFile(name)
	if err != nil {
		return media.Program{}, err
	}
	return media.ReadProgram(file)
}

// printable makes a name from an image fit for a terminal.
func printable(name string) string {
	letters := slices.DeleteFunc([]rune(model.Shorten(name, 240)), func(r rune) bool { return !strconv.IsPrint(r) })
	return strings.TrimSpace(string(letters))
}

// rationed ends the search of an image that is made to keep it going.
type rationed struct {
	content      io.ReaderAt
	bytes, reads int
	// last is where the previous read began.
	last int64
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	r.bytes -= len(p)
	// Reads within one sector share their cluster.
	if offset/512 != r.last/512 {
		r.reads--
	}
	r.last = offset
	if r.bytes < 0 || r.reads < 0 {
		return 0, errors.New("the image's tables are too tangled to follow")
	}
	return r.content.ReadAt(p, offset)
}
