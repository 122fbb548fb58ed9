package model

import "strings"

// BootHTTP is the boot device for UEFI HTTP boot.
const BootHTTP BootDevice = "uefihttp"

// Loader is a family of network boot loaders.
type Loader string

// The loaders.
const (
	IPXE Loader = "ipxe"
	GRUB Loader = "grub"
)

// Arch is a processor architecture, as properties.cpu_arch spells it.
type Arch string

// The architectures that Ingot has loaders and a ramdisk for.
const (
	X86 Arch = "x86_64"
	ARM Arch = "aarch64"
)

// ParseArch knows the other names of an architecture. No name means X86, and
// so does that of a 32-bit loader, which starts 64-bit kernels.
func ParseArch(name string) Arch {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "", "amd64", "x86-64", "i386":
		return X86
	case "arm64":
		return ARM
	}
	return Arch(name)
}

// BootState is what a node is set to boot.
type BootState struct {
	// Payload is offered to the machine; if it is zero, the disk is booted.
	Payload Payload `json:"payload,omitzero"`
	// InRamdisk is set from the moment the machine is sent to the agent's
	// ramdisk until it is taken out again, which a failure may leave undone.
	InRamdisk bool `json:"in_ramdisk,omitempty"`
	// InstanceUp is set from that same moment until the machine has been
	// restarted, for as long as the system from before may still be running.
	InstanceUp bool `json:"instance_up,omitempty"`
	// Script is the evidence by which the agent of a network boot is recognised.
	Script ScriptFetch `json:"script,omitzero"`
	// InUse is a ready-made ISO that is offered no more, but stays in its drive
	// because the machine may still run from it.
	InUse Payload `json:"in_use,omitzero"`
	// Renew is set again before each start, for a BMC that forgets it.
	Renew BootDevice `json:"renew,omitempty"`
}

// Payload is a system to boot. A file is an http(s) URL or a path, which if
// relative starts at the ramdisk folder.
type Payload struct {
	Kernel  string `json:"kernel"`
	Ramdisk string `json:"ramdisk"`
	Params  string `json:"params"`
	Arch    Arch   `json:"arch,omitempty"`
	// Loader is empty unless the machine boots from the network.
	Loader Loader `json:"loader,omitempty"`
	// ISO is a ready-made image, in place of all the above.
	ISO string `json:"iso,omitempty"`
	// Keys, which are sealed, are set if Ingot serves the payload as an image.
	Keys string `json:"keys,omitempty"`
	// HasToken and NetworkData say what that image adds to the ramdisk.
	HasToken    bool   `json:"has_token,omitempty"`
	NetworkData Object `json:"network_data,omitzero"`
}
