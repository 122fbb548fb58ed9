package config

import "github.com/ingot-metal/ingot/internal/model"

// EnabledInterfaces is the part of [DEFAULT] that limits what a node may use.
type EnabledInterfaces struct {
	Boot       []string `option:"enabled_boot_interfaces" doc:"The boot interfaces on offer. Default: all. A hardware type that is left with no boot, deploy, management or power interface is not on offer."`
	Deploy     []string `option:"enabled_deploy_interfaces" doc:"Likewise."`
	Management []string `option:"enabled_management_interfaces" doc:"Likewise."`
	Power      []string `option:"enabled_power_interfaces" doc:"Likewise."`
	BIOS       []string `option:"enabled_bios_interfaces" doc:"The BIOS interfaces on offer. Default: all. The one that does nothing, no-bios, always is."`
	Console    []string `option:"enabled_console_interfaces" doc:"Likewise."`
	Firmware   []string `option:"enabled_firmware_interfaces" doc:"Likewise."`
	Inspect    []string `option:"enabled_inspect_interfaces" doc:"Likewise."`
	RAID       []string `option:"enabled_raid_interfaces" doc:"Likewise."`
	Rescue     []string `option:"enabled_rescue_interfaces" doc:"Likewise."`
	Storage    []string `option:"enabled_storage_interfaces" doc:"Likewise."`
	Vendor     []string `option:"enabled_vendor_interfaces" doc:"Likewise."`
}

// ByKind returns the names that are enabled. An empty list enables all.
func (e EnabledInterfaces) ByKind() map[model.InterfaceKind][]string {
	return map[model.InterfaceKind][]string{
		model.BootInterface: e.Boot, model.DeployInterface: e.Deploy, model.ManagementInterface: e.Management, model.PowerInterface: e.Power,
		model.BIOSInterface: e.BIOS, model.ConsoleInterface: e.Console, model.FirmwareInterface: e.Firmware, model.InspectInterface: e.Inspect,
		model.RAIDInterface: e.RAID, model.RescueInterface: e.Rescue, model.StorageInterface: e.Storage, model.VendorInterface: e.Vendor,
	}
}
