package hardware

import (
	"cmp"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// The kernel's types of link.
const ethernet, infiniBand = "1", "32"

// NICs lists the physical interfaces, and the bonds and VLANs on them.
func (m Machine) NICs() []proto.NIC {
	nics := []proto.NIC{}
	for _, dir := range glob(m.path("sys/class/net/*")) {
		kind := text(dir, "type")
		// A bond without members has a random address.
		stacked := text(dir, "bonding/slaves") != "" || strings.Contains(text(dir, "uevent"), "DEVTYPE=vlan")
		if !exists(dir, "device") && !stacked || kind != ethernet && kind != infiniBand {
			continue
		}
		if nic := m.nic(dir); nic.MACAddress != "" && !m.sharedMAC(dir, nic.MACAddress) {
			nics = append(nics, nic)
		}
	}
	return nics
}

func (m Machine) nic(dir string) proto.NIC {
	nic := proto.NIC{
		Name:       filepath.Base(dir),
		MACAddress: cmp.Or(text(dir, "bonding_slave/perm_hwaddr"), text(dir, "address")),
		HasCarrier: text(dir, "carrier") == "1",
		Vendor:     proto.Optional(text(dir, "device/vendor")),
		Product:    proto.Optional(text(dir, "device/device")),
		PCIAddress: proto.Optional(linkName(dir, "device")),
		Driver:     proto.Optional(linkName(dir, "device/driver")),
	}
	if index := text(dir, "device/index"); index != "" { // the firmware numbers the ports on the board
		nic.BIOSDevName = proto.Optional("em" + index)
	}
	speed := int(number(dir, "speed"))
	if m.live() {
		speed = max(speed, readLinkModes(nic.Name).fastest())
		if link, err := netlink.LinkByName(nic.Name); err == nil && len(link.Attrs().PermHWAddr) == 6 {
			nic.MACAddress = link.Attrs().PermHWAddr.String()
		}
		for _, prefix := range slices.Backward(Addresses(nic.Name)) {
			switch address := prefix.Addr(); {
			case address.Is4():
				nic.IPv4Address = proto.Optional(address.String())
			case address.IsLinkLocalUnicast():
				nic.IPv6Address = cmp.Or(nic.IPv6Address, proto.Optional(address.WithZone(nic.Name).String()))
			default:
				nic.IPv6Address = proto.Optional(address.String())
			}
		}
	}
	if speed > 0 {
		nic.SpeedMbps = &speed
	}
	// Of InfiniBand's 20 bytes the last 8 are the port's GUID, which without its middle stands for a MAC.
	if parts := strings.Split(nic.MACAddress, ":"); len(parts) == 20 {
		nic.ClientID = proto.Optional("ff:00:00:00:00:00:02:00:00:02:c9:00:" + strings.Join(parts[12:], ":"))
		nic.MACAddress = strings.Join(slices.Concat(parts[12:15], parts[17:]), ":")
	}
	return nic
}

// live reports whether the running kernel can be asked about this machine.
func (m Machine) live() bool { return m.Root == "/" }

// sharedMAC recognises addresses that many machines have: the unset one, and
// that of the internal link to the BMC in HPE servers.
func (m Machine) sharedMAC(dir, mac string) bool {
	if mac == "00:00:00:00:00:00" {
		return true
	}
	at, _ := filepath.EvalSymlinks(dir)
	return strings.HasPrefix(mac, "fa:") &&
		(strings.Contains(at, "/usb") || text(m.path("sys/class/dmi/id/sys_vendor")) == "HPE")
}

// Addresses lists those of an interface, IPv4 first.
func Addresses(name string) (prefixes []netip.Prefix) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil
	}
	addresses, _ := link.Addrs()
	for _, a := range addresses {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	slices.SortStableFunc(prefixes, func(a, b netip.Prefix) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	return prefixes
}
