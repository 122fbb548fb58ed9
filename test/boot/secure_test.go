//go:build boot

package boot

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// unsignedLoaders is the configuration under which UEFI machines get iPXE, or a GRUB that the server builds.
const unsignedLoaders = "[netboot]\nsigned_loaders = false\n"

// inspectUntil boots a manageable node only until the console shows text.
func (b *bench) inspectUntil(text string) {
	b.t.Helper()
	ctx, cancel := story.Limit(b.t.Context())
	defer cancel()
	api, console := b.lab.Server.Client, b.Console.FromNow()
	must(b.t, api.Provision(ctx, b.Name, client.ProvisionRequest{Target: lifecycle.Inspect}))
	must(b.t, console.WaitFor(ctx, text))
	must(b.t, api.Provision(ctx, b.Name, client.ProvisionRequest{Target: lifecycle.Abort}))
	_, err := b.Wait(ctx, lifecycle.Inspect, lifecycle.InspectFailed)
	must(b.t, err)
	must(b.t, api.Provision(ctx, b.Name, client.ProvisionRequest{Target: lifecycle.Manage}))
}

// useUnsignedKernel gives the node the agent's kernel without its signature, as
// if the user had built it. It returns the settings that allow the file.
func (b *bench) useUnsignedKernel() (config string) {
	b.t.Helper()
	kernel, err := os.ReadFile(filepath.Join(b.lab.Assets.Dir, ramdisk.KernelName))
	must(b.t, err)
	const headerPointer, signatureEntry = 0x3c, 168
	entry := kernel[binary.LittleEndian.Uint32(kernel[headerPointer:])+signatureEntry:][:8]
	end := binary.LittleEndian.Uint32(entry)
	clear(entry)
	path := filepath.Join(b.t.TempDir(), "own.kernel")
	must(b.t, os.WriteFile(path, kernel[:end], 0o644))
	b.patch(client.Set("file://"+path, "driver_info", "deploy_kernel"))
	return "[conductor]\nfile_url_allowed_paths = " + filepath.Dir(path) + "\n"
}

// IPMI cannot tell the server that Secure Boot is on.
func TestSecureBootRefusesOnlyWhatIsUnsigned(t *testing.T) {
	spec := lab.SecureBootHost()
	spec.Protocol = lab.IPMI
	b := newBench(t, spec)
	b.restart(unsignedLoaders)
	b.manageable("ipxe")
	b.inspectUntil("Access Denied")
	b.expectLoaders("TFTP", "snponly.efi")

	b.restart(b.useUnsignedKernel())
	b.patch(client.Set("pxe", "boot_interface"))
	b.inspectUntil("bad shim signature")
	b.expect("the console", b.Console.Text(), "!iPXE", "!ingot-agent is starting")

	b.patch(client.Set("ipxe", "boot_interface"), client.PatchOp{Op: "remove", Path: "/driver_info/deploy_kernel"})
	b.do(client.ProvisionRequest{Target: lifecycle.Provide}, lifecycle.Available)
	must(t, b.Deploy(t.Context()))
	b.expect("the console", b.Console.Text(), "GRUB is loading from (http,")
}

func TestAnUnsignedKernelBootsWithSecureBootOff(t *testing.T) {
	t.Parallel()
	for name, loaders := range map[string][]string{"http-ipxe": {"snponly.efi"}, "http": {"shimx64.efi", "grubx64.efi"}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, lab.UEFIHost())
			b.available(name)
			b.restart(b.useUnsignedKernel())
			must(t, b.Deploy(t.Context()))
			b.expectLoaders("HTTP", loaders...)
		})
	}
}
