package firstboot

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	usualMTU = 1500
	// linkCheck is how often a bond looks at its ports, in milliseconds. The
	// kernel's default is never, and such a bond does not fail over.
	linkCheck = 100
)

// networkData is OpenStack's network_data.json.
type networkData struct {
	Links    []model.Object `json:"links"`
	Networks []dataNetwork  `json:"networks"`
	Services []dataService  `json:"services"`
}

type dataLink struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// Name has cloud-init rename a NIC.
	Name      string   `json:"name,omitempty"`
	MAC       string   `json:"ethernet_mac_address,omitempty"`
	MTU       int      `json:"mtu,omitempty"`
	BondLinks []string `json:"bond_links,omitempty"`
	BondMode  string   `json:"bond_mode,omitempty"`
	VLANLink  string   `json:"vlan_link,omitempty"`
	VLANID    int      `json:"vlan_id,omitempty"`
	VLANMAC   string   `json:"vlan_mac_address,omitempty"`
}

type dataNetwork struct {
	ID        string      `json:"id"`
	NetworkID string      `json:"network_id"`
	Type      Method      `json:"type"`
	Link      string      `json:"link"`
	Address   netip.Addr  `json:"ip_address,omitzero"`
	Netmask   netip.Addr  `json:"netmask,omitzero"`
	Routes    []dataRoute `json:"routes,omitempty"`
}

type dataRoute struct {
	Network netip.Addr `json:"network"`
	Netmask netip.Addr `json:"netmask"`
	Gateway netip.Addr `json:"gateway"`
}

type dataService struct {
	Type    string     `json:"type"`
	Address netip.Addr `json:"address"`
}

// A trunk is a carrier with the networks on it.
type trunk struct {
	carrier
	id string
	// mtus has an entry for each VLAN in use, and under 0 one for untagged
	// frames. It is 0 if no network gives one.
	mtus map[int]int
	// vlans are in the order of their first use.
	vlans []int
}

func (s Settings) networkData(wiring Wiring) (networkData, error) {
	hasStatic := slices.ContainsFunc(s.Networks, func(n Network) bool { return n.Address.IsValid() })
	if len(s.DNS) > 0 && !hasStatic {
		return networkData{}, errors.New("it has no static address, and cloud-init sets name servers only beside one")
	}
	data := networkData{Services: []dataService{}}
	var trunks []*trunk
	for i, network := range s.Networks {
		link, err := place(&trunks, wiring, network)
		if err != nil {
			return networkData{}, fmt.Errorf("network %d: %w", i+1, err)
		}
		data.Networks = append(data.Networks, network.describe("network"+strconv.Itoa(i), link))
	}
	for _, t := range trunks {
		links, err := t.links()
		if err != nil {
			return networkData{}, err
		}
		data.Links = append(data.Links, links...)
	}
	for _, server := range s.DNS {
		data.Services = append(data.Services, dataService{"dns", server})
	}
	return data, nil
}

// place puts a network on its trunk, which it adds if need be, and returns the ID of its link.
func place(trunks *[]*trunk, wiring Wiring, n Network) (string, error) {
	c, err := wiring.carrierOf(n)
	if err != nil {
		return "", err
	}
	for _, t := range *trunks {
		if t.same(c) {
			return t.add(n)
		}
		for _, port := range c.ports {
			if slices.Contains(t.ports, port) {
				return "", fmt.Errorf("an earlier network uses the port %s in another way; give both the same port, or the same bond and mode", port)
			}
		}
	}
	t := &trunk{carrier: c, id: "nic" + strconv.Itoa(len(*trunks)), mtus: map[int]int{}}
	if c.mode != "" {
		t.id = "bond" + strconv.Itoa(len(*trunks))
	}
	*trunks = append(*trunks, t)
	return t.add(n)
}

func (t *trunk) add(n Network) (link string, err error) {
	mtu, inUse := t.mtus[n.VLAN]
	if mtu != 0 && n.MTU != 0 && mtu != n.MTU {
		return "", fmt.Errorf("an earlier network on the same link has the mtu %d", mtu)
	}
	t.mtus[n.VLAN] = cmp.Or(mtu, n.MTU)
	if n.VLAN == 0 {
		return t.id, nil
	}
	if !inUse {
		t.vlans = append(t.vlans, n.VLAN)
	}
	return t.vlanID(n.VLAN), nil
}

func (t *trunk) vlanID(vlan int) string { return t.id + "." + strconv.Itoa(vlan) }

// mtu is that of the carrier, which no VLAN on it can exceed. It is 0 for the usual one.
func (t *trunk) mtu() (int, error) {
	mtu, hasUntagged := t.mtus[0]
	for _, vlan := range t.vlans {
		if t.mtus[vlan] <= cmp.Or(mtu, usualMTU) {
			continue
		}
		if hasUntagged {
			return 0, fmt.Errorf("VLAN %d has the mtu %d, so the untagged network beside it needs at least that", vlan, t.mtus[vlan])
		}
		mtu = t.mtus[vlan]
	}
	return mtu, nil
}

func (t *trunk) links() ([]model.Object, error) {
	mtu, err := t.mtu()
	if err != nil {
		return nil, err
	}
	links := t.carrierLinks(mtu)
	for _, vlan := range t.vlans {
		// A VLAN would take over the carrier's, which may be raised for another's sake.
		own := cmp.Or(t.mtus[vlan], min(mtu, usualMTU))
		links = append(links, model.NewObject(dataLink{ID: t.vlanID(vlan), Type: "vlan", MTU: own, VLANLink: t.id, VLANID: vlan, VLANMAC: t.mac}))
	}
	return links, nil
}

func (t *trunk) carrierLinks(mtu int) []model.Object {
	if t.mode == "" {
		nic := dataLink{ID: t.id, Type: "phy", MAC: t.mac, MTU: mtu}
		if len(t.vlans) > 0 {
			// cloud-init calls a VLAN NIC.ID, and enp175s0f0np0.100 is longer than Linux allows.
			nic.Name = t.id
		}
		return []model.Object{model.NewObject(nic)}
	}
	var links []model.Object
	bond := dataLink{ID: t.id, Type: "bond", MAC: t.mac, MTU: mtu, BondMode: t.mode}
	for i, port := range t.ports {
		member := dataLink{ID: t.id + "-port" + strconv.Itoa(i), Type: "phy", MAC: port, MTU: mtu}
		links = append(links, model.NewObject(member))
		bond.BondLinks = append(bond.BondLinks, member.ID)
	}
	return append(links, t.bondOptions().Merge(model.NewObject(bond)))
}

// bondOptions spells a port group's properties as Nova does.
func (t *trunk) bondOptions() model.Object {
	var options model.Object
	for key, value := range t.options.Fields() {
		options = options.With("bond_"+strings.TrimPrefix(key, "bond_"), value)
	}
	if !options.Has("bond_miimon") && !options.Has("bond_arp_interval") {
		options = options.With("bond_miimon", linkCheck)
	}
	return options
}

func (n *Network) describe(id, link string) dataNetwork {
	network := dataNetwork{ID: id, NetworkID: id, Type: n.Method, Link: link}
	if !n.Address.IsValid() {
		return network
	}
	network.Address = n.Address.Addr()
	network.Netmask = netmask(n.Address)
	routes := n.Routes
	if n.Gateway.IsValid() {
		routes = append([]Route{{To: netip.PrefixFrom(n.Gateway, 0), Via: n.Gateway}}, routes...)
	}
	for _, route := range routes {
		network.Routes = append(network.Routes, dataRoute{Network: route.To.Masked().Addr(), Netmask: netmask(route.To), Gateway: route.Via})
	}
	return network
}

func netmask(prefix netip.Prefix) netip.Addr {
	mask, _ := netip.AddrFromSlice(net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen()))
	return mask
}
