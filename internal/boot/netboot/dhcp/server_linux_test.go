package dhcp

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"
)

// TestMain runs the tests again in user and network namespaces of their own,
// where they may bind port 67 and no packet can reach a real network.
func TestMain(m *testing.M) {
	const marker = "INGOT_DHCP_TEST_NAMESPACE"
	if os.Getenv(marker) != "" {
		_ = flag.Set("rapid.seed", "1")
		os.Exit(m.Run())
	}
	child := exec.Command("/proc/self/exe", os.Args[1:]...)
	child.Args[0] = os.Args[0]
	child.Env = append(os.Environ(), marker+"=1")
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := child.Run(); err != nil {
		if _, ran := errors.AsType[*exec.ExitError](err); !ran {
			fmt.Fprintln(os.Stderr, "these tests need unprivileged user namespaces:", err)
		}
		os.Exit(1)
	}
}

// cable joins the interfaces server0, which has an address, and client0.
func cable(t *testing.T) {
	t.Helper()
	server := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "server0"}, PeerName: "client0", PeerHardwareAddr: booting}
	err := errors.Join(
		netlink.LinkAdd(server),
		netlink.AddrAdd(server, &netlink.Addr{IPNet: &net.IPNet{IP: serverIP, Mask: net.CIDRMask(24, 32)}}),
		netlink.LinkSetUp(server),
		netlink.LinkSetUp(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "client0"}}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = netlink.LinkDel(server) })
}

func TestARealClientGetsALease(t *testing.T) {
	cable(t)
	d := &directory{}
	server, err := Listen(testConfig(d))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	served := make(chan error, 1)
	go func() { served <- server.Serve() }()
	if reply, _, err := server.handle4(t.Context(), []byte("not DHCP"), nil); reply != nil || err != nil {
		t.Errorf("a malformed packet: %q, %v", reply, err)
	}

	client, err := nclient4.New("client0", nclient4.WithTimeout(time.Second), nclient4.WithRetry(6))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	lease, err := client.Request(t.Context(), arch(7))
	if err != nil {
		t.Fatal(err)
	}
	ack := lease.ACK
	got := fmt.Sprintln(ack.YourIPAddr, ack.SubnetMask(), ack.Router(), ack.DNS(), ack.IPAddressLeaseTime(0), ack.ServerIPAddr, ack.BootFileName)
	if want := "192.0.2.50 ffffff00 [192.0.2.254] [192.0.2.2] 10m0s 192.0.2.1 snponly.efi\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := Listen(testConfig(d)); err == nil || !strings.Contains(err.Error(), "port 67 on server0 is in use") {
		t.Errorf("a second server: %v", err)
	}
	if err := errors.Join(server.Close(), <-served); err != nil {
		t.Error(err)
	}
	if !slices.Contains(d.events, "02:00:00:00:ab:01 DHCP request") {
		t.Errorf("signs of life: %q", d.events)
	}
}

func TestListenExplainsABadConfiguration(t *testing.T) {
	cable(t)
	addr := netip.MustParseAddr
	for want, change := range map[string]func(*Config){
		"no interface":              func(c *Config) { c.Interface = "" },
		`interface "nope"`:          func(c *Config) { c.Interface = "nope" },
		"does not have the address": func(c *Config) { c.Interface = "client0" },
		"must be IPv4":              func(c *Config) { c.Address, c.Proxy = netip.MustParsePrefix("fd00::1/64"), true },
		"is not within":             func(c *Config) { c.Pool.Last = addr("192.0.3.1") },
		"ends before":               func(c *Config) { c.Pool.Last = addr("192.0.2.9") },
		"broadcast":                 func(c *Config) { c.Pool.Last = addr("192.0.2.255") },
		"server's own":              func(c *Config) { c.Pool.First = addr("192.0.2.1") },
		"router":                    func(c *Config) { c.Router = addr("192.0.2.60") },
		"DNS":                       func(c *Config) { c.DNS = []netip.Addr{addr("fd00::1")} },
		"overlaps":                  func(c *Config) { c.Relayed = []Subnet{{Prefix: c.Address.Masked(), Pool: c.Pool}} },
		"lease time":                func(c *Config) { c.LeaseTime = -time.Hour },
		"limit is 127":              func(c *Config) { c.ScriptURL += strings.Repeat("a", 100) },
		"boot script":               func(c *Config) { c.ScriptURL = "" },
	} {
		config := testConfig(&directory{})
		change(&config)
		if _, err := Listen(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
