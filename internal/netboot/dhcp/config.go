package dhcp

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/ingot-metal/ingot/internal/bootmedia"
	"github.com/ingot-metal/ingot/internal/netboot"
)

const (
	// maxScriptURL is what the boot file field of a DHCP packet holds.
	maxScriptURL = 127
	// maxDNS keeps a reply within the 576 bytes that every client accepts.
	maxDNS = 8
)

// Config describes one network.
type Config struct {
	// Interface is the only one on which the server listens.
	Interface string
	// Address is the server's own on Interface, with the network's length.
	// TFTP must answer there too.
	Address netip.Prefix
	Pool    netboot.Pool
	// Router and DNS are optional.
	Router netip.Addr
	DNS    []netip.Addr
	// LeaseTime is an hour if zero.
	LeaseTime time.Duration
	// ScriptURL is the script that iPXE runs.
	ScriptURL string
	Directory netboot.Directory
	// Log is slog's default if nil.
	Log *slog.Logger
}

func (c *Config) setDefaults() {
	if c.LeaseTime == 0 {
		c.LeaseTime = time.Hour
	}
	if c.Log == nil {
		c.Log = slog.Default()
	}
}

func (c *Config) check() error {
	network := c.Address.Masked()
	switch first, last := c.Pool.First, c.Pool.Last; {
	case c.Interface == "":
		return errors.New("no interface is named")
	case c.Directory == nil:
		return errors.New("no directory of machines is given")
	case !c.Address.IsValid() || !c.Address.Addr().Is4():
		return fmt.Errorf("the server's address (%s) must be IPv4, with a prefix length", c.Address)
	case !network.Contains(first) || !network.Contains(last):
		return fmt.Errorf("the pool %s-%s is not within %s", first, last, network)
	case last.Less(first):
		return fmt.Errorf("the pool %s-%s ends before it starts", first, last)
	case first == network.Addr() || !network.Contains(last.Next()):
		return fmt.Errorf("the pool %s-%s includes the network or broadcast address of %s", first, last, network)
	case c.inPool(c.Address.Addr()):
		return fmt.Errorf("the pool %s-%s includes the server's own address %s", first, last, c.Address.Addr())
	case c.Router.IsValid() && (!network.Contains(c.Router) || c.inPool(c.Router)):
		return fmt.Errorf("the router %s must be within %s and outside the pool", c.Router, network)
	case c.LeaseTime < time.Second || c.LeaseTime > 365*24*time.Hour:
		return fmt.Errorf("the lease time %s is not between a second and a year", c.LeaseTime)
	case len(c.DNS) > maxDNS:
		return fmt.Errorf("%d DNS servers are given; the limit is %d", len(c.DNS), maxDNS)
	case len(c.ScriptURL) > maxScriptURL:
		return fmt.Errorf("the boot script's URL is %d bytes long; the limit is %d", len(c.ScriptURL), maxScriptURL)
	}
	for _, addr := range c.DNS {
		if !addr.Is4() {
			return fmt.Errorf("the DNS server %s is not an IPv4 address", addr)
		}
	}
	if err := bootmedia.CheckBootURL(c.ScriptURL); err != nil {
		return fmt.Errorf("boot script: %w", err)
	}
	return nil
}

func (c *Config) inPool(addr netip.Addr) bool {
	return c.Pool.First.Compare(addr) <= 0 && addr.Compare(c.Pool.Last) <= 0
}
