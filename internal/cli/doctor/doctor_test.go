package doctor

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/server4"

	"github.com/ingot-metal/ingot/internal/agent/nettest"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect takes lines of the form "check: result: part of the detail".
func expect(t *testing.T, findings []Finding, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		parts, seen := strings.SplitN(want, ": ", 3), false
		for _, f := range findings {
			seen = seen || (f.Check == parts[0] && string(f.Result) == parts[1] && strings.Contains(f.Detail, parts[2]))
		}
		if !seen {
			t.Errorf("no %q in %q", want, findings)
		}
	}
}

func TestOnANetworkOfItsOwn(t *testing.T) {
	if !nettest.Private(t, "192.0.2.1/24") {
		return
	}
	dir := t.TempDir()
	o := Options{
		DataDir: dir, DHCPInterface: "lo", DHCPRange: "192.0.2.50-192.0.2.99", Patience: 50 * time.Millisecond,
		Environment: []string{"OS_NETBOOT__IPXE_DIR=" + dir, "OS_API__PROT=1"},
	}
	expect(t, Examine(t.Context(), o), "configuration: warning: port", "data folder: ok: writable", "DHCP port: ok: free", "TFTP port: ok: 192.0.2.1:69",
		"privileges: ok: no port", "agent ramdisk: failed: ingot ramdisk build", "iPXE for UEFI: failed: snponly.efi", "second DHCP server: ok: none", "BMCs: skipped: no node")

	must(t, os.Mkdir(filepath.Join(dir, "ramdisk"), 0o700))
	for _, name := range []string{"ramdisk/ingot.kernel", "ramdisk/ingot.initramfs", "snponly.efi"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	other, err := server4.NewServer("lo", &net.UDPAddr{Port: dhcpv4.ServerPort}, func(conn net.PacketConn, _ net.Addr, request *dhcpv4.DHCPv4) {
		offer, _ := dhcpv4.NewReplyFromRequest(request, dhcpv4.WithMessageType(dhcpv4.MessageTypeOffer), dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.IPv4(192, 0, 2, 7))))
		_, _ = conn.WriteTo(offer.ToBytes(), &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort})
	})
	must(t, err)
	defer other.Close()
	go func() { _ = other.Serve() }()
	api, err := net.Listen("tcp", "127.0.0.1:6385")
	must(t, err)
	defer api.Close()
	o.Patience = time.Second
	expect(t, Examine(t.Context(), o), "agent ramdisk: ok: ramdisk", "iPXE for UEFI: ok: in", "API port: failed: in use", "DHCP port: failed: in use",
		"second DHCP server: failed: 192.0.2.7")

	o.DHCPInterface, o.BootAddress, o.ServerAnswers = "", "192.0.2.1", true
	expect(t, Examine(t.Context(), o), "API port: ok: running", "TFTP port: warning: does not serve", "second DHCP server: skipped: no --dhcp-interface")
	o.DHCPInterface, o.DataDir = "absent0", filepath.Join(dir, "snponly.efi")
	expect(t, Examine(t.Context(), o), "boot network: failed: absent0", "second DHCP server: skipped: cannot ask", "data folder: failed: not a folder")
}

func TestBMCOf(t *testing.T) {
	for _, c := range []struct{ driver, info, want string }{
		{"redfish", `{"redfish_address":"bmc"}`, "tcp bmc:443"},
		{"idrac", `{"redfish_address":"http://u:secret@bmc/redfish","ipmi_address":"other"}`, "tcp bmc:80"},
		{"redfish", `{"redfish_address":"https://[2001:db8::1]:8443"}`, "tcp [2001:db8::1]:8443"},
		{"ipmi", `{"ipmi_address":"2001:db8::1","ipmi_port":6230,"redfish_address":"other"}`, "udp [2001:db8::1]:6230"},
		{"redfish", `{"redfish_address":"https://u:secret@"}`, "tcp "},
		{"ilo5", `{"ilo_address":"bmc","client_port":8443,"redfish_address":"other"}`, "tcp bmc:8443"},
		{"acme2", `{"acme_address":"bmc","acme_port":444}`, "tcp bmc:444"},
		{"fake-hardware", `{"ipmi_address":"bmc"}`, " "},
	} {
		if bmc, _ := BMCOf("n", c.driver, model.Object(c.info)); bmc.Network+" "+bmc.Address != c.want {
			t.Errorf("%s: got %+v", c.info, bmc)
		}
	}
}

func TestReachingBMCs(t *testing.T) {
	web, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer web.Close()
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	expect(t, checkBMCs(t.Context(), []BMC{{"b", "udp", silent.LocalAddr().String(), nil}, {"c", "tcp", "", nil}}, config.Redfish{}, 30*time.Millisecond),
		"BMC of b: failed: no answer", "BMC of c: failed: not valid")

	port, dir := silent.LocalAddr().(*net.UDPAddr).Port, t.TempDir()
	must(t, silent.Close())
	must(t, os.WriteFile(filepath.Join(dir, "lan.conf"), fmt.Appendf(nil,
		"name \"bmc\"\nset_working_mc 0x20\nstartlan 1\n addr 127.0.0.1 %d\n priv_limit admin\n allowed_auths_admin md5\nendlan\n", port), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "bmc.emu"), []byte("mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n"), 0o600))
	sim := exec.CommandContext(t.Context(), "ipmi_sim", "-c", "lan.conf", "-f", "bmc.emu", "-s", dir, "-n")
	sim.Dir = dir
	if err := sim.Start(); err != nil {
		t.Fatalf("install the Debian package openipmi: %v", err)
	}
	t.Cleanup(func() { _ = sim.Wait() })
	bmcs := []BMC{{"a", "tcp", web.Addr().String(), nil}, {"b", "udp", "127.0.0.1:" + strconv.Itoa(port), nil}}
	for deadline := time.Now().Add(20 * time.Second); bmcs[1].reach(t.Context(), config.Redfish{}, time.Second) != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	expect(t, checkBMCs(t.Context(), bmcs, config.Redfish{}, 10*time.Second), "BMCs: ok: 2 of 2")
}

func TestABMCIsGreetedWithItsNodesTLS(t *testing.T) {
	old := httptest.NewUnstartedServer(nil)
	old.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384}}
	old.StartTLS()
	defer old.Close()
	check := func(info model.Object, defaults config.Redfish) []Finding {
		bmc, _ := BMCOf("a", "redfish", info.With("redfish_address", old.URL))
		return checkBMCs(t.Context(), []BMC{bmc}, defaults, time.Minute)
	}
	expect(t, check("{}", config.Redfish{}), "BMC of a: failed: redfish_tls_ciphers")
	expect(t, check("{}", config.Redfish{TLSCiphers: "RSA"}), "BMCs: ok: 1 of 1")
	info := model.Object(`{"redfish_tls_ciphers": "AES256-GCM-SHA384"}`)
	expect(t, check(info, config.Redfish{}), "BMCs: ok: 1 of 1")
	expect(t, check(info.With("redfish_tls_fingerprint", strings.Repeat("0", 64)), config.Redfish{}), "BMC of a: failed: redfish_tls_fingerprint")
}
