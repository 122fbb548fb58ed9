package network

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/dhcpv6/nclient6"
	"github.com/insomniacslk/dhcp/iana"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// metric6 puts the name servers of DHCPv6 after those of DHCP.
const metric6 = 1 << 20

// keepLease6 holds an address from DHCPv6 on the link. The kernel learns the
// prefix and the routes from router advertisements, and ends an address that
// is not renewed. Most networks have no such server, so failures are not logged.
func (m *Manager) keepLease6(ctx context.Context, link netlink.Link) {
	delays := backoff.ExponentialBackOff{InitialInterval: 500 * time.Millisecond, Multiplier: 1.25, MaxInterval: 30 * time.Second}
	for waitCarrier(ctx, link) {
		pause, err := m.lease6(ctx, link)
		if err == nil {
			delays.Reset()
		} else {
			pause = delays.NextBackOff()
		}
		for began := time.Now(); time.Since(began) < pause && !m.mayHaveMoved(began); {
			if !sleep(ctx, min(pause, time.Second)) {
				return
			}
		}
	}
}

// lease6 returns when to ask again. The client's identity is fixed, so that a
// server takes a new request for a renewal.
func (m *Manager) lease6(ctx context.Context, link netlink.Link) (time.Duration, error) {
	a := link.Attrs()
	client, err := nclient6.New(a.Name, nclient6.WithTimeout(time.Second), nclient6.WithRetry(2))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	offer, err := client.Solicit(ctx, dhcpv6.WithClientID(&dhcpv6.DUIDLL{HWType: iana.HWTypeEthernet, LinkLayerAddr: a.HardwareAddr}))
	if err != nil {
		return 0, err
	}
	reply, err := client.Request(ctx, offer)
	if err != nil {
		return 0, err
	}
	ia := reply.Options.OneIANA()
	if ia == nil || ia.Options.OneAddress() == nil || ia.Options.OneAddress().ValidLifetime < 2*time.Second {
		return 0, errors.New("the reply has no address")
	}
	lease := ia.Options.OneAddress()
	seconds := int(lease.ValidLifetime.Seconds())
	address := &netlink.Addr{IPNet: &net.IPNet{IP: lease.IPv6Addr, Mask: net.CIDRMask(128, 128)}, Flags: unix.IFA_F_NODAD, ValidLft: seconds, PreferedLft: seconds}
	if err := netlink.AddrReplace(link, address); err != nil {
		return 0, err
	}
	m.log.Info("got an address", "link", a.Name, "address", lease.IPv6Addr)
	err = m.setDNS(metric6+a.Index, reply.Options.DNS())
	m.announce()
	return lease.ValidLifetime / 2, err
}
