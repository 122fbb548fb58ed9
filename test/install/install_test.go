//go:build install

package install

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
	"github.com/ingot-metal/ingot/test/peerboot"
)

const workVariable = "INGOT_INSTALL_WORK"

// installing runs from the repository's root, with an empty folder as $1. The
// clone is gone before anything that was built from it runs.
const installing = `
(cd dist && sha256sum --quiet --check SHA256SUMS)
for package in dist/ingot_*_amd64.deb dist/ingot-ramdisk-amd64_*.deb; do dpkg-deb -x "$package" "$1/deb"; cp "$package" "$1"; done
git clone --quiet . "$1/clone"
cd "$1/clone"
env -u CGO_ENABLED GOBIN="$1/go/bin" go install ./cmd/ingot ./cmd/ingot-agent
cd "$1"
rm -rf clone
go/bin/ingot ramdisk build --dir go/ramdisk
`

// ways are the installations, as folders of programs and of boot files.
var ways = map[string]lab.Assets{
	"deb":        {BinDir: "deb/usr/bin", Dir: "deb/usr/share/ingot/ramdisk"},
	"go install": {BinDir: "go/bin", Dir: "go/ramdisk"},
}

//go:embed testdata/service.sh
var serviceScript string

func TestMain(m *testing.M) {
	if lab.Isolated() {
		os.Exit(m.Run())
	}
	status, err := installAndIsolate(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func installAndIsolate(ctx context.Context) (int, error) {
	work, err := os.MkdirTemp("", "ingot-install")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(work)
	install := exec.CommandContext(ctx, "sh", "-ec", installing, "install", work)
	install.Dir = "../.."
	if output, err := install.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("installing: %w\n%s", err, output)
	}
	for _, way := range ways {
		if err := tenant.Build(ctx, ramdisk.Options{}, filepath.Join(work, way.Dir)); err != nil {
			return 0, err
		}
	}
	kernel, err := ramdisk.UnpackKernel(ctx, ramdisk.Options{})
	if err != nil {
		return 0, err
	}
	loader, err := peerboot.Initramfs(ctx, kernel, serviceScript)
	if err == nil {
		err = os.WriteFile(filepath.Join(work, "loader"), loader, 0o644)
	}
	if err != nil {
		return 0, err
	}
	return lab.Isolate([]string{workVariable + "=" + work, "TMPDIR=" + work})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachInstallationDeploysAMachine(t *testing.T) {
	work := os.Getenv(workVariable)
	t.Chdir(work)
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			l, err := lab.Start(ctx, lab.Assets{BinDir: filepath.Join(work, way.BinDir), Dir: filepath.Join(work, way.Dir)}, t.TempDir(), lab.BIOSHost())
			must(t, err)
			node := story.NewNode(l, l.Hosts[0], func(line string) { t.Log(line) })
			defer func() {
				if t.Failed() {
					t.Log("\n" + node.Evidence())
				}
				must(t, l.Close())
			}()
			must(t, node.Enrol(ctx, node.Spec()))
			must(t, node.Manage(ctx))
			must(t, node.Provide(ctx))
			must(t, node.Deploy(ctx))
		})
	}
}

// TestThePackageUnderSystemd installs, upgrades and purges it in a guest.
func TestThePackageUnderSystemd(t *testing.T) {
	work, dir := os.Getenv(workVariable), t.TempDir()
	loader, err := os.ReadFile(filepath.Join(work, "loader"))
	must(t, err)
	packages, err := filepath.Glob(filepath.Join(work, "*.deb"))
	must(t, err)
	var records []cpio.Record
	for _, path := range packages {
		content, err := os.ReadFile(path)
		must(t, err)
		records = append(records, cpio.StaticFile(filepath.Base(path), string(content), 0o644))
	}
	archive, err := peerboot.Archive(records...)
	must(t, err)
	initramfs, console := filepath.Join(dir, "initramfs"), lab.Log{Path: filepath.Join(dir, "console")}
	must(t, os.WriteFile(initramfs, slices.Concat(loader, archive), 0o644))

	ctx, cancel := context.WithTimeout(t.Context(), 2*story.Patience)
	guest := exec.CommandContext(ctx, "qemu-system-x86_64", append(peerboot.Share(),
		"-accel", "tcg", "-machine", "q35", "-m", "1536", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "file:"+console.Path,
		"-device", "virtio-rng-pci", "-netdev", "user,id=n,restrict=on", "-device", "virtio-net-pci,netdev=n",
		"-kernel", filepath.Join(work, ways["deb"].Dir, ramdisk.KernelName), "-initrd", initramfs,
		"-append", "console=ttyS0 quiet mitigations=off cryptomgr.notests no_timer_check net.ifnames=0 systemd.firstboot=off")...)
	must(t, guest.Start())
	defer func() {
		cancel()
		_ = guest.Wait() // It was killed.
	}()
	if err := console.WaitFor(ctx, "\nCHECK-ENDED"); err != nil || !strings.Contains(console.Text(), "\nCHECK-PASSED") {
		t.Fatalf("%v\n%s", err, console.Tail(60))
	}
	t.Log(console.Tail(60))
}
