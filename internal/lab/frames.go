package lab

import (
	"encoding/binary"
	"fmt"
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

// A VLAN's tag of 4 bytes follows the two addresses. The lab tags frames
// itself, since the host's kernel may have no VLANs.
const tagStart, tagEnd, vlanBits = 12, 16, 0xfff

// addTag puts a frame on a VLAN, unless that is 0.
func addTag(frame []byte, vlan uint32) []byte {
	if vlan == 0 || len(frame) < ethernetHeader {
		return frame
	}
	tag := binary.BigEndian.AppendUint32(nil, unix.ETH_P_8021Q<<16|vlan)
	return slices.Concat(frame[:tagStart], tag, frame[tagStart:])
}

// removeTag undoes addTag. It reports false for a frame that is not on the VLAN.
func removeTag(frame []byte, vlan uint32) ([]byte, bool) {
	if vlan == 0 {
		return frame, true
	}
	if len(frame) < tagEnd || etherType(frame) != unix.ETH_P_8021Q {
		return nil, false
	}
	tag := binary.BigEndian.Uint32(frame[tagStart:])
	return slices.Concat(frame[:tagStart], frame[tagEnd:]), tag&vlanBits == vlan
}

// ipv4Source returns the sender of an IPv4 frame, if it has an address yet.
func ipv4Source(frame []byte) (netip.Addr, bool) {
	if len(frame) < ethernetHeader+ipv4Header || etherType(frame) != unix.ETH_P_IP {
		return netip.Addr{}, false
	}
	source := netip.AddrFrom4([4]byte(frame[ethernetHeader+12:]))
	return source, !source.IsUnspecified()
}

// contact names the service that a frame opens a connection or sends a datagram to.
func contact(frame []byte) (string, bool) {
	const syn, ack, firstEphemeral = 0x02, 0x10, 10000
	var version, protocol byte
	var segment []byte
	switch {
	case len(frame) < ethernetHeader+ipv6.HeaderLen:
	case etherType(frame) == unix.ETH_P_IP:
		version, protocol, segment = 4, frame[ethernetHeader+9], frame[ethernetHeader+ipv4Header:]
	case etherType(frame) == unix.ETH_P_IPV6:
		version, protocol, segment = 6, frame[ethernetHeader+6], frame[ethernetHeader+ipv6.HeaderLen:]
	}
	if len(segment) < 14 {
		return "", false
	}
	port := binary.BigEndian.Uint16(segment[2:])
	switch {
	case protocol == unix.IPPROTO_UDP && port < firstEphemeral:
		return fmt.Sprintf("udp%d/%d", version, port), true
	case protocol == unix.IPPROTO_TCP && segment[13]&(syn|ack) == syn:
		return fmt.Sprintf("tcp%d/%d", version, port), true
	}
	return "", false
}

func isRouterSolicitation(frame []byte) bool {
	return len(frame) > ethernetHeader+ipv6.HeaderLen &&
		etherType(frame) == unix.ETH_P_IPV6 &&
		frame[ethernetHeader+6] == unix.IPPROTO_ICMPV6 &&
		ipv6.ICMPType(frame[ethernetHeader+ipv6.HeaderLen]) == ipv6.ICMPTypeRouterSolicitation
}

// routerAdvertisement returns a frame that offers no route. With a prefix, it
// sends machines to DHCPv6 for an address in it. Without any answer iPXE waits
// 13 seconds for IPv6 on every boot. Building the frame here works also where
// the host's kernel has IPv6 switched off.
func routerAdvertisement(router net.HardwareAddr, prefix *netip.Prefix) []byte {
	advertisement := &ndp.RouterAdvertisement{CurrentHopLimit: 64}
	if prefix != nil {
		advertisement.ManagedConfiguration = true
		advertisement.Options = []ndp.Option{&ndp.PrefixInformation{
			Prefix: prefix.Masked().Addr(), PrefixLength: uint8(prefix.Bits()), OnLink: true, ValidLifetime: ndp.Infinity, PreferredLifetime: ndp.Infinity,
		}}
	}
	source, allNodes := netip.MustParseAddr("fe80::1"), netip.IPv6LinkLocalAllNodes()
	message, err := ndp.MarshalMessageChecksum(advertisement, source, allNodes)
	if err != nil {
		panic(err) // The message is well formed.
	}
	return slices.Concat(
		[]byte{0x33, 0x33, 0, 0, 0, 1}, router, binary.BigEndian.AppendUint16(nil, unix.ETH_P_IPV6),
		[]byte{ipv6.Version << 4, 0, 0, 0, 0, byte(len(message)), unix.IPPROTO_ICMPV6, ndp.HopLimit},
		source.AsSlice(), allNodes.AsSlice(), message,
	)
}
