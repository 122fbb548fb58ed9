package config

import (
	"maps"

	"github.com/ingot-metal/ingot/internal/model"
)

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

// DefaultInterfaces is the part of [DEFAULT] that chooses for a node which names no interface.
type DefaultInterfaces struct {
	DefaultBoot       string `option:"default_boot_interface" doc:"That of a node which names none, if its hardware type has it. Default: the type's first."`
	DefaultDeploy     string `option:"default_deploy_interface" doc:"Likewise."`
	DefaultManagement string `option:"default_management_interface" doc:"Likewise."`
	DefaultPower      string `option:"default_power_interface" doc:"Likewise."`
	DefaultBIOS       string `option:"default_bios_interface" doc:"Likewise."`
	DefaultConsole    string `option:"default_console_interface" doc:"Likewise."`
	DefaultFirmware   string `option:"default_firmware_interface" doc:"Likewise."`
	DefaultInspect    string `option:"default_inspect_interface" doc:"Likewise."`
	DefaultRAID       string `option:"default_raid_interface" doc:"Likewise."`
	DefaultRescue     string `option:"default_rescue_interface" doc:"Likewise."`
	DefaultStorage    string `option:"default_storage_interface" doc:"Likewise."`
	DefaultVendor     string `option:"default_vendor_interface" doc:"Likewise."`

	Autodetect []string `option:"autodetect_deploy_interfaces" default:"ramdisk,bootc,direct" doc:"The deploy interfaces that autodetect tries, in this order. It takes the last if none fits."`
}

// DefaultsByKind returns the names that are set.
func (d DefaultInterfaces) DefaultsByKind() map[model.InterfaceKind]string {
	names := map[model.InterfaceKind]string{
		model.BootInterface: d.DefaultBoot, model.DeployInterface: d.DefaultDeploy, model.ManagementInterface: d.DefaultManagement,
		model.PowerInterface: d.DefaultPower, model.BIOSInterface: d.DefaultBIOS, model.ConsoleInterface: d.DefaultConsole,
		model.FirmwareInterface: d.DefaultFirmware, model.InspectInterface: d.DefaultInspect, model.RAIDInterface: d.DefaultRAID,
		model.RescueInterface: d.DefaultRescue, model.StorageInterface: d.DefaultStorage, model.VendorInterface: d.DefaultVendor,
	}
	maps.DeleteFunc(names, func(_ model.InterfaceKind, name string) bool { return name == "" })
	return names
}
