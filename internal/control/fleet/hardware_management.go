package fleet

import (
	"context"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

var (
	needInterrupter     = need[driver.Interrupter]{model.ManagementInterface, "inject an NMI"}
	needIndicatorReader = need[driver.IndicatorReader]{model.ManagementInterface, "read indicators"}
	needIndicatorSetter = need[driver.IndicatorSetter]{model.ManagementInterface, "set indicators"}
	needVirtualMedia    = need[driver.VirtualMedia]{model.ManagementInterface, "handle virtual media"}
	needPassthru        = need[driver.Passthru]{model.VendorInterface, "run vendor methods"}
)

// InjectNMI interrupts the machine. That stops it as surely as a loss of
// power, so it is refused whenever a change of power would be.
func (f Hardware) InjectNMI(ctx context.Context, ident string) error {
	return needInterrupter.change(ctx, f.s, ident, "Injected an NMI", func(ctx context.Context, i driver.Interrupter, m *machine.Machine) error {
		if err := f.s.writeOnce(ctx, func(tx *store.Tx) error { return mayChangePower(tx, m.Node, m.Node) }); err != nil {
			return model.KindOf(err).Errorf("An NMI counts as a change of power. %w", err)
		}
		return i.InjectNMI(ctx, m.Target)
	})
}

// Indicators lists the machine's lights.
func (f Hardware) Indicators(ctx context.Context, ident string) ([]driver.Indicator, error) {
	reader, m, err := needIndicatorReader.look(ctx, f.s, ident)
	if err != nil {
		return nil, err
	}
	return reader.Indicators(ctx, m.Target)
}

// Indicator reads one light.
func (f Hardware) Indicator(ctx context.Context, ident, id string) (driver.Indicator, error) {
	all, err := f.Indicators(ctx, ident)
	if err != nil {
		return driver.Indicator{}, err
	}
	var ids []string
	for _, indicator := range all {
		if indicator.ID == id {
			return indicator, nil
		}
		ids = append(ids, indicator.ID)
	}
	return driver.Indicator{}, model.Invalid.Errorf("There is no indicator %q; there are: %s.", model.Shorten(id, 80), model.Join(ids))
}

// SetIndicator switches a light.
func (f Hardware) SetIndicator(ctx context.Context, ident, id string, state driver.IndicatorState) error {
	return needIndicatorSetter.change(ctx, f.s, ident, "Set the indicator "+id+" to "+string(state),
		func(ctx context.Context, setter driver.IndicatorSetter, m *machine.Machine) error {
			switch indicator, err := f.Indicator(ctx, m.Node.UUID, id); {
			case err != nil:
				return err
			case indicator.ReadOnly:
				return model.Invalid.Errorf("The indicator %s is read-only.", id)
			case !slices.Contains(indicator.States, state):
				return model.Invalid.Errorf("The state of the indicator %s must be one of: %s.", id, model.Join(indicator.States))
			}
			return setter.SetIndicator(ctx, m.Target, id, state)
		})
}

// Media lists the machine's virtual drives.
func (f Hardware) Media(ctx context.Context, ident string) ([]driver.MediaSlot, error) {
	media, m, err := needVirtualMedia.look(ctx, f.s, ident)
	if err != nil {
		return nil, err
	}
	return media.Media(ctx, m.Target)
}

// InsertMedia has the BMC fetch an image and present it as a drive.
func (f Hardware) InsertMedia(ctx context.Context, ident string, kind driver.MediaKind, imageURL string) error {
	return needVirtualMedia.change(ctx, f.s, ident, "Attached virtual media as "+string(kind),
		func(ctx context.Context, media driver.VirtualMedia, m *machine.Machine) error {
			if err := notCleaning(m.Node); err != nil {
				return err
			}
			return media.InsertMedia(ctx, m.Target, kind, imageURL)
		})
}

// EjectMedia empties the drives of some kinds, or all of them.
func (f Hardware) EjectMedia(ctx context.Context, ident string, kinds []driver.MediaKind) error {
	return needVirtualMedia.change(ctx, f.s, ident, "Detached virtual media",
		func(ctx context.Context, media driver.VirtualMedia, m *machine.Machine) error {
			return media.EjectMedia(ctx, m.Target, kinds...)
		})
}

// SetTargetRAID stores the arrays that a later step is to build. The empty
// configuration clears them, on any interface.
func (f Hardware) SetTargetRAID(ctx context.Context, ident string, config model.Object) error {
	return f.s.retryWhileLocked(ctx, func() error {
		m, err := f.s.Machines.Load(ctx, ident)
		if err != nil {
			return err
		}
		if len(config.Fields()) > 0 {
			planner, err := machine.Needs[driver.RAIDPlanner](m, model.RAIDInterface, "take a RAID configuration")
			if err != nil {
				return err
			}
			if err := planner.CheckRAID(config); err != nil {
				return err
			}
		}
		return f.s.writeOnce(ctx, func(tx *store.Tx) error {
			_, err := store.Nodes.Change(tx, m.Node.UUID, func(n *model.Node) error {
				if n.Driver != m.Node.Driver || n.Interfaces != m.Node.Interfaces {
					return model.Locked.Errorf("Node %s is locked by another request; please retry.", n.Label())
				}
				n.TargetRAIDConfig = config
				return unlocked(n)
			})
			return err
		})
	})
}

// VendorMethods lists the methods of the node's vendor interface, if it has any.
func (f Hardware) VendorMethods(ctx context.Context, n *model.Node) (driver.VendorMethods, error) {
	m, err := f.s.Machines.Bind(ctx, n)
	if err != nil {
		return nil, err
	}
	if passthru, ok := machine.Has[driver.Passthru](m, model.VendorInterface); ok {
		return passthru.NodeMethods(), nil
	}
	return nil, nil
}

// CallVendor runs a vendor method to its end, and returns it with its result.
func (f Hardware) CallVendor(ctx context.Context, ident, name, httpMethod string, args model.Object) (method driver.VendorMethod, result any, err error) {
	passthru, m, err := needPassthru.look(ctx, f.s, ident)
	if err != nil {
		return method, nil, err
	}
	if method, err = passthru.NodeMethods().Find(name, httpMethod); err != nil {
		return method, nil, err
	}
	if method.Shared {
		result, err = method.Run(ctx, m.Target, args)
		return method, result, err
	}
	err = needPassthru.change(ctx, f.s, ident, "Ran the vendor method "+name, func(ctx context.Context, passthru driver.Passthru, m *machine.Machine) (err error) {
		// The interface may have been changed during the wait.
		if method, err = passthru.NodeMethods().Find(name, httpMethod); err == nil {
			result, err = method.Run(ctx, m.Target, args)
		}
		return err
	})
	return method, result, err
}
