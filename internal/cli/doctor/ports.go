package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv6"

	"github.com/ingot-metal/ingot/internal/model/config"
)

// A port is one that the server would bind.
type port struct {
	service, network, address string
	// device narrows it to one interface.
	device string
}

func (p port) listenConfig(options ...int) *net.ListenConfig {
	return &net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var failures []error
		err := raw.Control(func(fd uintptr) {
			if p.device != "" {
				failures = append(failures, dhcpv4.BindToInterface(int(fd), p.device))
			}
			for _, option := range options {
				failures = append(failures, syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, option, 1))
			}
		})
		return errors.Join(append(failures, err)...)
	}}
}

// try binds the port and lets go of it at once.
func (p port) try(ctx context.Context) error {
	if p.network == "tcp" {
		listener, err := p.listenConfig().Listen(ctx, p.network, p.address)
		if err != nil {
			return err
		}
		return listener.Close()
	}
	conn, err := p.listenConfig().ListenPacket(ctx, p.network, p.address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// checkPorts also reports whether a server is running here, as far as can be told.
func checkPorts(ctx context.Context, c *config.Config, o Options) (findings []Finding, running bool) {
	ports, err := bootPorts(c.Netboot)
	if err != nil {
		findings = append(findings, found("boot network", Failed, "%v", err))
	}
	api := port{service: "API", network: "tcp", address: cmp.Or(o.Listen, net.JoinHostPort(c.API.HostIP, strconv.Itoa(c.API.Port)))}
	running = o.ServerAnswers && errors.Is(api.try(ctx), syscall.EADDRINUSE)
	var denied []string
	for _, p := range append([]port{api}, ports...) {
		check, where := p.service+" port", p.address+"/"+p.network[:3]
		switch err := p.try(ctx); {
		case err == nil && running && p.service != "API":
			findings = append(findings, found(check, Warning, "%s is free, so the running server does not serve it", where))
		case err == nil:
			findings = append(findings, found(check, OK, "%s is free", where))
		case errors.Is(err, os.ErrPermission):
			denied = append(denied, where)
			findings = append(findings, found(check, Skipped, "this user cannot bind %s", where))
		case errors.Is(err, syscall.EADDRINUSE) && running:
			findings = append(findings, found(check, OK, "%s is in use, presumably by the server that is running", where))
		case errors.Is(err, syscall.EADDRINUSE):
			findings = append(findings, found(check, Failed, "%s is in use; 'ss -lntup' says by what", where))
		default:
			findings = append(findings, found(check, Failed, "%v", err))
		}
	}
	if len(denied) == 0 {
		return append(findings, found("privileges", OK, "this user was denied no port")), running
	}
	result := Failed
	if running {
		result = Warning // The server may have rights that this user lacks.
	}
	return append(findings, found("privileges", result, "%s needs root or CAP_NET_BIND_SERVICE", strings.Join(denied, " and "))), running
}

func bootPorts(n config.Netboot) (ports []port, err error) {
	if !n.Serving() {
		return nil, nil
	}
	address, err := bootAddress(n)
	if err != nil {
		return nil, err
	}
	at := func(number int) string { return net.JoinHostPort(address.String(), strconv.Itoa(number)) }
	switch {
	case n.Proxy:
		ports = append(ports, port{"proxy DHCP", "udp", at(4011), ""})
	case n.Interface != "" && address.Is4():
		ports = append(ports, port{"DHCP", "udp4", ":" + strconv.Itoa(dhcpv4.ServerPort), n.Interface})
	case n.Interface != "":
		ports = append(ports, port{"DHCP", "udp6", ":" + strconv.Itoa(dhcpv6.DefaultServerPort), n.Interface})
	}
	if n.TFTPPort != 0 {
		ports = append(ports, port{"TFTP", "udp", at(n.TFTPPort), ""})
	}
	return append(ports, port{"HTTP boot", "tcp", at(n.HTTPPort), ""}, port{"agent", "tcp", at(n.AgentPort), ""}), nil
}

// firstLeased returns the start of the DHCP range.
func firstLeased(n config.Netboot) (netip.Addr, error) {
	first, _, _ := strings.Cut(strings.Replace(n.Range, ",", "-", 1), "-")
	return netip.ParseAddr(strings.Trim(first, " []"))
}

// bootAddress is the one on which machines would find the server.
func bootAddress(n config.Netboot) (netip.Addr, error) {
	if n.Interface == "" {
		address, err := netip.ParseAddr(strings.Trim(n.Address, " []"))
		if err != nil || address.IsUnspecified() {
			return address, fmt.Errorf("the boot address %q is not the IP address of a host", n.Address)
		}
		return address, nil
	}
	link, err := net.InterfaceByName(n.Interface)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("there is no network interface %q", n.Interface)
	} else if link.Flags&net.FlagUp == 0 {
		return netip.Addr{}, fmt.Errorf("the interface %s is down", n.Interface)
	}
	first, err := firstLeased(n)
	if err != nil {
		return netip.Addr{}, errors.New("--dhcp-interface needs a --dhcp-range such as 192.0.2.50-192.0.2.99")
	}
	addresses, err := link.Addrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Contains(first) {
			return prefix.Addr(), nil
		}
	}
	return netip.Addr{}, errors.Join(fmt.Errorf("the interface %s has no address in the network of %s", n.Interface, n.Range), err)
}
