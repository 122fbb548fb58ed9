//go:build boot

package boot

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// writeLiveISO makes an ISO whose kernel prints its parameters, and gets no further.
func (b *bench) writeLiveISO(path, params string) {
	read := func(content []byte) *io.SectionReader {
		return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
	}
	kernel, err := os.ReadFile(filepath.Join(b.lab.Assets.Dir, "ingot.kernel"))
	must(b.t, err)
	iso := media.BootISO{Arch: model.X86, Kernel: read(kernel), Ramdisk: read(make([]byte, 512)), Params: params}
	image, err := iso.Image(b.t.Context(), &media.Loaders{GRUBDir: "/usr/lib/grub"})
	must(b.t, err)
	content, err := io.ReadAll(image)
	must(b.t, err)
	must(b.t, os.WriteFile(path, content, 0o600))
}

func TestAnISOThroughIPXE(t *testing.T) {
	t.Parallel()
	for _, spec := range []lab.Spec{lab.BIOSHost(), lab.UEFIHost()} {
		t.Run(string(spec.Firmware), func(t *testing.T) {
			b, dir := newBench(t, spec), t.TempDir()
			iso := filepath.Join(dir, "live.iso")
			b.writeLiveISO(iso, "console=ttyS0 from-the-iso")
			b.restart("[conductor]\nfile_url_allowed_paths = " + dir + "\n")
			b.available("ipxe", client.Set("ramdisk", "deploy_interface"))
			b.patch(client.Set("file://"+iso, "instance_info", "boot_iso"))
			b.do(client.ProvisionRequest{Target: lifecycle.Deploy}, lifecycle.Active)

			ctx, cancel := story.Limit(t.Context())
			defer cancel()
			must(t, b.Console.WaitFor(ctx, "from-the-iso"))
		})
	}
}
