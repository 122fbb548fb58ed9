//go:build qemu

// These tests boot nothing, but share the downloads of those that do.

package ramdisk

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/model"
)

// notInDebian is the firmware that modules declare and that Debian does not ship.
var notInDebian = []string{
	"acenic/tg?.bin", "adaptec/starfire_?x.bin", "aic94xx-seq.fw", "ositech/Xilinx7OD.bin", "renesas_usb_fw.mem", "sun/cassini.bin", "wd719x-*.bin",
	"netronome/nic_AMDA0058-001?_2x40.nffw", "netronome/nic_AMDA0099-0001_1x10_1x25.nffw",
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

func TestEachModuleHasTheFirmwareThatItDeclares(t *testing.T) {
	c, err := openCache(t.Context(), "")
	must(t, err)
	defer c.close()
	s := source{cache: c, arch: architectures[0]}
	k, err := unpackKernel(t.Context(), s)
	must(t, err)
	data, err := cachedModules(t.Context(), s, k)
	must(t, err)
	records, err := cpio.ReadAllRecords(cpio.Newc.Reader(bytes.NewReader(data)))
	must(t, err)
	decoder, err := zstd.NewReader(nil)
	must(t, err)
	defer decoder.Close()

	declared, present := map[string][]string{}, []string{}
	for _, r := range records {
		name, compressed := strings.CutSuffix(r.Name, ".zst")
		if !compressed {
			continue
		}
		packed, err := io.ReadAll(io.NewSectionReader(r, 0, int64(r.FileSize)))
		must(t, err)
		if firmware, ok := strings.CutPrefix(name, firmwareDir+"/"); ok {
			var header zstd.Header
			if err := header.Decode(packed); err != nil || !header.HasFCS || header.FrameContentSize == 0 {
				t.Errorf("the kernel could not tell the size of %s: %v", firmware, err)
			}
			present = append(present, firmware)
			continue
		}
		module, err := decoder.DecodeAll(packed, nil)
		must(t, err)
		if !bytes.HasSuffix(module, []byte("~Module signature appended~\n")) {
			t.Errorf("%s is not signed, so it would not load under Secure Boot", name)
		}
		declared[path.Base(name)], err = declaredFirmware(module)
		must(t, err)
	}

	for _, module := range slices.Sorted(maps.Keys(declared)) {
		for _, wanted := range declared[module] {
			have := slices.ContainsFunc(present, func(name string) bool { return matches(wanted, name) })
			excused := slices.ContainsFunc(notInDebian, func(pattern string) bool { return matches(pattern, wanted) })
			if have == excused {
				t.Errorf("%s declares %s: in the ramdisk %t, listed as not in Debian %t", module, wanted, have, excused)
			}
		}
	}
	for _, module := range []string{"bnx2", "bnx2x", "cxgb4", "ice", "qed", "qla2xxx", "tg3"} {
		if len(declared[module+".ko"]) == 0 {
			t.Errorf("%s is missing, or no firmware was found declared in it", module)
		}
	}
}

func TestTheServerTakesDebiansFilesAsSigned(t *testing.T) {
	loaders, err := SignedLoaders(t.Context(), Options{})
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, ShimName), loaders.Shim, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, GRUBName), loaders.GRUB, 0o600))
	must(t, (&media.Loaders{SignedDir: dir}).CheckSigned(model.X86))

	k, err := UnpackKernel(t.Context(), Options{})
	must(t, err)
	must(t, media.CheckSignedKernel(k.Image))
	if err := media.CheckSignedKernel("/usr/lib/ipxe/snponly.efi"); err == nil || !strings.Contains(err.Error(), "not signed") {
		t.Errorf("iPXE: %v", err)
	}
}
