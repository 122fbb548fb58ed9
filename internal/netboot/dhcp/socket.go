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
)

// bind opens port 67 on one interface. Unlike the library's helper it does not
// share the port, so a second DHCP server there is an error and not a race.
func bind(name string, own netip.Addr) (net.PacketConn, error) {
	if err := checkInterface(name, own); err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var bindErr error
		err := raw.Control(func(fd uintptr) { bindErr = dhcpv4.BindToInterface(int(fd), name) })
		return errors.Join(err, bindErr)
	}}
	conn, err := config.ListenPacket(context.Background(), "udp4", fmt.Sprintf(":%d", dhcpv4.ServerPort))
	switch {
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("UDP port 67 on %s needs root or CAP_NET_BIND_SERVICE (and CAP_NET_RAW before Linux 5.7): %w", name, err)
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("UDP port 67 on %s is in use; stop the other DHCP server, such as dnsmasq: %w", name, err)
	}
	return conn, err
}

func checkInterface(name string, own netip.Addr) error {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return fmt.Errorf("interface %q: %w", name, err)
	}
	addrs, err := link.Addrs()
	if err != nil {
		return fmt.Errorf("interface %q: %w", name, err)
	}
	if !slices.ContainsFunc(addrs, func(addr net.Addr) bool {
		network, ok := addr.(*net.IPNet)
		return ok && address(network.IP) == own
	}) {
		return fmt.Errorf("interface %q does not have the address %s", name, own)
	}
	return nil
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
