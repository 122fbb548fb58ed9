package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv6"
	"golang.org/x/net/ipv6"
)

func control(raw syscall.RawConn, change func(fd int) error) error {
	var failed error
	err := raw.Control(func(fd uintptr) { failed = change(int(fd)) })
	return errors.Join(err, failed)
}

func share(fd int) error {
	return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
}

// bind opens a port on one interface. Unless shared, it fails if the port is in
// use there, so that a second DHCP server is an error and not a race. Once bound
// it always shares, since dnsmasq binds every interface before it narrows down
// to its own.
func bind(link *net.Interface, at netip.AddrPort, shared bool) (*net.UDPConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		if shared {
			if err := control(raw, share); err != nil {
				return err
			}
		}
		return control(raw, func(fd int) error { return dhcpv4.BindToInterface(fd, link.Name) })
	}}
	network := "udp4"
	if at.Addr().Is6() {
		network = "udp6"
	}
	bound, err := config.ListenPacket(context.Background(), network, at.String())
	switch {
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("UDP port %d on %s needs root or CAP_NET_BIND_SERVICE (and CAP_NET_RAW before Linux 5.7): %w", at.Port(), link.Name, err)
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("UDP port %d on %s is in use; stop the other DHCP server, or give dnsmasq bind-interfaces and one interface: %w", at.Port(), link.Name, err)
	case err != nil:
		return nil, err
	}
	conn := bound.(*net.UDPConn)
	raw, err := conn.SyscallConn()
	if err == nil {
		err = control(raw, share)
	}
	if err == nil && at.Addr().Is6() {
		groups := ipv6.NewPacketConn(conn)
		err = errors.Join(groups.JoinGroup(link, &net.UDPAddr{IP: dhcpv6.AllDHCPRelayAgentsAndServers}),
			groups.JoinGroup(link, &net.UDPAddr{IP: dhcpv6.AllDHCPServers}))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func findInterface(name string, own netip.Addr) (*net.Interface, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("interface %q: %w", name, err)
	}
	addrs, err := link.Addrs()
	if err != nil {
		return nil, fmt.Errorf("interface %q: %w", name, err)
	}
	if !slices.ContainsFunc(addrs, func(addr net.Addr) bool {
		network, ok := addr.(*net.IPNet)
		return ok && network.IP.Equal(own.AsSlice())
	}) {
		return nil, fmt.Errorf("interface %q does not have the address %s", name, own)
	}
	return link, nil
}

// address converts an IPv4 address. An absent or all-zero one is not valid.
func address(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip.To4())
	if addr.IsUnspecified() {
		return netip.Addr{}
	}
	return addr
}

func ignoreClosed(err error) error {
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
