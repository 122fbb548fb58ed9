package manual

import (
	"context"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// AgentPower is the power interface agent. A person starts the machine in the
// ramdisk, and its agent can then restart it.
type AgentPower struct{}

var _ driver.Power = AgentPower{}

// Validate implements driver.Interface.
func (AgentPower) Validate(t *driver.Target) error { return t.Agent.Check() }

// PowerState implements driver.Power. With no agent it is unknown.
func (AgentPower) PowerState(_ context.Context, t *driver.Target) (model.PowerState, error) {
	var state model.PowerState
	if t.Agent.Check() == nil {
		state = model.PowerOn
	}
	return state, nil
}

// PowerCommands implements driver.Power.
func (AgentPower) PowerCommands() []driver.PowerCommand {
	return []driver.PowerCommand{driver.Reset, driver.SoftReset}
}

// SetPower implements driver.Power.
func (AgentPower) SetPower(ctx context.Context, t *driver.Target, _ driver.PowerCommand) error {
	return t.Agent.Restart(ctx)
}

// Method implements driver.InBand.
func (AgentPower) Method() driver.Method { return driver.ViaAgent }
