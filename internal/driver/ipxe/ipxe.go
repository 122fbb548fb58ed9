// Package ipxe is the boot interface that starts machines from Ingot's own
// TFTP and HTTP services.
package ipxe

import (
	"context"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// Boot has nothing to write or remove: the boot services read the payload
// from the node's record when the machine asks for it.
type Boot struct {
	// Serving says whether those services run.
	Serving bool
}

// Validate implements driver.Interface.
func (b Boot) Validate(*driver.Target) error {
	if !b.Serving {
		return model.Invalid.Errorf("network boot is off: start the server with --dhcp-interface and --dhcp-range, or with --boot-address")
	}
	return nil
}

// Settings implements driver.Documented.
func (Boot) Settings() map[string]string {
	return map[string]string{
		"deploy_kernel":        "The http(s) or file URL of the agent's kernel. Optional.",
		"deploy_ramdisk":       "The http(s) or file URL of the agent's ramdisk. Optional.",
		"rescue_kernel":        "The URL of the kernel for a rescue. Optional.",
		"rescue_ramdisk":       "The URL of the ramdisk for a rescue. Optional.",
		"kernel_append_params": "Kernel parameters for the ramdisk; %default% stands for the server's. Optional.",
	}
}

// FromNetwork implements driver.Booter.
func (Boot) FromNetwork() bool { return true }

// Attach implements driver.Booter.
func (b Boot) Attach(_ context.Context, t *driver.Target, _ model.Payload) (model.BootDevice, error) {
	return model.BootPXE, b.Validate(t)
}

// Detach implements driver.Booter.
func (Boot) Detach(context.Context, *driver.Target) (model.BootDevice, error) {
	return model.BootDisk, nil
}
