package files

import (
	"context"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/model"
)

// directory has one machine for each payload, and discovers any other.
type directory struct {
	netboot.Directory // Leases and media are not asked for.
	payloads          map[string]netboot.Payload
	discovery         netboot.Payload
}

func (d directory) Payload(_ context.Context, mac string) (*netboot.Payload, error) {
	if payload, known := d.payloads[mac]; known {
		return &payload, nil
	}
	return nil, model.NotFound
}

func (d directory) Discovery(model.Arch) (*netboot.Payload, error) { return &d.discovery, nil }

func (directory) NoteScriptFetch(context.Context, string, netip.Addr) (string, error) {
	return "ingot-boot-id=secret", nil
}

func TestWhatGRUBGets(t *testing.T) {
	local := netboot.Source{Path: filepath.Join(t.TempDir(), "file")}
	if err := os.WriteFile(local.Path, []byte("the content"), 0o600); err != nil {
		t.Fatal(err)
	}
	tree := Tree{Web: netip.MustParseAddrPort("192.0.2.1:6180"), Directory: directory{
		discovery: netboot.Payload{Kernel: local, Ramdisk: local, Loader: model.IPXE},
		payloads: map[string]netboot.Payload{
			"02:00:00:00:00:01": {Kernel: local, Ramdisk: local, Loader: model.IPXE},
			"02:00:00:00:00:02": {Kernel: local, Ramdisk: local, Loader: model.GRUB},
			"02:00:00:00:00:03": {Kernel: netboot.Source{URL: "http://images.test/k"}, Ramdisk: local, Loader: model.IPXE},
		},
	}}
	for _, c := range [][2]string{
		{"01/grub.cfg", `in "http,192.0.2.1:6180" "$root";`},
		{"01/grub.cfg", "'ingot-boot-id=secret'"},
		{"02/grub.cfg", `in "$root";`},
		{"03/grub.cfg", "give it iPXE"},
		{"09/grub.cfg", "/${grub_cpu}/grub.cfg"},
		{"09/arm64/grub.cfg", "linux ($device)/machines/02-00-00-00-00-09/aarch64/kernel "},
		{"09/aarch64/kernel", "the content"},
	} {
		file, err := tree.Open(t.Context(), "/machines/02:00:00:00:00:"+c[0], netip.Addr{})
		if err != nil {
			t.Fatalf("%s: %v", c[0], err)
		}
		got, err := io.ReadAll(file)
		file.Close()
		if err != nil || !strings.Contains(string(got), c[1]) {
			t.Errorf("%s lacks %q: %s, %v", c[0], c[1], got, err)
		}
	}
}
