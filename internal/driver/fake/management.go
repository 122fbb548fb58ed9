package fake

import (
	"context"

	"github.com/ingot-metal/ingot/internal/driver"
)

// Indicators cannot be set, though one claims so: Ironic's are the same.
func (m management) Indicators(ctx context.Context, _ *driver.Target) ([]driver.Indicator, error) {
	const off, on = driver.IndicatorOff, driver.IndicatorOn
	return []driver.Indicator{
		{ID: "led-0@chassis", State: on, States: []driver.IndicatorState{off, on}, ReadOnly: true},
		{ID: "led@system", State: on, States: []driver.IndicatorState{driver.IndicatorBlinking, off, on}},
	}, m.answer(ctx)
}

// BootSettings tells nothing, so the node keeps what was last set.
func (management) BootSettings(context.Context, *driver.Target) (driver.BootSettings, error) {
	return driver.BootSettings{}, nil
}

func (m management) ChangeBootSettings(ctx context.Context, _ *driver.Target, _ driver.BootSettings) (bool, error) {
	return false, m.answer(ctx)
}

// console has no state but the node's console_enabled.
type console struct{ device }

func (c console) StartConsole(ctx context.Context, _ *driver.Target) error { return c.answer(ctx) }
func (c console) StopConsole(ctx context.Context, _ *driver.Target) error  { return c.answer(ctx) }

func (c console) ConsoleAccess(ctx context.Context, _ *driver.Target) (driver.ConsoleAccess, error) {
	return driver.ConsoleAccess{}, c.answer(ctx)
}

type raid struct {
	device
	driver.StandardRAID
}
