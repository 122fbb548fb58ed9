// Package netboot defines what the DHCP, TFTP and HTTP boot services need to
// know about machines. The services are its subpackages.
package netboot

import (
	"context"
	"net/netip"
	"time"
)

// A Source is a boot file: either a local file that the HTTP boot service
// serves, or an http(s) URL that the machine fetches itself.
type Source struct {
	Path string
	URL  string
}

// A Payload is what a machine should boot from the network.
type Payload struct {
	Kernel, Ramdisk Source
	// Params is the kernel command line.
	Params string
}

// A Pool is an inclusive range of addresses.
type Pool struct{ First, Last netip.Addr }

// Directory answers for the enrolled machines. MAC addresses are in lower case
// with colons. An unknown MAC gives an error of kind model.NotFound.
type Directory interface {
	// Payload returns nil for a known port that should boot from its disk.
	Payload(ctx context.Context, mac string) (*Payload, error)
	// Lease stores and returns the port's address, the same one as before if
	// it has one. A full pool gives an error of kind model.Unavailable.
	Lease(ctx context.Context, mac string, pool Pool, lifetime time.Duration) (netip.Addr, error)
	// Decline takes an address that something else uses out of the pool for a while.
	Decline(ctx context.Context, mac string, addr netip.Addr) error
	// Seen records a sign of life, such as "DHCP request" or "boot file kernel".
	Seen(ctx context.Context, mac, sign string)
}
