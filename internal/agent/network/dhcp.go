package network

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"
)

// keepLease holds an address on the link until the context ends.
func (m *Manager) keepLease(ctx context.Context, link netlink.Link) {
	name := link.Attrs().Name
	// The DHCP library polls for random bytes, and without a hardware source
	// the kernel gathers entropy quickly only for a reader that blocks.
	rand.Read(make([]byte, 1))
	var held *nclient4.Lease
	delays := backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, Multiplier: 1.25, MaxInterval: 5 * time.Second}
	for failures, checking := 0, false; waitCarrier(ctx, link); {
		lease, err := exchange(ctx, name, held)
		if err == nil {
			if held != nil && !held.ACK.YourIPAddr.Equal(lease.ACK.YourIPAddr) {
				m.drop(link, held)
			}
			err = m.apply(link, lease.ACK)
		}
		if err == nil {
			// Checks that find no move come too often to log.
			if !checking || failures > 0 || !held.ACK.YourIPAddr.Equal(lease.ACK.YourIPAddr) {
				m.log.Info("got an address", "link", name, "address", addressOf(lease.ACK).IPNet, "renewal", held != nil)
			}
			held, failures = lease, 0
			delays.Reset()
			checking = m.waitRenewal(ctx, link, lease)
			continue
		}
		if failures++; failures%20 == 2 {
			m.log.Warn("DHCP has no answer yet", "link", name, "error", err)
		}
		var refused *nclient4.ErrNak
		if held != nil && (errors.As(err, &refused) || time.Since(held.CreationTime) > lifetime(held.ACK)) {
			m.drop(link, held)
			held = nil
		}
		sleep(ctx, delays.NextBackOff())
	}
}

// exchange renews the held lease, or else asks any server for one: after a
// move to another network, the old server is no longer there to refuse.
func exchange(ctx context.Context, link string, held *nclient4.Lease) (*nclient4.Lease, error) {
	client, err := nclient4.New(link, nclient4.WithTimeout(time.Second), nclient4.WithRetry(3))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	options := dhcpv4.WithRequestedOptions(dhcpv4.OptionSubnetMask, dhcpv4.OptionRouter, dhcpv4.OptionDomainNameServer,
		dhcpv4.OptionInterfaceMTU, dhcpv4.OptionClasslessStaticRoute)
	if held == nil {
		return client.Request(ctx, options)
	}
	lease, renewErr := client.Renew(ctx, held, options)
	if renewErr == nil && !lease.ACK.YourIPAddr.IsUnspecified() {
		return lease, nil
	}
	if lease, err = client.Request(ctx, options); err != nil {
		return nil, errors.Join(renewErr, err)
	}
	return lease, nil
}

func lifetime(ack *dhcpv4.DHCPv4) time.Duration {
	return max(ack.IPAddressLeaseTime(time.Hour), 4*time.Second)
}

func hasCarrier(link netlink.Link) bool {
	carrier, _ := os.ReadFile("/sys/class/net/" + link.Attrs().Name + "/carrier")
	return string(carrier) == "1\n"
}

func waitCarrier(ctx context.Context, link netlink.Link) bool {
	delays := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 1.1, MaxInterval: time.Second}
	for !hasCarrier(link) && ctx.Err() == nil {
		sleep(ctx, delays.NextBackOff())
	}
	return ctx.Err() == nil
}

// waitRenewal also ends when the carrier drops, as the link may come back on another network.
// It reports whether it ended only so that a move can be checked for.
func (m *Manager) waitRenewal(ctx context.Context, link netlink.Link, lease *nclient4.Lease) (checking bool) {
	half := lifetime(lease.ACK) / 2
	due := lease.CreationTime.Add(min(lease.ACK.IPAddressRenewalTime(half), half))
	for sleep(ctx, time.Second) && time.Now().Before(due) && hasCarrier(link) {
		if m.mayHaveMoved(lease.CreationTime) {
			return true
		}
	}
	return false
}

func addressOf(ack *dhcpv4.DHCPv4) *netlink.Addr {
	mask := ack.SubnetMask()
	if mask == nil {
		mask = ack.YourIPAddr.DefaultMask()
	}
	return &netlink.Addr{IPNet: &net.IPNet{IP: ack.YourIPAddr, Mask: mask}}
}

// routesOf follows RFC 3442: classless routes replace the router option.
func routesOf(ack *dhcpv4.DHCPv4) []*dhcpv4.Route {
	if routes := ack.ClasslessStaticRoute(); len(routes) > 0 {
		return routes
	}
	if routers := ack.Router(); len(routers) > 0 && !routers[0].IsUnspecified() {
		return []*dhcpv4.Route{{Dest: &net.IPNet{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, Router: routers[0]}}
	}
	return nil
}

func (m *Manager) apply(link netlink.Link, ack *dhcpv4.DHCPv4) error {
	a := link.Attrs()
	if mtu, err := dhcpv4.GetUint16(dhcpv4.OptionInterfaceMTU, ack.Options); err == nil && mtu >= 576 {
		if err := netlink.LinkSetMTU(link, int(mtu)); err != nil {
			m.log.Warn("the link refuses the MTU from DHCP", "link", a.Name, "mtu", mtu, "error", err)
		}
	}
	if err := netlink.AddrReplace(link, addressOf(ack)); err != nil {
		return fmt.Errorf("set the address: %w", err)
	}
	metric := 100 + a.Index
	// A VLAN has its NIC's address, and must not replace the routes of that NIC.
	if a.HardwareAddr.String() == m.bootMAC && link.Type() != "vlan" {
		metric = 10
	}
	for _, r := range routesOf(ack) {
		if err := netlink.RouteReplace(routeVia(link, r.Dest, r.Router, metric)); err != nil {
			m.log.Warn("a route from DHCP is refused", "link", a.Name, "route", r, "error", err)
		}
	}
	err := m.setDNS(metric, ack.DNS())
	m.announce()
	return err
}

func routeVia(link netlink.Link, to *net.IPNet, router net.IP, metric int) *netlink.Route {
	route := &netlink.Route{LinkIndex: link.Attrs().Index, Dst: to, Priority: metric, Scope: netlink.SCOPE_LINK}
	if router != nil && !router.IsUnspecified() {
		route.Gw, route.Scope, route.Flags = router, netlink.SCOPE_UNIVERSE, int(netlink.FLAG_ONLINK)
	}
	return route
}

func (m *Manager) announce() {
	select {
	case m.Bound <- struct{}{}:
	default:
	}
}

// drop removes the address; the kernel removes its routes with it.
func (m *Manager) drop(link netlink.Link, lease *nclient4.Lease) {
	m.log.Warn("lost an address", "link", link.Attrs().Name, "address", lease.ACK.YourIPAddr,
		"error", netlink.AddrDel(link, addressOf(lease.ACK)))
}

func (m *Manager) setDNS(metric int, servers []net.IP) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dns[metric] = servers
	var conf strings.Builder
	for _, metric := range slices.Sorted(maps.Keys(m.dns)) {
		for _, server := range m.dns[metric] {
			fmt.Fprintf(&conf, "nameserver %s\n", server)
		}
	}
	if err := os.WriteFile(m.resolvConf+".new", []byte(conf.String()), 0o644); err != nil {
		return err
	}
	return os.Rename(m.resolvConf+".new", m.resolvConf)
}
