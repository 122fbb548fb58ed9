package flow

import (
	"context"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// verify proves that driver_info opens the BMC.
func (j *job) verify(ctx context.Context) error {
	if err := j.machine.Validate(model.PowerInterface, model.ManagementInterface); err != nil {
		return err
	}
	state, err := j.machine.PowerState(ctx)
	if err == nil && state != "" {
		j.Update(func(n *model.Node) { n.ObservePower(state) })
	}
	return err
}

// adopt takes over a running machine and touches nothing on it.
func (j *job) adopt(ctx context.Context) error {
	if err := j.verify(ctx); err != nil {
		return err
	}
	j.Update(func(n *model.Node) { n.Boot, n.Agent = model.BootState{}, model.AgentSession{} })
	if j.machine.Method(model.DeployInterface) != driver.Ramdisk {
		return nil
	}
	if err := j.machine.Validate(model.DeployInterface); err != nil {
		return err
	}
	return j.offerInstance(ctx)
}
