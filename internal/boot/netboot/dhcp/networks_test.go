package dhcp

import (
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/model"
)

var stranger = net.HardwareAddr{6, 0, 0, 0, 0, 1}

func class(name string) dhcpv4.Modifier { return dhcpv4.WithOption(dhcpv4.OptClassIdentifier(name)) }

func pool(first, last string) netboot.Pool {
	return netboot.Pool{First: netip.MustParseAddr(first), Last: netip.MustParseAddr(last)}
}

func TestEachFirmwareGetsItsLoader(t *testing.T) {
	ipxe, web := dhcpv4.WithUserClass("iPXE", false), class("HTTPClient:Arch:00016")
	for want, c := range map[string]struct {
		d    *directory
		mac  net.HardwareAddr
		more []dhcpv4.Modifier
	}{
		"grub.pxe":          {&directory{loader: model.GRUB}, booting, []dhcpv4.Modifier{arch(0), ipxe}},
		"grubx64.efi":       {&directory{loader: model.GRUB}, booting, []dhcpv4.Modifier{arch(7)}},
		"grubaa64.efi":      {&directory{loader: model.GRUB, arch: model.ARM}, booting, []dhcpv4.Modifier{arch(11)}},
		"snponly-arm64.efi": {&directory{discovery: true}, stranger, []dhcpv4.Modifier{arch(11)}},
		scriptURL:           {&directory{arch: model.ARM}, booting, []dhcpv4.Modifier{arch(11), ipxe}},
		"":                  {&directory{arch: model.ARM}, booting, []dhcpv4.Modifier{arch(7)}},

		"shimx64.efi":   {&directory{shim: true}, booting, []dhcpv4.Modifier{arch(7)}},
		"shimaa64.efi":  {&directory{shim: true, loader: model.GRUB, arch: model.ARM}, booting, []dhcpv4.Modifier{arch(11)}},
		"undionly.kpxe": {&directory{shim: true}, booting, []dhcpv4.Modifier{arch(0)}},

		"http://192.0.2.1:8080/shimx64.efi HTTPClient": {&directory{shim: true}, booting, []dhcpv4.Modifier{arch(16), web}},
		"http://192.0.2.1:8080/snponly.efi HTTPClient": {&directory{}, booting, []dhcpv4.Modifier{arch(16), web}},
	} {
		r := responder{testConfig(c.d)}
		reply, err := r.answer(t.Context(), request(t, c.mac, dhcpv4.MessageTypeDiscover, c.more...))
		if err != nil || reply == nil || strings.TrimSpace(reply.BootFileName+" "+reply.ClassIdentifier()) != want {
			t.Errorf("want %q, got %v, %v", want, reply, err)
		}
	}
}

func TestARelayedNetworkHasItsOwnPoolAndRouter(t *testing.T) {
	r := responder{testConfig(&directory{})}
	r.Relayed = []Subnet{{Prefix: netip.MustParsePrefix("198.51.100.0/25"), Pool: pool("198.51.100.50", "198.51.100.99")}}
	circuit := dhcpv4.WithOption(dhcpv4.OptRelayAgentInfo(dhcpv4.OptGeneric(dhcpv4.AgentCircuitIDSubOption, []byte("port 7"))))
	discover := request(t, booting, dhcpv4.MessageTypeDiscover, dhcpv4.WithGatewayIP(net.IP{198, 51, 100, 1}), circuit)
	offer, err := r.answer(t.Context(), discover)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(offer.YourIPAddr, offer.SubnetMask(), offer.Router(), destination(discover, offer), offer.RelayAgentInfo() != nil)
	if got != "198.51.100.50 ffffff80 [198.51.100.1] 198.51.100.1:67 true" {
		t.Errorf("got %s", got)
	}
	ack, err := r.answer(t.Context(), request(t, booting, dhcpv4.MessageTypeRequest, dhcpv4.WithClientIP(offer.YourIPAddr)))
	if err != nil || ack.MessageType() != dhcpv4.MessageTypeAck {
		t.Errorf("a renewal past the relay: %v, %v", ack, err)
	}
}

func TestLinkSelectionChoosesTheNetwork(t *testing.T) {
	r := responder{testConfig(&directory{})}
	r.Relayed = []Subnet{{Prefix: netip.MustParsePrefix("198.51.100.0/25"), Pool: pool("198.51.100.50", "198.51.100.99")}}
	loopback := net.IP{203, 0, 113, 9}
	for want, c := range map[string]struct{ relay, link net.IP }{
		"198.51.100.50 [198.51.100.1] 203.0.113.9:67": {loopback, net.IP{198, 51, 100, 1}},
		"198.51.100.50 [] 203.0.113.9:67":             {loopback, net.IP{198, 51, 100, 0}},
		"192.0.2.50 [192.0.2.254] 203.0.113.9:67":     {loopback, net.IP{192, 0, 2, 0}},
		"192.0.2.50 [192.0.2.254] 255.255.255.255:68": {net.IPv4zero, net.IP{198, 51, 100, 1}},
		"no answer": {net.IP{198, 51, 100, 1}, net.IP{198, 51, 100, 200}},
	} {
		selection := dhcpv4.OptRelayAgentInfo(dhcpv4.OptGeneric(dhcpv4.LinkSelectionSubOption, c.link))
		discover := request(t, booting, dhcpv4.MessageTypeDiscover, dhcpv4.WithGatewayIP(c.relay), dhcpv4.WithOption(selection))
		got := "no answer"
		if offer, err := r.answer(t.Context(), discover); err == nil {
			got = fmt.Sprint(offer.YourIPAddr, offer.Router(), destination(discover, offer))
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAProxyNamesOnlyTheBootFile(t *testing.T) {
	r := responder{testConfig(&directory{})}
	r.Proxy = true
	offer, err := r.answer(t.Context(), request(t, booting, dhcpv4.MessageTypeDiscover, arch(7)))
	if err != nil || fmt.Sprint(offer.YourIPAddr, " ", offer.ClassIdentifier(), " ", offer.BootFileName) != "0.0.0.0 PXEClient snponly.efi" {
		t.Errorf("got %v, %v", offer, err)
	}
	for name, packet := range map[string]*dhcpv4.DHCPv4{
		"a running system":      request(t, booting, dhcpv4.MessageTypeDiscover),
		"a request for a lease": request(t, booting, dhcpv4.MessageTypeRequest, arch(7), wants(leasedIP)),
		"a deployed machine":    request(t, deployed, dhcpv4.MessageTypeDiscover, arch(7)),
		"a stranger":            request(t, stranger, dhcpv4.MessageTypeDiscover, arch(7)),
	} {
		if reply, err := r.answer(t.Context(), packet); reply != nil || err != nil {
			t.Errorf("%s got %v, %v", name, reply, err)
		}
	}
}

func TestDnsmasqStartsBesideIt(t *testing.T) {
	cable(t)
	server, err := Listen(testConfig(&directory{}))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	dnsmasq := exec.CommandContext(t.Context(), "/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--bind-dynamic",
		"--interface=client0", "--dhcp-range=198.51.100.50,198.51.100.99", "--dhcp-leasefile="+filepath.Join(t.TempDir(), "leases"))
	log, err := dnsmasq.StderrPipe()
	if err != nil || dnsmasq.Start() != nil {
		t.Fatalf("cannot start dnsmasq: %v", err)
	}
	t.Cleanup(func() { _ = dnsmasq.Wait() })
	var name, first string
	if _, err := fmt.Fscan(log, &name, &first); err != nil || first != "started," {
		t.Errorf("dnsmasq says %q, %v", first, err)
	}
}

func responder6() responder {
	c := testConfig(&directory{})
	c.Address, c.Pool, c.Router, c.DNS = netip.MustParsePrefix("2001:db8::1/64"), pool("2001:db8::50", "2001:db8::99"), netip.Addr{}, nil
	c.ScriptURL = "http://[2001:db8::1]:6180/boot.ipxe"
	c.Relayed = []Subnet{{Prefix: netip.MustParsePrefix("2001:db8:1::/64"), Pool: pool("2001:db8:1::50", "2001:db8:1::99")}}
	return responder{c}
}

func solicit(t testing.TB, mac net.HardwareAddr, more ...dhcpv6.Modifier) *dhcpv6.Message {
	message, err := dhcpv6.NewSolicit(mac, more...)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func TestDHCPv6(t *testing.T) {
	byUUID, uefi := dhcpv6.WithClientID(&dhcpv6.DUIDUUID{}), dhcpv6.WithArchType(iana.EFI_X86_64)
	web := dhcpv6.WithOption(&dhcpv6.OptVendorClass{EnterpriseNumber: intel, Data: [][]byte{[]byte("HTTPClient:Arch:00016")}})
	fromMAC, random := net.ParseIP("fe80::ff:fe00:ab01"), net.ParseIP("fe80::1234")
	relayed := func(link string) dhcpv6.DHCPv6 {
		relay, _ := dhcpv6.EncapsulateRelay(solicit(t, stranger, byUUID), dhcpv6.MessageTypeRelayForward, net.ParseIP(link), random)
		relay.AddOption(dhcpv6.OptClientLinkLayerAddress(iana.HWTypeEthernet, booting))
		return relay
	}
	for name, c := range map[string]struct {
		packet dhcpv6.DHCPv6
		from   net.IP
		want   string
	}{
		"PXE":             {solicit(t, stranger, byUUID, uefi), fromMAC, "2001:db8::50 tftp://[2001:db8::1]/snponly.efi"},
		"HTTP":            {solicit(t, stranger, byUUID, uefi, web), fromMAC, "2001:db8::50 http://[2001:db8::1]:6180/snponly.efi"},
		"iPXE":            {solicit(t, stranger, uefi, dhcpv6.WithUserClass([]byte("iPXE"))), fromMAC, "2001:db8::50 http://[2001:db8::1]:6180/boot.ipxe"},
		"a system":        {solicit(t, booting), random, "2001:db8::50 "},
		"deployed":        {solicit(t, deployed, uefi), random, "2001:db8::50 "},
		"relayed":         {relayed("2001:db8:1::1"), random, "2001:db8:1::50 "},
		"an unknown link": {relayed("2001:db8:2::1"), random, ""},
		"a stranger":      {solicit(t, stranger, uefi), random, ""},
		"another server":  {solicit(t, booting, dhcpv6.WithServerID(&dhcpv6.DUIDUUID{})), fromMAC, ""},
	} {
		r, got := responder6(), ""
		if reply, _ := r.answer6(t.Context(), c.packet, c.from); reply != nil && reply.IsRelay() == c.packet.IsRelay() {
			inner, _ := reply.GetInnerMessage()
			got = fmt.Sprint(inner.Options.OneIANA().Options.OneAddress().IPv6Addr, " ", inner.Options.BootFileURL())
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzAnswer6(f *testing.F) {
	f.Add(solicit(f, booting, dhcpv6.WithArchType(iana.EFI_X86_64)).ToBytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		s := Server{responder: responder6()}
		reply, _, _ := s.handle6(t.Context(), data, &net.UDPAddr{IP: net.ParseIP("fe80::1234")})
		if _, err := dhcpv6.FromBytes(reply); reply != nil && err != nil {
			t.Fatal(err)
		}
	})
}
