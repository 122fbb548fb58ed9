// Package fake is the hardware type fake-hardware, which touches no machine.
// It offers what Ironic's does, for trying clients and for benchmarks.
package fake

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// Choices returns the fake implementation of each interface kind.
func Choices(delays config.Fake) map[model.InterfaceKind][]driver.Choice {
	choices := map[model.InterfaceKind][]driver.Choice{}
	for kind, impl := range map[model.InterfaceKind]driver.Interface{
		model.BIOSInterface:       bios{device(delays.BIOS)},
		model.BootInterface:       boot{device(delays.Boot)},
		model.ConsoleInterface:    console{},
		model.DeployInterface:     deploy{device(delays.Deploy)},
		model.FirmwareInterface:   device{},
		model.InspectInterface:    inspect{device(delays.Inspect)},
		model.ManagementInterface: management{device(delays.Management)},
		model.PowerInterface:      power{device(delays.Power)},
		model.RAIDInterface:       raid{},
		model.RescueInterface:     rescue{device(delays.Rescue)},
		model.StorageInterface:    device{},
		model.VendorInterface:     vendor{device(delays.Vendor)},
	} {
		choices[kind] = []driver.Choice{{Name: "fake", Interface: impl}}
	}
	return choices
}

// device stands for hardware that takes a while to answer.
type device config.Delay

func (device) Validate(*driver.Target) error { return nil }

func (d device) answer(ctx context.Context) error {
	if d.Most == 0 {
		return nil
	}
	select {
	case <-time.After(d.Least + rand.N(d.Most-d.Least+1)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type power struct{ device }

func (p power) PowerState(ctx context.Context, t *driver.Target) (model.PowerState, error) {
	return t.PowerState, p.answer(ctx)
}

func (p power) SetPower(ctx context.Context, t *driver.Target, command driver.PowerCommand) error {
	if t.PowerState = model.PowerOn; command == driver.Off || command == driver.SoftOff {
		t.PowerState = model.PowerOff
	}
	return p.answer(ctx)
}

func (power) PowerCommands() []driver.PowerCommand {
	return []driver.PowerCommand{driver.On, driver.Off, driver.SoftOff, driver.Reset, driver.SoftReset}
}

type management struct{ device }

func (m management) BootDevice(ctx context.Context, _ *driver.Target) (driver.BootOverride, error) {
	return driver.BootOverride{Device: model.BootPXE}, m.answer(ctx)
}

func (m management) SetBootDevice(ctx context.Context, _ *driver.Target, override driver.BootOverride) error {
	if override.Device != model.BootPXE {
		return model.Invalid.Errorf("fake hardware boots only from pxe, not %q", override.Device)
	}
	return m.answer(ctx)
}

func (m management) BootDevices(ctx context.Context, _ *driver.Target) ([]model.BootDevice, error) {
	return []model.BootDevice{model.BootPXE}, m.answer(ctx)
}

type boot struct{ device }

func (boot) FromNetwork() bool { return false }

func (b boot) Attach(ctx context.Context, _ *driver.Target, _ model.Payload) (model.BootDevice, error) {
	return "", b.answer(ctx)
}

func (b boot) Detach(ctx context.Context, _ *driver.Target) (model.BootDevice, error) {
	return "", b.answer(ctx)
}

type inspect struct{ device }

func (i inspect) Inspect(ctx context.Context, _ *driver.Target) (model.Object, error) {
	return "", i.answer(ctx)
}

type rescue struct{ device }

func (r rescue) Rescue(ctx context.Context, _ *driver.Target) error   { return r.answer(ctx) }
func (r rescue) Unrescue(ctx context.Context, _ *driver.Target) error { return r.answer(ctx) }
