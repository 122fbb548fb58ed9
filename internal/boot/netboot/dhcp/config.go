package dhcp

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/boot/netboot"
)

const (
	// maxScriptURL is what the boot file field of a DHCP packet holds.
	maxScriptURL = 127
	// maxDNS keeps a reply within the 576 bytes that every client accepts.
	maxDNS = 8
)

// Config describes a service for one IP version, which is that of Address.
type Config struct {
	// Interface is the only one on which the server listens.
	Interface string
	// Address is the server's own on Interface, with the network's length.
	// TFTP must answer there too.
	Address netip.Prefix
	// Proxy leaves addresses, and so all that follows up to ScriptURL, to
	// another server.
	Proxy bool
	Pool  netboot.Pool
	// Router and DNS are optional.
	Router netip.Addr
	DNS    []netip.Addr
	// Relayed are the networks whose requests come through a relay.
	Relayed []Subnet
	// LeaseTime is an hour if zero.
	LeaseTime time.Duration
	// ScriptURL is the script that iPXE runs. The loaders lie beside it.
	ScriptURL string
	Directory netboot.Directory
	// Log is slog's default if nil.
	Log *slog.Logger
}

// A Subnet is a network with addresses to lease.
type Subnet struct {
	Prefix netip.Prefix
	Pool   netboot.Pool
	// Router is the relay's address, if it is not valid and there is a relay.
	Router netip.Addr
}

func (c *Config) subnets() []Subnet {
	return append([]Subnet{{c.Address.Masked(), c.Pool, c.Router}}, c.Relayed...)
}

// subnetOf returns the network with that address, or with none the server's own.
func (c *Config) subnetOf(addr netip.Addr) (Subnet, error) {
	for _, subnet := range c.subnets() {
		if !addr.IsValid() || subnet.Prefix.Contains(addr) {
			return subnet, nil
		}
	}
	return Subnet{}, fmt.Errorf("it was relayed by %s, which is in no network of [netboot]dhcp_relayed", addr)
}

func (c *Config) nameServers() (servers []net.IP) {
	for _, addr := range c.DNS {
		servers = append(servers, addr.AsSlice())
	}
	return servers
}

func (c *Config) setDefaults() {
	c.LeaseTime, c.Log = cmp.Or(c.LeaseTime, time.Hour), cmp.Or(c.Log, slog.Default())
}

func (c *Config) check() error {
	own := c.Address.Addr()
	switch {
	case c.Interface == "":
		return errors.New("no interface is named")
	case c.Directory == nil:
		return errors.New("no directory of machines is given")
	case !c.Address.IsValid() || (c.Proxy && !own.Is4()):
		return fmt.Errorf("the server's address (%s) must have a prefix length, and for a proxy must be IPv4", c.Address)
	case c.LeaseTime < time.Second || c.LeaseTime > 365*24*time.Hour:
		return fmt.Errorf("the lease time %s is not between a second and a year", c.LeaseTime)
	case len(c.DNS) > maxDNS:
		return fmt.Errorf("%d DNS servers are given; the limit is %d", len(c.DNS), maxDNS)
	case slices.ContainsFunc(c.DNS, func(a netip.Addr) bool { return a.Is4() != own.Is4() }):
		return fmt.Errorf("the DNS servers must be of the same IP version as %s", own)
	case len(c.ScriptURL) > maxScriptURL:
		return fmt.Errorf("the boot script's URL is %d bytes long; the limit is %d", len(c.ScriptURL), maxScriptURL)
	}
	if err := media.CheckBootURL(c.ScriptURL); err != nil {
		return fmt.Errorf("boot script: %w", err)
	}
	if c.Proxy {
		return nil
	}
	subnets := c.subnets()
	for i, subnet := range subnets {
		if err := subnet.check(own); err != nil {
			return err
		}
		if slices.ContainsFunc(subnets[:i], func(s Subnet) bool { return s.Prefix.Overlaps(subnet.Prefix) }) {
			return fmt.Errorf("the relayed network %s overlaps another", subnet.Prefix)
		}
	}
	return nil
}

func (s Subnet) check(own netip.Addr) error {
	switch network, first, last := s.Prefix, s.Pool.First, s.Pool.Last; {
	case !network.Contains(first) || !network.Contains(last):
		return fmt.Errorf("the pool %s-%s is not within %s", first, last, network)
	case first.Is4() != own.Is4():
		return fmt.Errorf("the network %s must be of the same IP version as %s", network, own)
	case last.Less(first):
		return fmt.Errorf("the pool %s-%s ends before it starts", first, last)
	case first == network.Addr() || !network.Contains(last.Next()):
		return fmt.Errorf("the pool %s-%s includes the network or broadcast address of %s", first, last, network)
	case first.Is6() && !netip.PrefixFrom(first, 96).Contains(last):
		return fmt.Errorf("the ends of the pool %s-%s may differ only in their last 32 bits", first, last)
	case s.Pool.Contains(own):
		return fmt.Errorf("the pool %s-%s includes the server's own address %s", first, last, own)
	case s.Router.IsValid() && first.Is6():
		return errors.New("DHCPv6 cannot name a router; machines learn it from router advertisements")
	case s.Router.IsValid() && (!network.Contains(s.Router) || s.Pool.Contains(s.Router)):
		return fmt.Errorf("the router %s must be within %s and outside the pool", s.Router, network)
	}
	return nil
}
