package machine

import (
	"context"
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// MaxDepth is how many generations of parents a node may have.
const MaxDepth = 8

func (m *Machine) power() (driver.Power, error) {
	return Needs[driver.Power](m, model.PowerInterface, "control power")
}

// PowerState asks the BMC.
func (m *Machine) PowerState(ctx context.Context) (model.PowerState, error) {
	power, err := m.power()
	if err != nil {
		return "", err
	}
	return power.PowerState(ctx, m.Target)
}

// CheckCommand returns an error if a command is unsupported, or is a power-off
// that the machine or one that it feeds must never get.
func (m *Machine) CheckCommand(ctx context.Context, command driver.PowerCommand) error {
	power, err := m.power()
	if err != nil {
		return err
	}
	if !slices.Contains(power.PowerCommands(), command) {
		return model.Unsupported.Errorf("the power interface %s has no %s", *m.Node.Interfaces.Of(model.PowerInterface), command)
	}
	if command != driver.Off && command != driver.SoftOff {
		return nil
	}
	supply, err := m.Supply(ctx)
	switch {
	case err != nil || supply.NeverOff == nil:
		return err
	case supply.NeverOff == m.Node:
		return model.Conflict.Errorf("node %s has disable_power_off set, so it can be rebooted but not powered off", m.Node.Label())
	}
	return model.Conflict.Errorf("node %s feeds node %s, which has disable_power_off set, so it cannot be powered off",
		m.Node.Label(), supply.NeverOff.Label())
}

// Supply is what depends on a machine's power.
type Supply struct {
	// Fed lists the descendants that lose power with it, children last.
	Fed []*model.Node
	// NeverOff is the node itself, or one in Fed, that must stay on.
	NeverOff *model.Node
	// ByAgent is set if only the machine's agent can restart it, and nothing can start it.
	ByAgent bool
}

// Resets reports whether the machine is rebooted by a reset, since taking its
// power away, however briefly, is forbidden or would stop its children.
func (s Supply) Resets() bool { return s.NeverOff != nil || len(s.Fed) > 0 }

// Supply looks up what depends on the machine's power.
func (m *Machine) Supply(ctx context.Context) (Supply, error) {
	family := []*model.Node{m.Node}
	for i := 0; i < len(family); i++ {
		children, err := store.Nodes.Where(m.binder.Store.Read(ctx), store.Equal("parent_node", family[i].UUID))
		if err != nil {
			return Supply{}, err
		}
		for _, child := range children {
			if fed, err := fedByParent(child); err != nil {
				return Supply{}, err
			} else if fed && child.UUID != m.Node.UUID {
				family = append(family, child)
			}
		}
	}
	supply := Supply{Fed: family[1:], ByAgent: m.Method(model.PowerInterface) == driver.ViaAgent}
	if supply.ByAgent {
		supply.NeverOff = m.Node
	} else if i := slices.IndexFunc(family, func(n *model.Node) bool { return n.DisablePowerOff }); i >= 0 {
		supply.NeverOff = family[i]
	}
	slices.Reverse(supply.Fed)
	return supply, nil
}

func fedByParent(n *model.Node) (bool, error) {
	if n.Parent == "" {
		return false, nil
	}
	dedicated, err := n.DriverInfo.Bool("has_dedicated_power_supply", false)
	if err != nil {
		return false, fmt.Errorf("node %s: driver_info.%w", n.Label(), err)
	}
	return !dedicated, nil
}

// Switching is the progress of a change of power, to be kept between calls.
type Switching struct {
	// Sent lists the nodes that have been given their command.
	Sent []string `json:"sent,omitempty"`
	// Pending names the node that is being waited for.
	Pending string `json:"pending,omitempty"`
}

// Switch moves the machine a step toward on or off, without waiting, and
// reports whether it is there. Parents go on first and children off first.
// prepare, if not nil, runs just before the machine's own command is sent.
func (m *Machine) Switch(ctx context.Context, command driver.PowerCommand, s *Switching, prepare func() error) (bool, error) {
	if err := m.CheckCommand(ctx, command); err != nil {
		return false, err
	}
	relatives, err := m.relativesFirst(ctx, command)
	if err != nil {
		return false, err
	}
	for _, n := range relatives {
		if done, err := m.switchRelative(ctx, n, command, s); err != nil {
			return false, fmt.Errorf("node %s, which shares its power: %w", n.Label(), err)
		} else if !done {
			return false, nil
		}
	}
	return m.switchAlone(ctx, command, s, prepare)
}

// relativesFirst lists the nodes that must obey command before this one, in order.
func (m *Machine) relativesFirst(ctx context.Context, command driver.PowerCommand) ([]*model.Node, error) {
	if command != driver.On {
		supply, err := m.Supply(ctx)
		return supply.Fed, err
	}
	var parents []*model.Node
	child := m.Node
	for len(parents) < MaxDepth {
		fed, err := fedByParent(child)
		if err != nil || !fed {
			return parents, err
		}
		parent, err := store.Nodes.Get(m.binder.Store.Read(ctx), child.Parent)
		if err != nil {
			return nil, err
		}
		parents = slices.Insert(parents, 0, parent)
		child = parent
	}
	return parents, nil
}

func (m *Machine) switchRelative(ctx context.Context, n *model.Node, command driver.PowerCommand, s *Switching) (bool, error) {
	relative, err := m.binder.Bind(ctx, n)
	if err != nil {
		return false, err
	}
	done, err := relative.switchAlone(ctx, command, s, func() error {
		if command != driver.On && (n.State.Passing() || n.State == lifecycle.CleanFailed) {
			return model.Conflict.Errorf("it is in the state %q, and cutting its power could harm it", n.State)
		}
		return nil
	})
	if err != nil || !done || n.PowerState == StateAfter(command) {
		return done, err
	}
	return true, relative.RecordPower(ctx, StateAfter(command))
}

// RecordPower stores the power state of a node that the caller has not claimed.
func (m *Machine) RecordPower(ctx context.Context, state model.PowerState) error {
	return m.binder.Store.Write(ctx, func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, m.Node.UUID, func(n *model.Node) error {
			n.ObservePower(state)
			return nil
		})
		return err
	})
}

// StateAfter returns the power state that a command leads to.
func StateAfter(command driver.PowerCommand) model.PowerState {
	if command == driver.Off || command == driver.SoftOff {
		return model.PowerOff
	}
	return model.PowerOn
}

func (m *Machine) switchAlone(ctx context.Context, command driver.PowerCommand, s *Switching, prepare func() error) (bool, error) {
	s.Pending = m.Node.Label()
	state, err := m.PowerState(ctx)
	if slices.Contains(s.Sent, m.Node.UUID) {
		// A BMC may be too busy to answer while it obeys; the caller has a deadline.
		if err != nil {
			s.Pending += fmt.Sprintf(" (its BMC: %v)", err)
		}
		return state == StateAfter(command), nil
	}
	if err != nil || state == StateAfter(command) {
		return err == nil, err
	}
	if err := m.send(ctx, command, prepare); err != nil {
		return false, err
	}
	s.Sent = append(s.Sent, m.Node.UUID)
	return m.switchAlone(ctx, command, s, nil)
}

// Reset restarts a machine that is on, without taking its power away. It
// returns false, having done nothing, if the machine is off.
func (m *Machine) Reset(ctx context.Context, soft bool, prepare func() error) (bool, error) {
	state, err := m.PowerState(ctx)
	if err != nil || state == model.PowerOff {
		return false, err
	}
	if soft {
		return true, m.send(ctx, driver.SoftReset, prepare)
	}
	return true, m.send(ctx, driver.Reset, prepare)
}

// send is the one place where a power command leaves the server.
func (m *Machine) send(ctx context.Context, command driver.PowerCommand, prepare func() error) error {
	if err := m.CheckCommand(ctx, command); err != nil {
		return err
	}
	if prepare != nil {
		if err := prepare(); err != nil {
			return err
		}
	}
	power, err := m.power()
	if err != nil {
		return err
	}
	// This server may have lost the node while it was paused.
	if err := ctx.Err(); err != nil {
		return err
	}
	return power.SetPower(ctx, m.Target, command)
}
