package fleet

import (
	"context"
	"errors"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

var (
	needBootSelector   = need[driver.BootSelector]{model.ManagementInterface, "choose the boot device"}
	needBootConfigurer = need[driver.BootConfigurer]{model.ManagementInterface, "change the boot mode or secure boot"}
)

// BootSelector returns the means to read a node's boot device.
func (f Hardware) BootSelector(ctx context.Context, ident string) (driver.BootSelector, *machine.Machine, error) {
	return needBootSelector.look(ctx, f.s, ident)
}

// SetBootDevice sets a boot device, unless an operation is choosing its own.
func (f Hardware) SetBootDevice(ctx context.Context, ident string, override driver.BootOverride) error {
	return needBootSelector.change(ctx, f.s, ident, "Set the boot device to "+string(override.Device),
		func(ctx context.Context, selector driver.BootSelector, m *machine.Machine) error {
			if err := notCleaning(m.Node); err != nil {
				return err
			}
			err := selector.SetBootDevice(ctx, m.Target, override)
			var renew model.BootDevice
			if errors.Is(err, driver.ErrBootsOnce) {
				renew, err = override.Device, nil
			}
			if err != nil || renew == m.Node.Boot.Renew {
				return err
			}
			return f.s.writeOnce(ctx, func(tx *store.Tx) error {
				_, err := store.Nodes.Change(tx, m.Node.UUID, func(n *model.Node) error {
					n.Boot.Renew = renew
					return nil
				})
				return err
			})
		})
}

// ChangeBootSettings changes the boot mode or secure boot. If the BMC only
// stages the change, a reboot is started, and the node shows it afterwards.
func (f Hardware) ChangeBootSettings(ctx context.Context, ident string, want driver.BootSettings) error {
	configurer, m, err := needBootConfigurer.await(ctx, f.s, ident)
	if err != nil {
		return err
	}
	if n := m.Node; n.State.Passing() {
		return model.Conflict.Errorf("Node %s is in the state %q; change how it boots when that has ended.", n.Label(), n.State)
	}
	ctx = context.WithoutCancel(ctx)
	staged, err := configurer.ChangeBootSettings(f.s.Engine.Leased(ctx), m.Target, want)
	if err != nil {
		return err
	}
	if !staged {
		return f.s.noteHardware(ctx, m.Node.UUID, "Set "+want.String(), want.ShowOn)
	}
	err = f.rebootFor(ctx, m, want)
	if kind := model.KindOf(err); kind != "" {
		return kind.Errorf("The BMC has staged %s for the next boot, but the node was not rebooted: %w", want, err)
	}
	return err
}

// rebootFor leaves a machine that was off so again, where that is allowed.
func (f Hardware) rebootFor(ctx context.Context, m *machine.Machine, want driver.BootSettings) error {
	if state := m.Node.State; state == lifecycle.CleanFailed || state == lifecycle.ServiceFailed {
		return model.Conflict.Errorf("in the state %q that could harm it", state)
	}
	power, err := m.PowerState(ctx)
	if err != nil {
		return err
	}
	target, thenOff := model.TargetReboot, false
	if power == model.PowerOff {
		target, thenOff = model.TargetOn, flow.CheckPower(ctx, m, model.TargetOff) == nil
	}
	if err := flow.CheckPower(ctx, m, target); err != nil {
		return err
	}
	return f.s.write(ctx, func(tx *store.Tx) error {
		old, err := store.Nodes.Get(tx.Reader, m.Node.UUID)
		if err != nil {
			return err
		}
		if old.State != m.Node.State || !old.StateChangedAt.Equal(m.Node.StateChangedAt) || old.TargetPowerState != "" {
			return model.Conflict.Errorf("another request has taken it meanwhile")
		}
		if err := unlocked(old); err != nil {
			return err
		}
		n := *old
		if !n.State.Failed() {
			n.LastError = ""
		}
		if err := tx.Record(&n, model.Event{Type: "request", Text: "Asked for " + want.String() + ", which needs a reboot"}); err != nil {
			return err
		}
		return f.s.Engine.Start(tx, old, &n, flow.NewBootChange(want, model.Request{Power: target, Actor: tx.Actor}, thenOff))
	})
}

// notCleaning refuses what would have a machine boot other code than the ramdisk that is to erase it.
func notCleaning(n *model.Node) error {
	if n.State == lifecycle.Deleting || n.State == lifecycle.Cleaning || n.State == lifecycle.CleanWait || n.State == lifecycle.CleanHold {
		return model.Conflict.Errorf("What node %s boots cannot change while it is being cleaned. Abort the cleaning first.", n.Label())
	}
	return nil
}
