package server

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/ilo"
	"github.com/ingot-metal/ingot/internal/driver/irmc"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// vendorTypes composes ilo, ilo5 and irmc. They boot by iPXE unless told
// otherwise, since virtual media needs a licence.
func (s *Server) vendorTypes(c *config.Config, generic choices, base *redfish.Driver) driver.Registry {
	options := ilo.Options{ILO: c.ILO, WebCA: c.Default.WebCA, Publisher: s.publisher(c)}
	options.CertPath = cmp.Or(options.CertPath, filepath.Join(c.Default.StatePath, "ilo"))
	overILO := ilo.New(base, options)
	hpe := withChoices(generic, "ilo", map[model.InterfaceKind]driver.Interface{
		model.PowerInterface: overILO.PowerInterface(), model.BIOSInterface: overILO.BIOSInterface(),
		model.InspectInterface: overILO.InspectInterface(), model.VendorInterface: overILO.VendorInterface(),
	})
	hpe[model.BootInterface] = []driver.Choice{
		networkBootAs(c, "ilo-ipxe", "ipxe"), networkBootAs(c, "ilo-pxe", "pxe"), mediaBoot(c, "ilo-virtual-media", overILO),
	}
	hpe5 := withChoices(hpe, "ilo5", map[model.InterfaceKind]driver.Interface{
		model.ManagementInterface: overILO.Management5(), model.RAIDInterface: overILO.RAIDInterface(),
	})
	hpe5[model.BootInterface] = slices.Concat(hpe[model.BootInterface], []driver.Choice{uriBoot(c, "ilo-uefi-https", overILO)})
	hpe[model.ManagementInterface] = []driver.Choice{{Name: "ilo", Interface: overILO}}

	overIRMC := irmc.New(base, c.IRMC)
	fujitsu := withChoices(generic, "irmc", map[model.InterfaceKind]driver.Interface{
		model.PowerInterface: overIRMC.PowerInterface(), model.ManagementInterface: overIRMC,
		model.BIOSInterface: overIRMC.BIOSInterface(), model.RAIDInterface: overIRMC.RAIDInterface(),
		model.InspectInterface: overIRMC.InspectInterface(), model.VendorInterface: overIRMC.VendorInterface(),
	})
	fujitsu[model.BootInterface] = slices.Concat(generic[model.BootInterface],
		[]driver.Choice{networkBootAs(c, "irmc-pxe", "pxe"), mediaBoot(c, "irmc-virtual-media", overIRMC)})
	return driver.Registry{{Name: "ilo", Choices: hpe}, {Name: "ilo5", Choices: hpe5}, {Name: "irmc", Choices: fujitsu}}
}
