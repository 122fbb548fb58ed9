// Package lldp reads what a switch says of itself in IEEE 802.1AB records.
package lldp

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"unicode/utf8"
)

const (
	// maxValue is what a record's nine bits of length can express.
	maxValue = 511
	// maxRecords is more than fit in a frame of 1500 bytes.
	maxRecords = 1024
)

// The types of record.
const (
	chassisID = iota + 1
	portID
	_ // The time to live.
	portDescription
	systemName
	systemDescription
	capabilities
	managementAddress
	organisational = 127
)

// Neighbour is a switch port, under the keys of Ironic's parsed_lldp.
type Neighbour struct {
	ChassisID string `json:"switch_chassis_id,omitempty"`
	// ChassisMAC is ChassisID, if that is a MAC address.
	ChassisMAC          string   `json:"-"`
	PortID              string   `json:"switch_port_id,omitempty"`
	PortDescription     string   `json:"switch_port_description,omitempty"`
	SystemName          string   `json:"switch_system_name,omitempty"`
	SystemDescription   string   `json:"switch_system_description,omitempty"`
	Capabilities        []string `json:"switch_capabilities_support,omitzero"`
	EnabledCapabilities []string `json:"switch_capabilities_enabled,omitzero"`
	ManagementAddresses []string `json:"switch_mgmt_addresses,omitempty"`

	UntaggedVLAN          *uint16  `json:"switch_port_untagged_vlan_id,omitempty"`
	ManagementVLAN        *uint16  `json:"switch_port_management_vlan_id,omitempty"`
	VLANs                 []VLAN   `json:"switch_port_vlans,omitempty"`
	ProtocolVLANEnabled   *bool    `json:"switch_port_protocol_vlan_enabled,omitempty"`
	ProtocolVLANSupported *bool    `json:"switch_port_protocol_vlan_support,omitempty"`
	ProtocolVLANs         []uint16 `json:"switch_port_protocol_vlan_ids,omitempty"`
	Protocols             []string `json:"switch_protocol_identities,omitempty"`

	AggregationEnabled   *bool    `json:"switch_port_link_aggregation_enabled,omitempty"`
	AggregationSupported *bool    `json:"switch_port_link_aggregation_support,omitempty"`
	AggregationID        *uint32  `json:"switch_port_link_aggregation_id,omitempty"`
	AutonegEnabled       *bool    `json:"switch_port_autonegotiation_enabled,omitempty"`
	AutonegSupported     *bool    `json:"switch_port_autonegotiation_support,omitempty"`
	LinkModes            []string `json:"switch_port_physical_capabilities,omitzero"`
	MAUType              string   `json:"switch_port_mau_type,omitempty"`
	MTU                  *uint16  `json:"switch_port_mtu,omitempty"`
}

// VLAN is one that the port carries.
type VLAN struct {
	Name string `json:"name"`
	ID   uint16 `json:"id"`
}

// Parse reads records of the form [type, "hex"]. It skips each that is
// malformed or oversized, and returns nil if none says anything.
func Parse(records []json.RawMessage) *Neighbour {
	var n Neighbour
	for _, raw := range records[:min(len(records), maxRecords)] {
		var kind int
		var digits string
		pair := []any{&kind, &digits}
		if json.Unmarshal(raw, &pair) != nil || len(pair) != 2 || len(digits) > 2*maxValue {
			continue
		}
		if value, err := hex.DecodeString(digits); err == nil && len(value) > 0 {
			n.read(kind, value)
		}
	}
	if reflect.ValueOf(n).IsZero() {
		return nil
	}
	return &n
}

// once keeps the first of a record that should not be repeated.
func once[T comparable](field *T, value T) {
	if *field == *new(T) {
		*field = value
	}
}

func (n *Neighbour) read(kind int, value []byte) {
	switch kind {
	case chassisID:
		const macSubtype = 4
		if n.ChassisID == "" && value[0] == macSubtype {
			n.ChassisMAC = mac(value[1:])
		}
		once(&n.ChassisID, identifier(value, macSubtype))
	case portID:
		const macSubtype = 3
		once(&n.PortID, identifier(value, macSubtype))
	case portDescription:
		once(&n.PortDescription, text(value))
	case systemName:
		once(&n.SystemName, text(value))
	case systemDescription:
		once(&n.SystemDescription, text(value))
	case capabilities:
		if len(value) == 4 && n.Capabilities == nil {
			n.Capabilities, n.EnabledCapabilities = roles(value), roles(value[2:])
		}
	case managementAddress:
		if end := 1 + int(value[0]); end <= len(value) && address(value[1:end]) != "" {
			n.ManagementAddresses = append(n.ManagementAddresses, address(value[1:end]))
		}
	case organisational:
		if len(value) > 4 {
			n.readExtension(binary.BigEndian.Uint32(value), value[4:])
		}
	}
}

// identifier reads a chassis or port ID. In both, the subtype of a network
// address follows that of a MAC address.
func identifier(value []byte, macSubtype byte) string {
	switch subtype := value[0]; {
	case subtype == macSubtype:
		return mac(value[1:])
	case subtype == macSubtype+1:
		return address(value[1:])
	case subtype >= 1 && subtype <= 7:
		return text(value[1:])
	}
	return ""
}

func text(value []byte) string {
	// Some switches send the end of a C string.
	s := strings.TrimRight(string(value), "\x00")
	if !utf8.ValidString(s) || strings.Contains(s, "\x00") {
		return ""
	}
	return s
}

func mac(value []byte) string {
	if len(value) != 6 {
		return ""
	}
	return net.HardwareAddr(value).String()
}

// address reads an IANA address family, and then an address of it.
func address(value []byte) string {
	switch {
	case len(value) == 5 && value[0] == 1, len(value) == 17 && value[0] == 2:
		ip, _ := netip.AddrFromSlice(value[1:])
		return ip.String()
	case len(value) == 7 && value[0] == 6:
		return mac(value[1:])
	}
	return ""
}

func roles(value []byte) []string {
	names := []string{"Repeater", "Bridge", "WLAN", "Router", "Telephone", "DOCSIS cable device", "Station only", "C-Vlan", "S-Vlan", "TPMR"}
	found := []string{}
	for i, name := range names {
		// The lowest bit is for "other".
		if binary.BigEndian.Uint16(value)&(2<<i) != 0 {
			found = append(found, name)
		}
	}
	return found
}
