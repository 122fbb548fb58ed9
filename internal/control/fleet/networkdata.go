package fleet

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// networkData is the part of OpenStack's network_data.json that is checked.
type networkData struct {
	Links    []dataLink    `json:"links"`
	Networks []dataNetwork `json:"networks"`
	Services []struct {
		Type    string `json:"type"`
		Address string `json:"address"`
	} `json:"services"`
}

type dataLink struct {
	ID        string   `json:"id"`
	Type      string   `json:"type"`
	MAC       string   `json:"ethernet_mac_address"`
	MTU       *uint16  `json:"mtu"`
	BondMode  string   `json:"bond_mode"`
	BondLinks []string `json:"bond_links"`
	VLANMAC   string   `json:"vlan_mac_address"`
	VLANLink  string   `json:"vlan_link"`
	VLANID    *int     `json:"vlan_id"`
}

type dataNetwork struct {
	ID        string  `json:"id"`
	Type      string  `json:"type"`
	Link      string  `json:"link"`
	NetworkID *string `json:"network_id"`
	Address   string  `json:"ip_address"`
	Netmask   string  `json:"netmask"`
	Routes    []struct {
		Network string `json:"network"`
		Netmask string `json:"netmask"`
		Gateway string `json:"gateway"`
	} `json:"routes"`
}

// checkNetworkData finds now what would leave a machine unreachable later.
func checkNetworkData(o model.Object) error {
	if o == "" {
		return nil
	}
	var data networkData
	if o.Decode(&data) != nil || data.Links == nil || data.Networks == nil || data.Services == nil {
		return model.Invalid.Errorf("The network_data needs the lists links, networks and services, in the format of OpenStack's network_data.json.")
	}
	for i, link := range data.Links {
		if lack := link.lacks(); lack != "" {
			return model.Invalid.Errorf("Link %d of network_data needs %s.", i+1, lack)
		}
	}
	for i, network := range data.Networks {
		if lack := network.lacks(); lack != "" {
			return model.Invalid.Errorf("Network %d of network_data needs %s.", i+1, lack)
		}
	}
	for i, service := range data.Services {
		if _, err := netip.ParseAddr(service.Address); err != nil || service.Type != "dns" {
			return model.Invalid.Errorf("Service %d of network_data needs the type dns and an IP address.", i+1)
		}
	}
	return nil
}

func (l dataLink) lacks() string {
	types := []string{"phy", "bond", "vlan", "bridge", "dvs", "hw_veb", "hyperv", "ovs", "tap", "vhostuser", "vif"}
	modes := []string{"802.3ad", "active-backup", "balance-alb", "balance-rr", "balance-tlb", "balance-xor", "broadcast"}
	mac, macKey := l.MAC, "ethernet_mac_address"
	if l.Type == "vlan" {
		mac, macKey = l.VLANMAC, "vlan_mac_address"
	}
	_, badMAC := model.ParseMAC(mac)
	switch {
	case l.ID == "" || !slices.Contains(types, l.Type):
		return "an id, and one of the types " + model.Join(types)
	case badMAC != nil:
		return "a valid " + macKey
	case l.MTU != nil && *l.MTU == 0:
		return "an mtu above 0"
	case l.Type == "vlan" && (l.VLANLink == "" || l.VLANID == nil):
		return "vlan_link and vlan_id"
	case l.Type == "bond" && (l.BondLinks == nil || !slices.Contains(modes, l.BondMode)):
		return "bond_links, and one of the bond modes " + model.Join(modes)
	}
	return ""
}

func (n dataNetwork) lacks() string {
	types := []string{"ipv4", "ipv4_dhcp", "ipv6", "ipv6_dhcp", "ipv6_slaac"}
	valid := func(text string) bool {
		addr, err := netip.ParseAddr(text)
		return err == nil && addr.Is4() == strings.HasPrefix(n.Type, "ipv4")
	}
	address := n.Address
	if prefix, err := netip.ParsePrefix(address); err == nil && prefix.Addr().Is6() {
		address = prefix.Addr().String()
	}
	switch {
	case n.ID == "" || n.Link == "" || n.NetworkID == nil || !slices.Contains(types, n.Type):
		return "id, link, network_id, and one of the types " + model.Join(types)
	case (address != "" && !valid(address)) || (n.Netmask != "" && !valid(n.Netmask)):
		return "an ip_address and a netmask that fit its type"
	}
	for _, route := range n.Routes {
		if !valid(route.Network) || !valid(route.Netmask) || !valid(route.Gateway) {
			return "a valid network, netmask and gateway in each route"
		}
	}
	return ""
}
