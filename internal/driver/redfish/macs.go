package redfish

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"

	"github.com/ingot-metal/ingot/internal/driver"
)

type ethernetInterface struct {
	ID                              string `json:"Id"`
	MACAddress, PermanentMACAddress string
	Status                          struct{ State common.State }
	Links                           struct{ HostInterface common.Link }
}

// MACs implements driver.MACLister. It leaves out ports that are disabled and
// the host's internal link to its BMC, whose address many machines share.
func (d *Driver) MACs(ctx context.Context, t *driver.Target) ([]string, error) {
	return call(ctx, d, t, func(c *conn) ([]string, error) {
		s, err := c.system()
		if err != nil {
			return nil, err
		}
		ports, err := each[ethernetInterface](c, s.EthernetInterfaces)
		if err != nil {
			return nil, err
		}
		var macs []string
		for _, port := range ports {
			mac := port.mac()
			internal := port.Links.HostInterface != "" || port.ID == "ToManager" ||
				(c.service.Vendor == "HPE" && strings.HasPrefix(mac, "fa:"))
			unusable := port.Status.State == common.AbsentState || port.Status.State == common.DisabledState
			if mac != "" && !internal && !unusable && !slices.Contains(macs, mac) {
				macs = append(macs, mac)
			}
		}
		return macs, nil
	})
}

// mac prefers the address in use, since that is the one that boots.
func (e ethernetInterface) mac() string {
	for _, text := range []string{e.MACAddress, e.PermanentMACAddress} {
		mac, err := net.ParseMAC(text)
		if err == nil && len(mac) == 6 && mac[0]&1 == 0 && [6]byte(mac) != [6]byte{} {
			return mac.String()
		}
	}
	return ""
}
