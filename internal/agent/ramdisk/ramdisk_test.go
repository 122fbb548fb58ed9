package ramdisk

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/u-root/u-root/pkg/cpio"
	"github.com/ulikunitz/xz"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, root string, files map[string]string) {
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
	}
}

func TestUnpackKernelInEitherLayout(t *testing.T) {
	for _, lib := range []string{"lib", "usr/lib"} {
		root, o := t.TempDir(), Options{KernelDeb: filepath.Join(t.TempDir(), "k.deb"), CacheDir: t.TempDir()}
		write(t, root, map[string]string{
			"DEBIAN/control":                     "Package: k\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n",
			"boot/vmlinuz-6.9.0":                 "kernel",
			lib + "/modules/6.9.0/modules.order": "",
		})
		must(t, os.Chmod(filepath.Join(root, "DEBIAN"), 0o755))
		must(t, exec.Command("dpkg-deb", "-b", root, o.KernelDeb).Run())
		var progress strings.Builder
		o.Progress = &progress
		for range 2 {
			k, err := UnpackKernel(t.Context(), o)
			if err != nil || k.Version != "6.9.0" || !exists(k.Image) || !exists(filepath.Join(k.Root, "lib/modules/6.9.0/modules.dep")) {
				t.Fatalf("%s: got %+v, %v", lib, k, err)
			}
		}
		if strings.Count(progress.String(), "Unpacking") != 1 {
			t.Errorf("the cache was not used: %s", &progress)
		}
	}
}

func TestModuleArchive(t *testing.T) {
	var packed bytes.Buffer
	w, err := xz.NewWriter(&packed)
	must(t, err)
	module, err := os.ReadFile("/bin/true") // Any ELF file will do.
	must(t, err)
	_, err = w.Write(module)
	must(t, err)
	must(t, w.Close())
	root := t.TempDir()
	write(t, filepath.Join(root, "lib/modules/v"), map[string]string{
		"modules.dep":                   "kernel/drivers/ata/ahci.ko.xz: kernel/lib/need.ko\nkernel/lib/need.ko:\nkernel/sound/snd.ko:\n",
		"modules.alias":                 "alias pci:* ahci\nalias usb:* snd\n",
		"modules.softdep":               "",
		"kernel/drivers/ata/ahci.ko.xz": packed.String(),
		"kernel/lib/need.ko":            string(module),
	})
	data, err := moduleArchive(t.Context(), Kernel{Root: root, Version: "v"}, architectures[0], nil, nil)
	must(t, err)
	records, err := cpio.ReadAllRecords(cpio.Newc.Reader(bytes.NewReader(data)))
	must(t, err)
	decoder, err := zstd.NewReader(nil)
	must(t, err)
	defer decoder.Close()
	var modules []string
	for _, r := range records {
		if name, ok := strings.CutSuffix(filepath.Base(r.Name), ".ko.zst"); ok {
			content := make([]byte, r.FileSize)
			_, err := r.ReadAt(content, 0)
			must(t, err)
			if content, err = decoder.DecodeAll(content, nil); err == nil && bytes.Equal(content, module) {
				modules = append(modules, name)
			}
		}
	}
	if !slices.Equal(modules, []string{"need", "ahci"}) || bytes.Contains(data, []byte("snd")) {
		t.Errorf("got %q", modules)
	}
}

func TestBuildRefusesAWrongAgent(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{"script": "#!/bin/sh\n"})
	for path, want := range map[string]string{"/bin/ls": "is not ingot-agent", dir + "/script": "not a Linux program", dir + "/absent": "no such file"} {
		cmd := Command()
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		cmd.SetArgs([]string{"build", "--agent", path, "--dir", dir})
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
