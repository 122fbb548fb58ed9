package lab

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/mdlayher/ndp"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

const (
	ethernetHeader = 14
	ipv4Header     = 20
)

func etherType(frame []byte) uint16 { return binary.BigEndian.Uint16(frame[12:]) }

// ipv4Source returns the sender of an IPv4 frame, if it has an address yet.
func ipv4Source(frame []byte) (netip.Addr, bool) {
	if len(frame) < ethernetHeader+ipv4Header || etherType(frame) != unix.ETH_P_IP {
		return netip.Addr{}, false
	}
	source := netip.AddrFrom4([4]byte(frame[ethernetHeader+12:]))
	return source, !source.IsUnspecified()
}

func isRouterSolicitation(frame []byte) bool {
	return len(frame) > ethernetHeader+ipv6.HeaderLen &&
		etherType(frame) == unix.ETH_P_IPV6 &&
		frame[ethernetHeader+6] == unix.IPPROTO_ICMPV6 &&
		ipv6.ICMPType(frame[ethernetHeader+ipv6.HeaderLen]) == ipv6.ICMPTypeRouterSolicitation
}

// routerAdvertisement returns a frame that offers no prefix and no route.
// Without any answer iPXE waits 13 seconds for IPv6 on every boot. Building the
// frame here works also where the host's kernel has IPv6 switched off.
func routerAdvertisement(router net.HardwareAddr) []byte {
	source, allNodes := netip.MustParseAddr("fe80::1"), netip.IPv6LinkLocalAllNodes()
	message, err := ndp.MarshalMessageChecksum(&ndp.RouterAdvertisement{CurrentHopLimit: 64}, source, allNodes)
	if err != nil {
		panic(err) // The message is a constant.
	}
	return slices.Concat(
		[]byte{0x33, 0x33, 0, 0, 0, 1}, router, binary.BigEndian.AppendUint16(nil, unix.ETH_P_IPV6),
		[]byte{ipv6.Version << 4, 0, 0, 0, 0, byte(len(message)), unix.IPPROTO_ICMPV6, ndp.HopLimit},
		source.AsSlice(), allNodes.AsSlice(), message,
	)
}
