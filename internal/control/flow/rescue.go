package flow

import (
	"context"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func (j *job) rescue(ctx context.Context) ([]engine.Phase, error) {
	if j.machine.Method(model.RescueInterface) != driver.ViaAgent {
		return j.withoutAgent("rescue", driver.Rescuer.Rescue)
	}
	j.Conceal(j.Op.Request.RescueHash)
	params := proto.RescueParams{Password: j.Op.Request.RescueHash, Hashed: true}
	// If the agent is silent after a crash, nobody knows whether a login works.
	finalize := j.lastAgentCommand("set the password", proto.CommandFinalizeRescue, params, engine.ErrHalt)
	// The agent has ended by then, and the system that it leaves must stay up.
	handOver := when(j.awayFrom(model.TenantNetwork), j.connect(model.TenantNetwork, false)...)
	return j.withAgent(ctx, append([]engine.Phase{finalize, j.dismissAgent()}, handOver...)...)
}

func (j *job) unrescue(ctx context.Context) ([]engine.Phase, error) {
	if j.machine.Method(model.RescueInterface) != driver.ViaAgent {
		return j.withoutAgent("unrescue", driver.Rescuer.Unrescue)
	}
	return j.bootInstance(ctx)
}

func (j *job) withoutAgent(name string, act func(driver.Rescuer, context.Context, *driver.Target) error) ([]engine.Phase, error) {
	rescuer, err := machine.Needs[driver.Rescuer](j.machine, model.RescueInterface, name)
	return []engine.Phase{repeat(name, func(ctx context.Context) error { return act(rescuer, ctx, j.machine.Target) })}, err
}
