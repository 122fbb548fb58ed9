package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// networks counts the networks of this namespace, so that each has its own
// bridge and subnet and tests can run side by side.
var networks atomic.Uint32

// A Network is a bridge with an IPv4 /24. Nothing routes out of it.
type Network struct {
	// Bridge is the interface's name, and Address the lab's address on it.
	Bridge  string
	Address netip.Addr

	number  byte
	link    netlink.Link
	ports   atomic.Uint32
	prefix6 atomic.Pointer[netip.Prefix]
}

// NewNetwork makes a network. It refuses to run outside Isolate, where it
// would change the host's interfaces.
func NewNetwork() (*Network, error) {
	if !Isolated() {
		return nil, errors.New("a lab network can be made only inside lab.Isolate")
	}
	number := networks.Add(1) - 1
	if number > 255 {
		return nil, errors.New("a process can make 256 lab networks at most")
	}
	n := &Network{Bridge: fmt.Sprintf("br%d", number), number: byte(number)}
	n.Address = n.host(1)
	if err := n.create(); err != nil {
		return nil, fmt.Errorf("making bridge %s: %w", n.Bridge, err)
	}
	return n, nil
}

func (n *Network) create() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	if err := netlink.LinkSetUp(loopback); err != nil {
		return err
	}
	// GRUB names no segment size, and so would get 536 bytes at a time, each of which is slow
	// to emulate. This size also fits IPv6. Where it cannot be set, booting only takes longer.
	_ = os.WriteFile("/proc/sys/net/ipv4/tcp_min_snd_mss", []byte("1440"), 0o600)
	// A bridge without an address of its own changes it as ports come and go.
	n.link = &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: n.Bridge, HardwareAddr: n.mac(0), TxQLen: -1}}
	if err := netlink.LinkAdd(n.link); err != nil {
		return err
	}
	address := &netlink.Addr{IPNet: &net.IPNet{IP: n.Address.AsSlice(), Mask: net.CIDRMask(24, 32)}}
	if err := netlink.AddrAdd(n.link, address); err != nil {
		return err
	}
	return netlink.LinkSetUp(n.link)
}

// host gives the first network the documentation range, and the others a part
// of the benchmarking range.
func (n *Network) host(last byte) netip.Addr {
	if n.number == 0 {
		return netip.AddrFrom4([4]byte{192, 0, 2, last})
	}
	return netip.AddrFrom4([4]byte{198, 18, n.number, last})
}

func (n *Network) mac(last byte) net.HardwareAddr {
	return net.HardwareAddr{0x52, 0x54, 0x00, 0x1a, n.number, last}
}

// DHCPRange is the range that a DHCP server on the network should hand out.
func (n *Network) DHCPRange() string { return fmt.Sprintf("%s-%s", n.host(50), n.host(99)) }

// AddIPv6 gives the network a /64, and returns the lab's address in it and a
// range for DHCPv6.
func (n *Network) AddIPv6() (address netip.Addr, dhcpRange string, err error) {
	host := func(last int) string { return fmt.Sprintf("2001:db8:%x::%x", n.number, last) }
	prefix := netip.MustParsePrefix(host(1) + "/64")
	n.prefix6.Store(&prefix)
	own := &netlink.Addr{IPNet: &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(64, 128)}, Flags: unix.IFA_F_NODAD}
	return prefix.Addr(), host(0x50) + "-" + host(0x99), netlink.AddrAdd(n.link, own)
}

// Close removes the bridge.
func (n *Network) Close() error { return netlink.LinkDel(n.link) }
