package network

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// networkData is OpenStack's network_data.json.
type networkData struct {
	Links    []dataLink
	Networks []dataNetwork
	Services []struct {
		Type    string
		Address net.IP
	}
}

type dataLink struct {
	ID, Type   string
	MAC        string   `json:"ethernet_mac_address"`
	MTU        int      `json:"mtu"`
	BondMode   string   `json:"bond_mode"`
	BondLinks  []string `json:"bond_links"`
	BondMiimon int      `json:"bond_miimon"`
	BondHash   string   `json:"bond_xmit_hash_policy"`
	VLANLink   string   `json:"vlan_link"`
	VLANID     int      `json:"vlan_id"`
	VLANMAC    string   `json:"vlan_mac_address"`
}

type dataNetwork struct {
	ID, Type, Link string
	Address        string `json:"ip_address"`
	Netmask        string
	Routes         []struct{ Network, Netmask, Gateway string }
}

// maxStack is the deepest pile of links: a VLAN on a VLAN on a bond of NICs.
const maxStack = 4

// configure applies the data. Each network waits for its own NICs, so that one
// that is missing holds up no other.
func (m *Manager) configure(ctx context.Context, data networkData) {
	var servers []net.IP
	for _, service := range data.Services {
		if service.Type == "dns" {
			servers = append(servers, service.Address)
		}
	}
	if err := m.setDNS(0, servers); err != nil {
		m.log.Warn("cannot set the name servers", "error", err)
	}
	pending := slices.Clone(data.Networks)
	for round := 0; len(pending) > 0; round++ {
		pending = slices.DeleteFunc(pending, func(network dataNetwork) bool {
			link, err := data.link(network.Link, maxStack)
			if err == nil {
				err = m.join(ctx, link, network, 10+slices.IndexFunc(data.Networks, func(n dataNetwork) bool { return n.ID == network.ID }))
			}
			if err != nil && round%100 == 20 {
				m.log.Warn("a network of network_data is not up yet", "network", network.ID, "error", err)
			}
			return err == nil
		})
		if !sleep(ctx, min(time.Duration(round+1)*50*time.Millisecond, 2*time.Second)) {
			return
		}
	}
}

// link makes a link and those below it, and brings it up. It can be repeated.
func (d networkData) link(id string, depth int) (link netlink.Link, err error) {
	i := slices.IndexFunc(d.Links, func(l dataLink) bool { return l.ID == id })
	if i < 0 || depth == 0 {
		return nil, fmt.Errorf("the link %q is not in the data, or lies on itself", id)
	}
	l := d.Links[i]
	mac, err := net.ParseMAC(strings.TrimSpace(cmp.Or(l.VLANMAC, l.MAC)))
	if err != nil {
		return nil, fmt.Errorf("link %s: %w", id, err)
	}
	attrs := netlink.NewLinkAttrs()
	// The prefix keeps clear of bond0, which the kernel makes with settings of its own.
	attrs.Name, attrs.HardwareAddr = fmt.Sprintf("net-%s%d", l.Type, i), mac
	switch l.Type {
	case "bond":
		link, err = d.bond(l, attrs, depth)
	case "vlan":
		if link, err = d.link(l.VLANLink, depth-1); err == nil {
			attrs.ParentIndex = link.Attrs().Index
			link, err = ensure(&netlink.Vlan{LinkAttrs: attrs, VlanId: l.VLANID})
		}
	default:
		link, err = findNIC(mac)
	}
	if err == nil && l.MTU != 0 && link.Attrs().MTU != l.MTU {
		err = netlink.LinkSetMTU(link, l.MTU)
	}
	if err == nil {
		err = netlink.LinkSetUp(link)
	}
	if err != nil {
		return nil, fmt.Errorf("link %s: %w", id, err)
	}
	return link, nil
}

func (d networkData) bond(l dataLink, attrs netlink.LinkAttrs, depth int) (netlink.Link, error) {
	want := netlink.NewLinkBond(attrs)
	want.Mode, want.Miimon = netlink.StringToBondMode(l.BondMode), cmp.Or(l.BondMiimon, 100)
	if l.BondHash != "" {
		want.XmitHashPolicy = netlink.StringToBondXmitHashPolicy(l.BondHash)
	}
	bond, err := ensure(want)
	if err != nil {
		return nil, err
	}
	for _, id := range l.BondLinks {
		member, err := d.link(id, depth-1)
		// The kernel takes a member only while that is down.
		if err == nil && member.Attrs().MasterIndex != bond.Attrs().Index {
			err = cmp.Or(netlink.LinkSetDown(member), netlink.LinkSetMaster(member, bond))
		}
		if err != nil {
			return nil, err
		}
	}
	return bond, nil
}

func ensure(link netlink.Link) (netlink.Link, error) {
	if err := netlink.LinkAdd(link); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	return netlink.LinkByName(link.Attrs().Name)
}

// findNIC goes by a NIC's own address, which a bond replaces by the bond's.
func findNIC(mac net.HardwareAddr) (netlink.Link, error) {
	links, err := netlink.LinkList()
	for _, link := range links {
		own := link.Attrs().HardwareAddr
		if member, ok := link.Attrs().Slave.(*netlink.BondSlave); ok {
			own = member.PermHardwareAddr
		}
		if link.Type() != "bond" && link.Type() != "vlan" && bytes.Equal(own, mac) {
			return link, nil
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("no NIC has the address %s", mac))
}

// join puts a link on a network. The kernel sees to ipv6_slaac by itself.
func (m *Manager) join(ctx context.Context, link netlink.Link, network dataNetwork, metric int) error {
	switch network.Type {
	case "ipv4_dhcp":
		m.clients.Go(func() { m.keepLease(ctx, link) })
	case "ipv6_dhcp":
		m.clients.Go(func() { m.keepLease6(ctx, link) })
	case "ipv4", "ipv6":
		address, err := prefixOf(network.Address, network.Netmask)
		if err != nil {
			return err
		}
		if err := netlink.AddrReplace(link, &netlink.Addr{IPNet: address, Flags: unix.IFA_F_NODAD}); err != nil {
			return fmt.Errorf("set the address %s: %w", address, err)
		}
		m.log.Info("set a static address", "link", link.Attrs().Name, "address", address)
	}
	for _, r := range network.Routes {
		to, err := prefixOf(r.Network, r.Netmask)
		if err == nil {
			to.IP = to.IP.Mask(to.Mask)
			err = netlink.RouteReplace(routeVia(link, to, net.ParseIP(r.Gateway), metric))
		}
		if err != nil {
			m.log.Warn("a route of network_data is refused", "network", network.ID, "to", r.Network, "error", err)
		}
	}
	m.announce()
	return nil
}

// prefixOf reads an address with a mask, or with its length after a slash.
func prefixOf(address, netmask string) (*net.IPNet, error) {
	if prefix, err := netip.ParsePrefix(address); err == nil {
		return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}, nil
	}
	addr, badAddress := netip.ParseAddr(address)
	mask, badMask := netip.ParseAddr(netmask)
	if _, bits := net.IPMask(mask.AsSlice()).Size(); badAddress != nil || badMask != nil || bits != addr.BitLen() {
		return nil, fmt.Errorf("%q and %q are not an address and its netmask", address, netmask)
	}
	return &net.IPNet{IP: addr.AsSlice(), Mask: mask.AsSlice()}, nil
}

func parseNetworkData(text []byte) (data networkData, err error) {
	if err = json.Unmarshal(text, &data); err == nil && len(data.Networks) == 0 {
		err = errors.New("it lists no network")
	}
	return data, err
}
