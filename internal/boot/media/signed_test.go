package media

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/boot/media/signedtest"
	"github.com/ingot-metal/ingot/internal/model"
)

func save(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAuthorities(t *testing.T) {
	program := signedtest.Program(t, "one", "another")
	if got, err := authorities(bytes.NewReader(program)); err != nil || !slices.Equal(got, []string{"one", "another"}) {
		t.Errorf("got %q, %v", got, err)
	}
	damaged := signedtest.Program(t, "one")
	damaged[0x208] = 0
	for want, content := range map[string][]byte{
		"not a UEFI program": []byte("#!/bin/sh"), "not signed": signedtest.Program(t), "cut short": program[:len(program)-9], "damaged": damaged,
	} {
		if _, err := authorities(bytes.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzAuthorities(f *testing.F) {
	f.Add(signedtest.Program(f, signedtest.Debian, signedtest.Microsoft))
	f.Fuzz(func(t *testing.T, program []byte) {
		if names, err := authorities(bytes.NewReader(program)); err != nil && names != nil {
			t.Fatalf("got both %q and %v", names, err)
		}
	})
}

func TestShimReplacesIPXEOnlyWhereItCan(t *testing.T) {
	dir := signedtest.RamdiskDir(t)
	kernel, ramdisk := filepath.Join(dir, "ingot.kernel"), filepath.Join(dir, "ingot.initramfs")
	unsigned := save(t, filepath.Join(dir, "own"), signedtest.Program(t))
	foreign := save(t, filepath.Join(dir, "foreign"), signedtest.Program(t, "Another CA"))
	loaders := &Loaders{SignedDir: dir}
	for name, c := range map[string]struct {
		payload model.Payload
		want    bool
	}{
		"the agent":                   {model.Payload{Loader: model.IPXE, Kernel: kernel, Ramdisk: ramdisk}, true},
		"an unsigned kernel":          {model.Payload{Loader: model.IPXE, Kernel: unsigned, Ramdisk: ramdisk}, false},
		"another maker's kernel":      {model.Payload{Loader: model.IPXE, Kernel: foreign, Ramdisk: ramdisk}, false},
		"a URL":                       {model.Payload{Loader: model.IPXE, Kernel: kernel, Ramdisk: "https://images.test/r"}, false},
		"parameters that GRUB alters": {model.Payload{Loader: model.IPXE, Kernel: kernel, Ramdisk: ramdisk, Params: "a='b'"}, false},
		"GRUB with any kernel":        {model.Payload{Loader: model.GRUB, Kernel: unsigned, Ramdisk: ramdisk}, true},
		"no loaders for arm64":        {model.Payload{Loader: model.GRUB, Arch: model.ARM}, false},
	} {
		if got := loaders.UsesShim(c.payload); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
		if new(Loaders).UsesShim(c.payload) {
			t.Errorf("%s: shim is used although there is none", name)
		}
	}
}

func TestRebuiltLoadersAreServedAndPutOnDiscs(t *testing.T) {
	dir := signedtest.RamdiskDir(t)
	loaders := &Loaders{SignedDir: dir, GRUBDir: "/usr/lib/grub"}
	if _, err := loaders.Network(t.Context(), "shimx64.efi"); err != nil {
		t.Fatal(err)
	}
	shim, grub := signedtest.Program(t, signedtest.Microsoft, "a newer key"), signedtest.Program(t, signedtest.Debian)
	save(t, filepath.Join(dir, shimFile), shim)

	image, err := BootISO{Arch: model.X86, Kernel: inMemory([]byte("k")), Ramdisk: inMemory([]byte("r"))}.Image(t.Context(), loaders)
	if err != nil {
		t.Fatal(err)
	}
	disc, err := io.ReadAll(image)
	if err != nil {
		t.Fatal(err)
	}
	partition := filepath.Join(dir, "efi.img")
	runTool(t, "xorriso", "-osirrox", "on", "-indev", save(t, filepath.Join(dir, "boot.iso"), disc), "-extract", "/EFI.IMG", partition)
	for _, c := range []struct {
		onNetwork, onDisc string
		want              []byte
	}{{"shimx64.efi", "BOOTX64.EFI", shim}, {"grubx64.efi", "grubx64.efi", grub}} {
		if got, err := loaders.Network(t.Context(), c.onNetwork); err != nil || !bytes.Equal(got, c.want) {
			t.Errorf("%s is not the signed loader: %v", c.onNetwork, err)
		}
		if runTool(t, "mtype", "-i", partition, "::EFI/BOOT/"+c.onDisc) != string(c.want) {
			t.Errorf("%s on the disc is not the signed loader", c.onDisc)
		}
	}
}
