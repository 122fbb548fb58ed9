//go:build qemu

package lab

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
)

const imagesVariable = "INGOT_LAB_TEST_IMAGES"

func TestMain(m *testing.M) {
	if Isolated() {
		os.Exit(m.Run())
	}
	status, err := buildAndIsolate()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func buildAndIsolate() (int, error) {
	dir, err := os.MkdirTemp("", "ingot-lab")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if err := tenant.Build(context.Background(), ramdisk.Options{}, dir); err != nil {
		return 0, err
	}
	return Isolate([]string{imagesVariable + "=" + dir})
}

// TestLongMachine checks the stand-ins without Ingot, which tells a fault of the
// lab from a fault of the product.
func TestLongMachine(t *testing.T) {
	for _, hardware := range []Hardware{{Name: "uefi", Firmware: UEFI, Bus: NVMe}, {Name: "bios", Firmware: BIOS, Bus: SATA}} {
		t.Run(hardware.Name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
			defer cancel()
			network, err := NewNetwork()
			must(t, err)
			defer network.Close()
			m, err := NewMachine(network, hardware, t.TempDir())
			must(t, err)
			defer m.Close()
			defer func() {
				if t.Failed() {
					t.Log(m.Console.Tail(30))
				}
			}()
			image, err := os.ReadFile(Assets{Dir: os.Getenv(imagesVariable)}.TenantImage(tenant.Raw))
			must(t, err)
			must(t, m.Disk.Write(image))

			boot := func(start func(string) error, want string) {
				t.Helper()
				console := m.Console.FromNow()
				must(t, start("disk"))
				must(t, console.WaitFor(ctx, tenant.Ready))
				if !strings.Contains(console.Text(), want) {
					t.Fatalf("the tenant did not print %s", want)
				}
			}
			boot(m.PowerOn, tenant.DataWritten)
			disk, err := m.Disk.Read()
			must(t, err)
			must(t, tenant.CheckDisk(disk, image))

			console := m.Console.FromNow()
			must(t, m.Reset("pxe"))
			if !m.IsOn() {
				t.Fatal("the machine is off after a reset")
			}
			must(t, console.WaitFor(ctx, map[Firmware]string{UEFI: "Start PXE over IPv4", BIOS: "Configuring (net0"}[hardware.Firmware]))

			boot(m.Reset, tenant.DataKept)
			must(t, m.Shutdown())
			must(t, Until(ctx, func() (bool, error) { return !m.IsOn(), nil }))
			if m.Reset("disk") == nil {
				t.Error("a reset started a machine that was off")
			}
		})
	}
}
