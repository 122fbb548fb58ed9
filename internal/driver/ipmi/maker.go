package ipmi

import (
	"context"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
)

// makers names the IANA enterprise numbers of those who make servers. Some of
// Supermicro's BMCs give 47488, which belongs to another firm.
var makers = map[uint32]string{
	2: "ibm", 11: "hewlett-packard", 343: "intel", 674: "dell", 10368: "fujitsu",
	10876: "supermicro", 47488: "supermicro", 19046: "lenovo", 20301: "ibm", 47196: "hpe",
}

// Vendor implements driver.VendorReader. It is empty for a maker that Ingot
// does not know.
func (d *Driver) Vendor(ctx context.Context, t *driver.Target) (string, error) {
	return call(ctx, d, t, readMaker)
}

// readMaker reads the 20 bits of Get Device ID's Manufacturer ID (table 20-2).
func readMaker(ctx context.Context, s *session) (string, error) {
	reply, err := s.ask(ctx, types.CommandGetDeviceID)
	switch {
	case err != nil:
		return "", err
	case len(reply) < 9:
		return "", errShort(types.CommandGetDeviceID)
	}
	return makers[uint32(reply[6])|uint32(reply[7])<<8|uint32(reply[8]&0x0f)<<16], nil
}
