package ramdisk

import (
	"bytes"
	"context"
	"debug/elf"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/u-root/u-root/pkg/cpio"
)

const firmwareDir = "lib/firmware"

// firmwarePackages hold the firmware of the wanted modules. The ramdisk gets
// only the files that one of its modules declares.
var firmwarePackages = []string{
	"firmware-bnx2", "firmware-bnx2x", "firmware-cavium", "firmware-intel-misc", "firmware-linux-free", "firmware-misc-nonfree",
	"firmware-myricom", "firmware-netronome", "firmware-netxen", "firmware-qlogic", "firmware-realtek",
}

// unpackFirmware returns a folder for each package.
func unpackFirmware(ctx context.Context, s source) ([]string, error) {
	var folders []string
	for _, name := range firmwarePackages {
		dir, err := s.forBoot().unpack(ctx, name)
		if err != nil {
			return nil, err
		}
		folders = append(folders, dir)
	}
	return folders, nil
}

// declaredFirmware lists what a module may ask the kernel for. A name can have wildcards.
func declaredFirmware(module []byte) ([]string, error) {
	f, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return nil, err
	}
	section := f.Section(".modinfo")
	if section == nil {
		return nil, nil
	}
	info, err := section.Data()
	if err != nil {
		return nil, err
	}
	var names []string
	for field := range strings.SplitSeq(string(info), "\x00") {
		if name, ok := strings.CutPrefix(field, "firmware="); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

// findFirmware maps each declared name that one of the folders has to its file.
func findFirmware(declared, folders []string) (map[string]string, error) {
	found := map[string]string{}
	for _, root := range folders {
		folder := filepath.Join(root, "usr", firmwareDir)
		for _, pattern := range declared {
			names, err := fs.Glob(os.DirFS(folder), pattern)
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				found[name] = filepath.Join(folder, name)
			}
		}
	}
	return found, nil
}

// firmwareRecords returns the declared firmware of the unpacked packages. If the kernel
// can unpack firmware, each file is compressed by itself, as the modules are.
func firmwareRecords(k Kernel, declared, folders []string) ([]cpio.Record, error) {
	found, err := findFirmware(declared, folders)
	if err != nil {
		return nil, err
	}
	// The kernel refuses a frame that does not state its size, which a single segment always does.
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithSingleSegment(true))
	if err != nil {
		return nil, err
	}
	defer encoder.Close()
	compress := k.hasOption("CONFIG_FW_LOADER_COMPRESS_ZSTD")

	contents := map[string][]byte{}
	for name, from := range found {
		data, err := os.ReadFile(from)
		if err != nil {
			return nil, err
		}
		target := path.Join(firmwareDir, name)
		if compress {
			target += ".zst"
			data = encoder.EncodeAll(data, nil)
		}
		contents[target] = data
	}
	// Most makers allow copies only together with their terms.
	for _, root := range folders {
		notices, _ := fs.Glob(os.DirFS(root), "usr/share/doc/*/copyright") // The pattern is valid.
		for _, name := range notices {
			text, err := os.ReadFile(filepath.Join(root, name))
			if err != nil {
				return nil, err
			}
			contents[name] = text
		}
	}
	return tree(contents), nil
}
