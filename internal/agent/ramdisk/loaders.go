package ramdisk

import (
	"context"
	"os"
	"path/filepath"
)

// Loaders are Debian's signed UEFI programs. Firmware trusts shim, and shim
// trusts GRUB and the kernel.
type Loaders struct {
	Shim []byte
	// GRUB runs /grub/grub.cfg of the network, disc or partition that it came
	// from. Debian's build for discs would search every disk for its script,
	// where a tenant could have left one.
	GRUB []byte
}

// SignedLoaders fetches the loaders into the cache, unless they are there
// already. It uses Arch, CacheDir and Progress of the options.
func SignedLoaders(ctx context.Context, o Options) (Loaders, error) {
	arch, err := findArchitecture(o.Arch)
	if err != nil {
		return Loaders{}, err
	}
	c, err := openCache(ctx, o.CacheDir)
	if err != nil {
		return Loaders{}, err
	}
	defer c.close()
	return signedLoaders(ctx, source{cache: c, arch: arch, options: o})
}

func signedLoaders(ctx context.Context, s source) (Loaders, error) {
	read := func(name, file string) ([]byte, error) {
		dir, err := s.forBoot().unpack(ctx, name)
		if err != nil {
			return nil, err
		}
		return os.ReadFile(filepath.Join(dir, file))
	}
	shim, err := read("shim-signed", "usr/lib/shim/shim"+s.arch.uefi+".efi.signed")
	if err != nil {
		return Loaders{}, err
	}
	grub, err := read("grub-efi-"+s.arch.name+"-signed", "usr/lib/grub/"+s.arch.grubPlatform+"-signed/grubnet"+s.arch.uefi+".efi.signed")
	return Loaders{Shim: shim, GRUB: grub}, err
}
