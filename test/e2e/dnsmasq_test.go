//go:build qemu

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab"
)

func TestLongAnotherDHCPServerBIOS(t *testing.T) { cleanWithDnsmasq(t, lab.BIOSHost()) }

func TestLongAnotherDHCPServerUEFI(t *testing.T) { cleanWithDnsmasq(t, lab.UEFIHost()) }

// cleanWithDnsmasq runs dnsmasq with the very settings that the manual gives.
func cleanWithDnsmasq(t *testing.T, spec lab.Spec) {
	// dnsmasq first binds port 67 on every interface, so no other lab may run.
	b := newSolitaryBench(t, spec)
	must(t, b.lab.Server.Close())
	b.lab.Server.WithoutDHCP = true
	must(t, b.lab.Server.Start(t.Context(), ""))

	manual, err := os.ReadFile("../../docs/first-server.md")
	must(t, err)
	_, settings, _ := strings.Cut(string(manual), "```dnsmasq\n")
	settings, _, _ = strings.Cut(settings, "```")
	network, path := b.lab.Network, filepath.Join(b.dir, "dnsmasq.conf")
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(settings, "192.0.2.1", network.Address.String())), 0o644))
	dnsmasq := exec.CommandContext(t.Context(), "/usr/sbin/dnsmasq", "--no-daemon", "--conf-file="+path, "--port=0", "--no-ping",
		"--interface="+network.Bridge, "--except-interface=lo", "--bind-interfaces", "--dhcp-leasefile="+filepath.Join(b.dir, "leases"),
		"--dhcp-range="+strings.Replace(network.DHCPRange(), "-", ",", 1))
	var log strings.Builder
	dnsmasq.Stderr = &log
	must(t, dnsmasq.Start())
	t.Cleanup(func() {
		if _ = dnsmasq.Wait(); !strings.Contains(log.String(), "DHCPACK") {
			t.Errorf("dnsmasq leased nothing:\n%s", log.String())
		}
	})

	must(t, b.Enrol(t.Context(), b.Spec()))
	must(t, b.Manage(t.Context()))
	must(t, b.Provide(t.Context()))
}
