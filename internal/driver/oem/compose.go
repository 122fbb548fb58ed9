package oem

import (
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/ipxe"
	"github.com/ingot-metal/ingot/internal/driver/manual"
	"github.com/ingot-metal/ingot/internal/driver/mediaboot"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// Choices are the interfaces of a hardware type, each kind's default first.
type Choices = map[model.InterfaceKind][]driver.Choice

// Interfaces holds one implementation for each of some kinds.
type Interfaces = map[model.InterfaceKind]driver.Interface

// Extend returns base with more interfaces under one name, as the defaults.
// Inspection stays the agent's by default, since a BMC sees less of a machine.
func Extend(base Choices, name string, added Interfaces) Choices {
	all := maps.Clone(base)
	for kind, impl := range added {
		choice := []driver.Choice{{Name: name, Interface: impl}}
		if kind == model.InspectInterface {
			all[kind] = slices.Concat(base[kind], choice)
		} else {
			all[kind] = slices.Concat(choice, base[kind])
		}
	}
	return all
}

// NetworkBoot returns a boot interface that works like ipxe, pxe, http-ipxe or http.
func NetworkBoot(c *config.Config, name, like string) driver.Choice {
	boot := ipxe.Boot{Serving: c.Netboot.Serving(), Through: model.GRUB, HTTP: strings.HasPrefix(like, "http")}
	if strings.HasSuffix(like, "ipxe") {
		boot.Through = model.IPXE
	}
	return driver.Choice{Name: name, Interface: boot}
}

// MediaBoot returns a boot interface that uses a BMC's virtual CD drive.
func MediaBoot(name string, bmc mediaboot.MediaBMC) driver.Choice {
	return driver.Choice{Name: name, Interface: mediaboot.Drive{BMC: bmc}}
}

// URIBoot returns a boot interface that has the firmware fetch an ISO.
func URIBoot(name string, bmc mediaboot.URIBMC) driver.Choice {
	return driver.Choice{Name: name, Interface: mediaboot.URI{BMC: bmc}}
}

// RedfishBoot lists the boot interfaces that need Redfish.
func (b Base) RedfishBoot() []driver.Choice {
	return []driver.Choice{MediaBoot("redfish-virtual-media", b.Redfish), URIBoot("redfish-https", b.Redfish)}
}

// Standard returns the interfaces of the hardware type redfish.
func (b Base) Standard() Choices {
	choices := Extend(b.Generic, "redfish", Interfaces{
		model.PowerInterface:      b.Redfish.PowerInterface(),
		model.ManagementInterface: b.Redfish,
		model.BIOSInterface:       b.Redfish.BIOSInterface(),
		model.FirmwareInterface:   b.Redfish.FirmwareInterface(),
		model.VendorInterface:     b.Redfish.VendorInterface(),
		model.RAIDInterface:       b.Redfish.RAIDInterface(),
		model.InspectInterface:    b.Redfish.InspectInterface(),
	})
	fixedOrder := driver.Choice{Name: "noop", Interface: manual.Management{}}
	choices[model.ManagementInterface] = append(choices[model.ManagementInterface], fixedOrder)
	choices[model.BootInterface] = slices.Concat(b.Generic[model.BootInterface], b.RedfishBoot())
	return choices
}
