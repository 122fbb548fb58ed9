package redfish

import (
	"context"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
)

// SerialNumbers implements driver.SerialNumberReader.
func (d *Driver) SerialNumbers(ctx context.Context, t *driver.Target) ([]string, error) {
	return call(ctx, d, t, func(c *conn) ([]string, error) {
		var system struct{ Manufacturer, SerialNumber, SKU string }
		if _, err := c.systemWith(&system); err != nil {
			return nil, err
		}
		// Dell's firmware shows the service tag, and its BMC the board's number as SerialNumber.
		if strings.HasPrefix(system.Manufacturer, "Dell") {
			return []string{label(system.SKU), label(system.SerialNumber)}, nil
		}
		return []string{label(system.SerialNumber)}, nil
	})
}
