package kmod

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	deps     = "kernel/a/my-nic.ko.xz: kernel/lib/core.ko.xz\nkernel/lib/core.ko.xz:\nkernel/crc.ko:\nkernel/late.ko:\nkernel/other.ko:\n"
	aliases  = "# comment\nalias pci:v00008086d*sv*[0-3] my_nic\nalias crypto-crc32c crc\nalias dmi*:pnA/B* other\n"
	softdeps = "softdep my-nic pre: crypto_crc32c post: late\n"
)

func names(modules []*Module) (list []string) {
	for _, m := range modules {
		list = append(list, m.Name)
	}
	return list
}

func TestResolveBeforeAndAfterPacking(t *testing.T) {
	whole := parseIndex(deps, aliases, softdeps)
	files := whole.PackedIndex(whole.Select(func(string) bool { return true }))
	for _, x := range []*Index{whole, parseIndex(files[depFile], files[aliasFile], files[softdepFile])} {
		for name, want := range map[string]string{
			"my-nic": "core crc my_nic late", "pci:v00008086d1234sv02": "core crc my_nic late", "pci:v00008086d1234sv09": "", "dmi:x/y:pnA/B:": "other",
		} {
			if got := strings.Join(names(x.Order(x.Resolve(name))), " "); got != want {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}

func TestOrderPutsNeedsFirst(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := "m0.ko:\n"
		for i := 1; i < 8; i++ {
			text += fmt.Sprintf("m%d.ko:", i)
			for _, need := range rapid.SliceOfN(rapid.IntRange(0, i-1), 0, 3).Draw(r, "needs") {
				text += fmt.Sprintf(" m%d.ko", need)
			}
			text += "\n"
		}
		x := parseIndex(text, "", "")
		order := x.Order(x.Resolve("m7"))
		for i, m := range order {
			for _, need := range m.Needs {
				if !slices.Contains(names(order[:i]), need) {
					r.Fatalf("%s comes before %s", m.Name, need)
				}
			}
		}
	})
}

func FuzzIndex(f *testing.F) {
	f.Add(deps, aliases, softdeps, "my_nic")
	f.Fuzz(func(t *testing.T, deps, aliases, softdeps, name string) {
		x := parseIndex(deps, aliases, softdeps)
		if order := x.Order(x.Resolve(name)); len(order) > len(x.modules) || slices.Contains(order, nil) {
			t.Errorf("got %v", order)
		}
	})
}
