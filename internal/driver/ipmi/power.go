package ipmi

import (
	"context"
	"errors"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// controls gives the argument of Chassis Control (IPMI 2.0 table 28-4) and the
// state in which a command has nothing to do.
var controls = map[driver.PowerCommand]struct {
	code byte
	goal model.PowerState
}{
	driver.Off:     {0, model.PowerOff},
	driver.On:      {1, model.PowerOn},
	driver.Reset:   {3, ""},
	driver.SoftOff: {5, model.PowerOff},
}

// PowerCommands implements driver.Power. IPMI has no soft reset.
func (*Driver) PowerCommands() []driver.PowerCommand {
	return []driver.PowerCommand{driver.On, driver.Off, driver.SoftOff, driver.Reset}
}

// PowerState implements driver.Power.
func (d *Driver) PowerState(ctx context.Context, t *driver.Target) (model.PowerState, error) {
	return call(ctx, d, t, powerState)
}

func powerState(ctx context.Context, s *session) (model.PowerState, error) {
	reply, err := s.ask(ctx, types.CommandGetChassisStatus)
	switch {
	case err != nil:
		return "", err
	case len(reply) < 3:
		return "", errShort(types.CommandGetChassisStatus)
	case reply[0]&1 != 0:
		return model.PowerOn, nil
	}
	return model.PowerOff, nil
}

// SetPower implements driver.Power.
func (d *Driver) SetPower(ctx context.Context, t *driver.Target, command driver.PowerCommand) error {
	control, ok := controls[command]
	if !ok {
		return model.Unsupported.Errorf("IPMI has no power command %q", command)
	}
	return d.do(ctx, t, func(ctx context.Context, s *session) error {
		// Look first: a soft off presses the power button, which would start a
		// machine that is off.
		state, err := powerState(ctx, s)
		if err != nil || state == control.goal {
			return err
		}
		if command == driver.Reset && state == model.PowerOff {
			// Some BMCs would accept this and do nothing.
			return errors.New("the machine is off, so it cannot be reset")
		}
		err = s.order(ctx, types.CommandChassisControl, control.code)
		if err != nil && command != driver.Reset {
			// The machine may have got there by itself, or only the answer was lost.
			if now, _ := powerState(ctx, s); now == control.goal {
				return nil
			}
		}
		return err
	})
}

// InjectNMI implements driver.Interrupter.
func (d *Driver) InjectNMI(ctx context.Context, t *driver.Target) error {
	const diagnosticInterrupt = 4
	return d.do(ctx, t, func(ctx context.Context, s *session) error {
		if state, err := powerState(ctx, s); err != nil {
			return err
		} else if state == model.PowerOff {
			return model.Invalid.Errorf("the machine is off, so it cannot take an NMI")
		}
		return s.order(ctx, types.CommandChassisControl, diagnosticInterrupt)
	})
}
