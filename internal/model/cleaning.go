package model

// The properties that bear on an erase.
const (
	// SkipDevicesKey lists the disks that are not to be erased.
	SkipDevicesKey = "skip_block_devices"
	// MachineSerialKey is the serial number that the firmware shows, where the BMC shows another.
	MachineSerialKey = "machine_serial"
)
