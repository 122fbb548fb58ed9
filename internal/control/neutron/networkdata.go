package neutron

import (
	"context"
	"net/netip"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/firstboot"
)

// TenantNetworks describes the addresses of a node's VIFs, and lists their name servers.
func (f *Fabric) TenantNetworks(ctx context.Context, w *Wiring) (firstboot.Settings, error) {
	var settings firstboot.Settings
	for _, link := range w.Attached() {
		port, err := f.Neutron.Port(ctx, link.VIF())
		if err != nil {
			return settings, err
		}
		network, err := f.Neutron.Network(ctx, port.NetworkID)
		if err != nil {
			return settings, err
		}
		for _, address := range port.Addresses {
			subnet, err := f.Neutron.Subnet(ctx, address.Subnet)
			if err != nil {
				return settings, err
			}
			ip, err := netip.ParseAddr(address.IP)
			if err != nil {
				return settings, model.DeviceFailed.Errorf("Neutron's port %s has no valid address", port.ID)
			}
			described := firstboot.Network{
				Method: firstboot.Static4, Address: netip.PrefixFrom(ip, subnet.CIDR.Bits()), Gateway: subnet.Gateway,
				MTU: network.MTU, Port: link.uuid(),
			}
			if ip.Is6() {
				described.Method = firstboot.Static6
			}
			for _, route := range subnet.Routes {
				described.Routes = append(described.Routes, firstboot.Route{To: route.Destination, Via: route.NextHop})
			}
			settings.Networks = append(settings.Networks, described)
			settings.DNS = append(settings.DNS, subnet.NameServers...)
		}
	}
	return settings, nil
}

func (l Link) uuid() string {
	if l.Group != nil {
		return l.Group.UUID
	}
	return l.Ports[0].UUID
}
