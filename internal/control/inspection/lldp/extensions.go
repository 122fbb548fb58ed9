package lldp

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
)

// An extension is known by an organisation's three bytes and then a subtype.
const (
	dot1 = 0x0080c200
	dot3 = 0x00120f00

	portVLAN       = dot1 + 1
	protocolVLAN   = dot1 + 2
	vlanName       = dot1 + 3
	protocol       = dot1 + 4
	managementVLAN = dot1 + 6
	aggregation    = dot1 + 7
	physicalStatus = dot3 + 1
	oldAggregation = dot3 + 3
	maxFrameLength = dot3 + 4
)

// readExtension is given at least one byte.
func (n *Neighbour) readExtension(kind uint32, value []byte) {
	word := func(at int) uint16 { return binary.BigEndian.Uint16(value[at:]) }
	bit := func(i int) *bool { return new(value[0]>>i&1 == 1) }
	switch size := len(value); {
	case kind == portVLAN && size == 2:
		once(&n.UntaggedVLAN, new(word(0)))
	case kind == managementVLAN && size == 2:
		once(&n.ManagementVLAN, new(word(0)))
	case kind == maxFrameLength && size == 2:
		once(&n.MTU, new(word(0)))
	case kind == protocolVLAN && size == 3:
		once(&n.ProtocolVLANSupported, bit(1))
		once(&n.ProtocolVLANEnabled, bit(2))
		n.ProtocolVLANs = append(n.ProtocolVLANs, word(1))
	case kind == vlanName && size >= 3 && size >= 3+int(value[2]):
		n.VLANs = append(n.VLANs, VLAN{text(value[3 : 3+int(value[2])]), word(0)})
	case kind == protocol && size > int(value[0]):
		n.Protocols = append(n.Protocols, hex.EncodeToString(value[1:1+int(value[0])]))
	case (kind == aggregation || kind == oldAggregation) && size == 5:
		once(&n.AggregationSupported, bit(0))
		once(&n.AggregationEnabled, bit(1))
		once(&n.AggregationID, new(binary.BigEndian.Uint32(value[1:])))
	case kind == physicalStatus && size == 5 && n.MAUType == "":
		n.AutonegSupported, n.AutonegEnabled, n.LinkModes, n.MAUType = bit(0), bit(1), linkModes(word(1)), mauType(word(3))
	}
}

// linkModes reads IANAifMauAutoNegCapBits, whose highest bit is for "other".
func linkModes(bits uint16) []string {
	found := []string{}
	for i, name := range []string{
		"10BASE-T hdx", "10BASE-T fdx", "10BASE-T4", "100BASE-TX hdx", "100BASE-TX fdx", "100BASE-T2 hdx", "100BASE-T2 fdx",
		"PAUSE fdx", "Asym PAUSE fdx", "Sym PAUSE fdx", "Asym and Sym PAUSE fdx",
		"1000BASE-X hdx", "1000BASE-X fdx", "1000BASE-T hdx", "1000BASE-T fdx",
	} {
		if bits&(0x4000>>i) != 0 {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return found
}

// mauType names a medium of RFC 4836 as Ironic spells it, and gives the number
// of a newer one.
func mauType(number uint16) string {
	const half, full = " half duplex", " full duplex"
	names := []string{
		"Unknown", "AUI", "10BASE-5", "FOIRL", "10BASE-2", "10BASE-T duplex mode unknown", "10BASE-FP", "10BASE-FB",
		"10BASE-FL duplex mode unknown", "10BROAD36", "10BASE-T" + half, "10BASE-T" + full, "10BASE-FL" + half, "10BASE-FL" + full, "100 BASE-T4",
	}
	for _, medium := range []string{"100BASE-TX", "100BASE-FX", "100BASE-T2", "1000BASE-X", "1000BASE-LX", "1000BASE-SX", "1000BASE-CX", "1000BASE-T"} {
		names = append(names, medium+half, medium+full)
	}
	names = append(names,
		"10GBASE-X", "10GBASE-LX4", "10GBASE-R", "10GBASE-ER", "10GBASE-LR", "10GBASE-SR", "10GBASE-W", "10GBASE-EW", "10GBASE-LW", "10GBASE-SW",
		"10GBASE-CX4", "2BASE-TL", "10PASS-TS", "100BASE-BX10D", "100BASE-BX10U", "100BASE-LX10", "1000BASE-BX10D", "1000BASE-BX10U",
		"1000BASE-LX10", "1000BASE-PX10D", "1000BASE-PX10U", "1000BASE-PX20D", "1000BASE-PX20U")
	if int(number) < len(names) {
		return names[number]
	}
	return "type " + strconv.Itoa(int(number))
}
