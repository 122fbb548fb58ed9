package media

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/sys/reload"
)

// maxLoader is the largest loader, in bytes. Loaders are kept in memory.
const maxLoader = 16 << 20

// Firmware is what a network boot loader must run on.
type Firmware struct {
	Arch model.Arch
	Mode model.BootMode
}

// A grubBuild is one run of grub-mkimage.
type grubBuild struct {
	platform, format string
	modules          string
	// uefiSuffix ends the names of the loaders on a disc, as in BOOTX64.EFI.
	uefiSuffix string
}

const grubModules = "normal configfile linux boot echo sleep minicmd gzio "

// grubPackages names the Debian package with each platform's modules.
var grubPackages = map[string]string{"i386-pc": "grub-pc-bin", "x86_64-efi": "grub-efi-amd64-bin", "arm64-efi": "grub-efi-arm64-bin"}

// networkLoaders lists what firmware can fetch. The builds of iPXE drive the
// NIC through the firmware, so they work wherever the firmware's PXE does.
var networkLoaders = []struct {
	name   string
	family model.Loader
	Firmware
	build grubBuild
}{
	{"undionly.kpxe", model.IPXE, Firmware{model.X86, model.BIOS}, grubBuild{}},
	{"snponly.efi", model.IPXE, Firmware{model.X86, model.UEFI}, grubBuild{}},
	{"snponly-arm64.efi", model.IPXE, Firmware{model.ARM, model.UEFI}, grubBuild{}},
	{"grub.pxe", model.GRUB, Firmware{model.X86, model.BIOS}, grubBuild{"i386-pc", "i386-pc-pxe", "pxe tftp", ""}},
	{"grubx64.efi", model.GRUB, Firmware{model.X86, model.UEFI}, grubBuild{"x86_64-efi", "x86_64-efi", "efinet tftp http efi_gop", ""}},
	{"grubaa64.efi", model.GRUB, Firmware{model.ARM, model.UEFI}, grubBuild{"arm64-efi", "arm64-efi", "efinet tftp http efi_gop", ""}},
	{"shimx64.efi", Shim, Firmware{model.X86, model.UEFI}, grubBuild{}},
	{"shimaa64.efi", Shim, Firmware{model.ARM, model.UEFI}, grubBuild{}},
}

// LoaderName returns the file that such firmware must fetch, or "" if there is none.
func LoaderName(family model.Loader, firmware Firmware) string {
	for _, l := range networkLoaders {
		if l.family == family && l.Firmware == firmware {
			return l.name
		}
	}
	return ""
}

// IsLoader reports whether a path or URL ends in one of the names that LoaderName returns.
func IsLoader(location string) bool {
	for _, l := range networkLoaders {
		if location == l.name || strings.HasSuffix(location, "/"+l.name) {
			return true
		}
	}
	return false
}

func discLoaders(arch model.Arch) ([]grubBuild, error) {
	switch arch {
	case model.X86:
		return []grubBuild{{"i386-pc", "i386-pc-eltorito", "biosdisk iso9660", ""}, {"x86_64-efi", "x86_64-efi", "iso9660 efi_gop", "X64"}}, nil
	case model.ARM:
		return []grubBuild{{"arm64-efi", "arm64-efi", "iso9660 efi_gop", "AA64"}}, nil
	}
	return nil, model.Unsupported.Errorf("Ingot cannot build an ISO for the architecture %q; give a ready-made one", model.Shorten(string(arch), 40))
}

// Loaders gets boot loaders from the ramdisk folder and from this machine's
// packages. It builds each unsigned GRUB once, when it is first needed.
type Loaders struct {
	// GRUBDir has a folder of modules for each platform.
	IPXEDir, GRUBDir string
	// SignedDir is the ramdisk folder, or "" to use no signed loader.
	SignedDir string

	mu          sync.Mutex
	built       map[grubBuild][]byte
	signedFiles map[model.Arch]*reload.Files[signedLoaders]
}

// Network returns the network boot loader of that name, or model.NotFound.
func (l *Loaders) Network(ctx context.Context, name string) ([]byte, error) {
	for _, loader := range networkLoaders {
		switch {
		case loader.name != name:
		case loader.family == model.IPXE:
			return l.ipxe(name)
		case loader.Mode == model.UEFI && l.hasSigned(loader.Arch):
			signed, err := l.signed(loader.Arch)
			if loader.family == Shim {
				return signed.shim, err
			}
			return signed.grub, err
		case loader.family == Shim:
			return nil, l.CheckSigned(loader.Arch)
		default:
			return l.grub(ctx, loader.build)
		}
	}
	return nil, model.NotFound
}

func (l *Loaders) ipxe(name string) ([]byte, error) {
	path := filepath.Join(l.IPXEDir, name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxLoader {
		return nil, model.Invalid.Errorf("there is no iPXE loader %s of up to %d MiB; Debian's ipxe package has those for x86", path, maxLoader>>20)
	}
	return os.ReadFile(path)
}

// CheckNetwork says what is missing for such firmware to boot from the network.
func (l *Loaders) CheckNetwork(family model.Loader, firmware Firmware) error {
	for _, loader := range networkLoaders {
		switch {
		case loader.family != family || loader.Firmware != firmware:
		case family == model.GRUB:
			return l.checkGRUB(loader.build)
		default:
			_, err := l.ipxe(loader.name)
			return err
		}
	}
	return model.Unsupported.Errorf("Ingot has no boot loader for the architecture %q in the boot mode %q",
		model.Shorten(string(firmware.Arch), 40), model.Shorten(string(firmware.Mode), 40))
}

// CheckDisc says what is missing to build a BootISO.
func (l *Loaders) CheckDisc(arch model.Arch) error {
	builds, err := discLoaders(arch)
	for _, build := range builds {
		if build.uefiSuffix != "" && l.hasSigned(arch) {
			continue
		}
		if err := l.checkGRUB(build); err != nil {
			return err
		}
	}
	return err
}

// uefiPrograms returns what UEFI firmware starts from a disc, by name.
func (l *Loaders) uefiPrograms(ctx context.Context, arch model.Arch, b grubBuild) (map[string][]byte, error) {
	first := "BOOT" + b.uefiSuffix + ".EFI"
	if l.hasSigned(arch) {
		signed, err := l.signed(arch)
		return map[string][]byte{first: signed.shim, "GRUB" + b.uefiSuffix + ".EFI": signed.grub}, err
	}
	grub, err := l.grub(ctx, b)
	return map[string][]byte{first: grub}, err
}

func (l *Loaders) checkGRUB(b grubBuild) error {
	if _, err := exec.LookPath("grub-mkimage"); err != nil {
		return model.Invalid.Errorf("the server needs grub-mkimage, from Debian's package grub-common")
	}
	dir := filepath.Join(l.GRUBDir, b.platform)
	if _, err := os.Stat(filepath.Join(dir, "kernel.img")); err != nil {
		return model.Invalid.Errorf("the server needs GRUB's modules in %s, from Debian's package %s", dir, grubPackages[b.platform])
	}
	return nil
}

func (l *Loaders) grub(ctx context.Context, b grubBuild) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if image := l.built[b]; image != nil {
		return image, nil
	}
	if err := l.checkGRUB(b); err != nil {
		return nil, err
	}
	image, err := b.run(ctx, filepath.Join(l.GRUBDir, b.platform))
	if err != nil {
		return nil, fmt.Errorf("building GRUB for %s: %w", b.format, err)
	}
	if l.built == nil {
		l.built = map[grubBuild][]byte{}
	}
	l.built[b] = image
	return image, nil
}

// run goes by way of a file, since grub-mkimage fails on a pipe.
func (b grubBuild) run(ctx context.Context, modules string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "ingot-grub-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	image := filepath.Join(dir, "image")
	args := append([]string{"-d", modules, "-O", b.format, "-p", "/" + GRUBDir, "-o", image}, strings.Fields(grubModules+b.modules)...)
	if said, err := exec.CommandContext(ctx, "grub-mkimage", args...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, said)
	}
	return os.ReadFile(image)
}
