package server

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/boot/netboot/dhcp"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// bootAddress is the address on which machines find the boot services.
func bootAddress(c config.Netboot) (netip.Addr, error) {
	if c.Interface != "" {
		network, err := dhcpConfig(c)
		return network.Address.Addr(), err
	}
	address, err := parseAddress(c.Address)
	if err != nil || address.IsUnspecified() {
		err = fmt.Errorf("--boot-address %q must be the IP address by which machines reach this server", c.Address)
	}
	return address, err
}

// dhcpConfig names no interface if DHCP is left to another server altogether.
func dhcpConfig(c config.Netboot) (network dhcp.Config, err error) {
	switch {
	case c.Proxy && c.Interface != "":
		return network, errors.New("[netboot]dhcp_proxy leaves addresses to another server, so it goes with --boot-address and not --dhcp-interface")
	case len(c.Relayed) > 0 && c.Interface == "":
		return network, errors.New("[netboot]dhcp_relayed needs --dhcp-interface")
	case c.Proxy:
		return proxyConfig(c)
	case c.Interface == "":
		return network, nil
	}
	network.Interface, network.LeaseTime = c.Interface, c.LeaseTime
	if network.Pool, err = parsePool(c.Range); err != nil {
		return network, err
	}
	if c.Router != "" {
		if network.Router, err = parseAddress(c.Router); err != nil {
			return network, fmt.Errorf("[netboot]dhcp_router: %w", err)
		}
	}
	for _, text := range c.DNS {
		server, err := parseAddress(text)
		if err != nil {
			return network, fmt.Errorf("[netboot]dhcp_dns: %w", err)
		}
		network.DNS = append(network.DNS, server)
	}
	for _, text := range c.Relayed {
		subnet, err := parseSubnet(text)
		if err != nil {
			return network, fmt.Errorf("[netboot]dhcp_relayed: %w", err)
		}
		network.Relayed = append(network.Relayed, subnet)
	}
	link, err := net.InterfaceByName(c.Interface)
	if err != nil {
		return network, fmt.Errorf("there is no network interface %q", c.Interface)
	}
	if network.Address = ownAddress(link, func(p netip.Prefix) bool { return p.Contains(network.Pool.First) }); !network.Address.IsValid() {
		err = fmt.Errorf("the interface %s has no address in the network of the DHCP range %s", c.Interface, c.Range)
	}
	return network, err
}

func proxyConfig(c config.Netboot) (dhcp.Config, error) {
	address, err := bootAddress(c)
	if err != nil {
		return dhcp.Config{}, err
	}
	links, err := net.Interfaces()
	for _, link := range links {
		if own := ownAddress(&link, func(p netip.Prefix) bool { return p.Addr() == address }); own.IsValid() {
			return dhcp.Config{Interface: link.Name, Address: own, Proxy: true}, nil
		}
	}
	return dhcp.Config{}, errors.Join(fmt.Errorf("no network interface has the address %s", address), err)
}

func ownAddress(link *net.Interface, wanted func(netip.Prefix) bool) netip.Prefix {
	addresses, _ := link.Addrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && wanted(prefix) {
			return prefix
		}
	}
	return netip.Prefix{}
}

// parseSubnet reads "FIRST-LAST/BITS", which "via ROUTER" may follow.
func parseSubnet(text string) (subnet dhcp.Subnet, err error) {
	rest, router, routed := strings.Cut(text, " via ")
	pool, bits, _ := strings.Cut(rest, "/")
	if subnet.Pool, err = parsePool(pool); err != nil {
		return subnet, err
	}
	prefix, err := netip.ParsePrefix(subnet.Pool.First.String() + "/" + strings.TrimSpace(bits))
	if err != nil {
		return subnet, fmt.Errorf("%q needs the length of its network, as in 198.51.100.50-198.51.100.99/24", text)
	}
	if subnet.Prefix = prefix.Masked(); routed {
		subnet.Router, err = parseAddress(router)
	}
	return subnet, err
}

func parsePool(text string) (pool netboot.Pool, err error) {
	first, last, _ := strings.Cut(strings.Replace(text, ",", "-", 1), "-")
	if pool.First, err = parseAddress(first); err == nil {
		pool.Last, err = parseAddress(last)
	}
	if err != nil || pool.Last.Less(pool.First) || pool.First.Is4() != pool.Last.Is4() {
		return pool, fmt.Errorf("the DHCP range %q must be two addresses of one IP version, the lower first, as in 192.0.2.50-192.0.2.99", text)
	}
	return pool, nil
}

func parseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(strings.Trim(text, " []"))
	if err != nil || address.Zone() != "" {
		return address, fmt.Errorf("%q is not an IP address", text)
	}
	return address.Unmap(), nil
}
