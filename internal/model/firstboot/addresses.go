package firstboot

import "net/netip"

// StaticAddresses lists those of the networks, in their order.
func (s Settings) StaticAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, n := range s.Networks {
		if n.Address.IsValid() {
			addresses = append(addresses, n.Address.Addr())
		}
	}
	return addresses
}

// DHCPClients lists the MAC addresses that may ask for an IPv4 address, untagged.
func (s Settings) DHCPClients(w Wiring) []string {
	var macs []string
	if len(s.Networks) == 0 {
		// cloud-init then chooses a NIC itself.
		for _, port := range w.Ports {
			macs = append(macs, port.Address)
		}
	}
	for _, n := range s.Networks {
		if c, err := w.carrierOf(n); err == nil && n.Method == DHCP4 && n.VLAN == 0 {
			macs = append(macs, c.mac)
		}
	}
	return macs
}
