package irmc

import (
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/oem"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// Settings is the group [irmc].
type Settings struct {
	Port            int           `option:"port" default:"443" min:"1" doc:"The iRMC's port, unless driver_info.irmc_port says."`
	InitPoll        time.Duration `option:"query_raid_config_fgi_status_interval" default:"300" min:"0.001" doc:"How often to ask whether new volumes have been initialised."`
	RestorePriority int           `option:"clean_priority_restore_irmc_bios_config" default:"0" min:"0" doc:"The priority of management.restore_irmc_bios_config. Above 0, each deploy saves the BIOS settings first."`
}

type optionGroups struct {
	IRMC Settings `group:"irmc"`
}

// Vendor declares Fujitsu.
func Vendor() oem.Vendor {
	return oem.Vendor{
		Makers:     []string{"fujitsu"},
		Types:      types,
		Options:    optionGroups{},
		InfoPrefix: "irmc",
		Advice:     oem.Advice{Note: "For Fujitsu's own steps, use the hardware type irmc, with its driver_info."},
	}
}

// types composes irmc. It boots by iPXE unless told otherwise, since virtual
// media needs a licence.
func types(base oem.Base) driver.Registry {
	d := New(base.Redfish, config.Extension[optionGroups](base.Config).IRMC)
	choices := oem.Extend(base.Generic, "irmc", oem.Interfaces{
		model.PowerInterface:      d.PowerInterface(),
		model.ManagementInterface: d,
		model.BIOSInterface:       d.BIOSInterface(),
		model.RAIDInterface:       d.RAIDInterface(),
		model.InspectInterface:    d.InspectInterface(),
		model.VendorInterface:     d.VendorInterface(),
	})
	boot := []driver.Choice{oem.NetworkBoot(base.Config, "irmc-pxe", "pxe"), oem.MediaBoot("irmc-virtual-media", d)}
	choices[model.BootInterface] = slices.Concat(base.Generic[model.BootInterface], boot)
	return driver.Registry{{Name: "irmc", Choices: choices}}
}
