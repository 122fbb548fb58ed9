package redfish

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"
	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/ingot-metal/ingot/internal/model"
)

// usbCD is Supermicro's own target for a virtual drive.
const usbCD schema.BootSourceOverrideTarget = "UsbCd"

// wantsEveryField is true of BMCs that refuse an override, or reset a part of
// it, if a field is left out.
func (n *nextBoot) wantsEveryField() bool {
	return n.vendor == "ami" || slices.ContainsFunc([]string{"american megatrends", "asrock", "redfish_compatible", "supermicro"},
		func(name string) bool { return strings.Contains(n.vendor, name) })
}

// target returns the BMC's name for a device. Supermicro lists both Cd and
// UsbCd, though on each board only one of them reaches the virtual drive.
func (n *nextBoot) target(device model.BootDevice) schema.BootSourceOverrideTarget {
	supermicro := strings.Contains(n.vendor+n.maker, "supermicro") && !strings.Contains(strings.ToUpper(n.model), "ARS-111GL-NHR")
	if device == model.BootCDROM && supermicro && slices.Contains(n.allowed, usbCD) {
		return usbCD
	}
	return bootTargets[device]
}

// idrac is the part of a Dell manager that tells how it boots virtual media.
type idrac struct {
	Model, FirmwareVersion string
	Links                  struct {
		Oem struct {
			Dell struct{ DellAttributes []common.Link }
		}
	}
}

// meansPhysicalCD is true before iDRAC 9's firmware 6.00. iDRAC 10, in the
// 17th generation of servers, counts its versions from 1 again.
func (m idrac) meansPhysicalCD() bool {
	var generation, major int
	_, _ = fmt.Sscanf(m.Model, "%d", &generation) // An unknown model counts as an old one.
	_, err := fmt.Sscanf(m.FirmwareVersion, "%d.", &major)
	return err == nil && major < 6 && generation < 17
}

// bootOldIDRACFromMedia sets Dell's own first-boot attribute on a BMC that
// needs it, and reports whether this is one.
func (c *conn) bootOldIDRACFromMedia(next *nextBoot, persistent bool) (bool, error) {
	if !strings.HasPrefix(next.vendor, "dell") {
		return false, nil
	}
	managers, err := c.own(next.managers, c.service.Managers, 1)
	if len(managers) == 0 {
		return false, err
	}
	var manager idrac
	if _, err := c.get(managers[0], &manager); err != nil || !manager.meansPhysicalCD() {
		return false, err
	}
	// Early firmware has the resource but no link to it.
	link := managers[0] + "/Attributes"
	if links := manager.Links.Oem.Dell.DellAttributes; len(links) > 0 {
		link = links[0]
	}
	type firstBoot struct {
		Device string `json:"ServerBoot.1.FirstBootDevice"`
		Once   string `json:"ServerBoot.1.BootOnce"`
	}
	want := firstBoot{Device: "VCD-DVD", Once: "Enabled"}
	if persistent {
		want.Once = "Disabled"
	}
	var now struct {
		ETag       string `json:"@odata.etag"`
		Attributes firstBoot
	}
	etag, err := c.get(link, &now)
	if lacking(err) {
		return true, model.Unsupported.Errorf("this iDRAC (firmware %s) cannot be told to boot virtual media; boot it from the network", c.quote(manager.FirmwareVersion))
	} else if err != nil {
		return true, err
	}
	if next.active() {
		none := bootSource{Target: schema.NoneBootSourceOverrideTarget, Enabled: schema.DisabledBootSourceOverrideEnabled}
		if _, err := c.setBoot(next, none); err != nil {
			return true, err
		}
	}
	return true, c.confirm(c.patch(link, cmp.Or(etag, now.ETag), struct{ Attributes firstBoot }{want}), "the first boot device", func() (bool, error) {
		_, err := c.get(link, &now)
		return now.Attributes == want, err
	})
}
