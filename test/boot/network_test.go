//go:build boot

package boot

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestHTTPBoot(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"http-ipxe", "http"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, lab.SecureBootHost())
			b.restart("")
			b.available(name)
			must(t, b.Deploy(t.Context()))
			b.expect("the BMC", strings.Join(b.BMC.Actions(), ","), "boot uefihttp", "!boot pxe")
			b.expect("the console", b.Console.Text(), "Start HTTP Boot over IPv4", "GRUB is loading from (http,")
			b.expectLoaders("HTTP", "shimx64.efi", "grubx64.efi")
			b.expectContacts("tcp4/6180 ", "!udp4/69 ")
		})
	}
}

func TestGRUB(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec    lab.Spec
		config  string
		loaders []string
	}{
		"secure": {lab.SecureBootHost(), "", []string{"shimx64.efi", "grubx64.efi"}},
		"uefi":   {lab.UEFIHost(), unsignedLoaders, []string{"grubx64.efi"}},
		"bios":   {lab.BIOSHost(), "", []string{"grub.pxe"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, c.spec)
			b.restart(c.config)
			// Not quiet, so that the kernel shows what it was given.
			const odd = `x=$root;halt *{a,b}>c "y=two  words"`
			b.available("pxe", client.Set("%default% loglevel=7 "+odd, "driver_info", "kernel_append_params"))
			must(t, b.Deploy(t.Context()))
			b.expect("the console", b.Console.Text(), "GRUB is loading from (tftp,", odd)
			b.expectLoaders("TFTP", c.loaders...)
			b.expectContacts("udp4/69 ", "!tcp4/6180 ")
		})
	}
}

func TestProxyDHCP(t *testing.T) {
	t.Parallel()
	for _, spec := range []lab.Spec{lab.SecureBootHost(), lab.BIOSHost()} {
		t.Run(string(spec.Firmware), func(t *testing.T) {
			b := newBench(t, spec)
			b.lab.Server.WithoutDHCP = true
			b.restart("[netboot]\ndhcp_proxy = true\n")
			log := b.startDnsmasq()
			b.available("ipxe")
			must(t, b.Deploy(t.Context()))
			b.expect("dnsmasq's log", log.Text(), "DHCPACK("+b.lab.Network.Bridge+") "+b.Address().String())
			b.expect("the server's log", b.lab.Server.Log.Text(), "/ramdisk ", "!leased an address")
			if spec.Firmware == lab.UEFI {
				b.expectContacts("udp4/4011 ")
				b.expectLoaders("TFTP", "shimx64.efi", "grubx64.efi")
			}
		})
	}
}

// startDnsmasq starts a DHCP server that knows nothing of booting. Other tests'
// servers hold port 67 on their own interfaces meanwhile. It names an unused
// address as the next server, so that a loader which believes it finds nothing.
func (b *bench) startDnsmasq() lab.Log {
	network, log := b.lab.Network, lab.Log{Path: filepath.Join(b.dir, "dnsmasq.log")}
	dnsmasq := exec.CommandContext(b.t.Context(), "/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping",
		"--interface="+network.Bridge, "--except-interface=lo", "--bind-interfaces", "--dhcp-leasefile="+filepath.Join(b.dir, "leases"),
		"--dhcp-boot=,,"+strings.TrimSuffix(network.Address.String(), "1")+"250",
		"--dhcp-range="+strings.Replace(network.DHCPRange(), "-", ",", 1), "--log-facility="+log.Path)
	must(b.t, dnsmasq.Start())
	b.t.Cleanup(func() { _ = dnsmasq.Wait() })
	ctx, cancel := story.Limit(b.t.Context())
	defer cancel()
	must(b.t, log.WaitFor(ctx, "sockets bound exclusively"))
	return log
}

func TestIPv6(t *testing.T) {
	spec := lab.SecureBootHost()
	spec.IPv6 = true
	b := newBench(t, spec)
	address, pool, err := b.lab.Network.AddIPv6()
	must(t, err)
	b.lab.Server.DHCPRange = pool
	b.restart("")
	b.Image.URL = "http://[" + address.String() + "]:8080/" + b.Format.FileName()
	must(t, b.lab.Images.AlsoOn(address))
	b.available("ipxe")
	must(t, b.Deploy(t.Context()))
	b.expect("the console", b.Console.Text(), "Start PXE over IPv6")
	b.expectContacts("udp6/547 ", "udp6/69 ", "tcp6/6180 ", "tcp6/6386 ", "tcp6/8080 ", "!tcp4/", "!udp4/69 ")
	if b.Address().IsValid() {
		t.Errorf("the machine had the IPv4 address %s", b.Address())
	}
}

// TFTP is slow under emulation, and arm64's kernel is large. So the network
// boot is followed only as far as the kernel, and the agent comes from a disc.
func TestARM(t *testing.T) {
	spec := lab.UEFIHost()
	spec.ARM = true
	b := newBench(t, spec)
	b.manageable("pxe", client.Set("aarch64", "properties", "cpu_arch"), client.Set("%default% console=ttyAMA0", "driver_info", "kernel_append_params"))
	b.inspectUntil("GRUB is loading from (tftp,")
	b.expectLoaders("TFTP", "shimaa64.efi", "grubaa64.efi")

	// An erase proves the heartbeat, without which the agent gets no command.
	b.patch(client.Set("redfish-virtual-media", "boot_interface"))
	must(t, b.Disk.Fill())
	b.do(client.ProvisionRequest{Target: lifecycle.Clean, CleanSteps: []client.Step{{Interface: "deploy", Step: "erase_devices"}}}, lifecycle.Manageable)
	must(t, b.Disk.CheckErased())
	b.expect("the console", b.Console.Text(), "GRUB is loading from (cd", "found the node")
}

func TestDiscovery(t *testing.T) {
	t.Parallel()
	for _, spec := range []lab.Spec{lab.SecureBootHost(), lab.BIOSHost()} {
		t.Run(string(spec.Firmware), func(t *testing.T) { discover(t, spec) })
	}
}

func discover(t *testing.T, spec lab.Spec) {
	b := newBench(t, spec)
	b.restart("[auto_discovery]\nenabled = true\ndriver = ipmi\n")
	must(t, b.PowerOn("pxe"))
	ctx, cancel := story.Limit(t.Context())
	defer cancel()
	must(t, lab.Until(ctx, func() (bool, error) {
		var found struct{ Ports []client.Port }
		err := b.lab.Server.Client.Do(ctx, http.MethodGet, "/v1/ports?address="+b.MAC(), nil, &found)
		return len(found.Ports) == 1, err
	}))
}
