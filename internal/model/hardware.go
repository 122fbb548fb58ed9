package model

// PowerState is what a BMC reports; empty when unknown or changing.
type PowerState string

// The power states.
const (
	PowerOn  PowerState = "power on"
	PowerOff PowerState = "power off"
)

// PowerTarget is what a power request asks for.
type PowerTarget string

// The targets of a power request.
const (
	TargetOn         PowerTarget = "power on"
	TargetOff        PowerTarget = "power off"
	TargetReboot     PowerTarget = "rebooting"
	TargetSoftOff    PowerTarget = "soft power off"
	TargetSoftReboot PowerTarget = "soft rebooting"
)

// BootMode is the kind of firmware that a machine boots with.
type BootMode string

// The boot modes.
const (
	BIOS BootMode = "bios"
	UEFI BootMode = "uefi"
)

// BootDevice is a source that a machine can be told to boot from.
type BootDevice string

// The boot devices, under Ironic's names.
const (
	BootPXE   BootDevice = "pxe"
	BootDisk  BootDevice = "disk"
	BootCDROM BootDevice = "cdrom"
	BootSetup BootDevice = "bios"
	BootSafe  BootDevice = "safe"
)

// InterfaceKind is one of the roles that make up a hardware type.
type InterfaceKind string

// The interface kinds. A node names its choice in the field <kind>_interface.
const (
	BIOSInterface       InterfaceKind = "bios"
	BootInterface       InterfaceKind = "boot"
	ConsoleInterface    InterfaceKind = "console"
	DeployInterface     InterfaceKind = "deploy"
	FirmwareInterface   InterfaceKind = "firmware"
	InspectInterface    InterfaceKind = "inspect"
	ManagementInterface InterfaceKind = "management"
	NetworkInterface    InterfaceKind = "network"
	PowerInterface      InterfaceKind = "power"
	RAIDInterface       InterfaceKind = "raid"
	RescueInterface     InterfaceKind = "rescue"
	StorageInterface    InterfaceKind = "storage"
	VendorInterface     InterfaceKind = "vendor"
)

// InterfaceKinds lists every kind, in alphabetical order.
func InterfaceKinds() []InterfaceKind {
	return []InterfaceKind{
		BIOSInterface, BootInterface, ConsoleInterface, DeployInterface, FirmwareInterface, InspectInterface,
		ManagementInterface, NetworkInterface, PowerInterface, RAIDInterface, RescueInterface, StorageInterface,
		VendorInterface,
	}
}

// A Sensor is one out-of-band reading.
type Sensor struct {
	// Type is Temperature, Fan, Power, Voltage or the BMC's own word.
	Type  string  `json:"type"`
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}
