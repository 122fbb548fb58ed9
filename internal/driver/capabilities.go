// Package driver defines the small capabilities that hardware can offer, and
// composes them into hardware types. Drivers never touch the database.
package driver

import (
	"context"

	"github.com/ingot-metal/ingot/internal/model"
)

// Target is what a driver may know about a node.
type Target struct {
	UUID string
	// Info is driver_info with its secrets in clear: keep it out of errors.
	Info       model.Object
	Properties model.Object
	BootMode   model.BootMode
}

// Interface is one implementation of one interface kind. What it can do is
// told by the other interfaces of this package that it satisfies.
type Interface interface {
	// Validate checks the node's settings without contacting the hardware.
	Validate(t *Target) error
}

// Documented is an Interface that reads driver_info.
type Documented interface {
	// Settings maps each driver_info key to a description.
	Settings() map[string]string
}

// PowerCommand is one instruction to a BMC.
type PowerCommand string

// The power commands. A reset never removes power.
const (
	On        PowerCommand = "on"
	Off       PowerCommand = "off"
	SoftOff   PowerCommand = "soft off"
	Reset     PowerCommand = "reset"
	SoftReset PowerCommand = "soft reset"
)

// Power reads and switches a machine's power.
type Power interface {
	// PowerState asks the BMC. It returns "" while the state is changing.
	PowerState(ctx context.Context, t *Target) (model.PowerState, error)
	// SetPower sends one command and returns without waiting for its effect.
	// It never substitutes another: a machine with no reset is an error.
	// Only package power may call it.
	SetPower(ctx context.Context, t *Target, command PowerCommand) error
	// PowerCommands lists the commands that the protocol has.
	PowerCommands() []PowerCommand
}

// BootOverride is the BMC's choice of boot device.
type BootOverride struct {
	// Device is empty when there is no override.
	Device     model.BootDevice
	Persistent bool
}

// BootSelector reads and sets the boot device.
type BootSelector interface {
	BootDevice(ctx context.Context, t *Target) (BootOverride, error)
	SetBootDevice(ctx context.Context, t *Target, override BootOverride) error
	BootDevices(ctx context.Context, t *Target) ([]model.BootDevice, error)
}

// MACLister learns a machine's network ports from its BMC.
type MACLister interface {
	// MACs returns lower-case addresses, or none if the BMC does not tell.
	MACs(ctx context.Context, t *Target) ([]string, error)
}

// UpdateWatcher tells whether a change of power could ruin a firmware update.
type UpdateWatcher interface {
	// RunningUpdate names an update that the BMC is working on, or returns "".
	RunningUpdate(ctx context.Context, t *Target) (string, error)
}

// SensorReader reads out-of-band sensors.
type SensorReader interface {
	Sensors(ctx context.Context, t *Target) ([]model.Sensor, error)
}
