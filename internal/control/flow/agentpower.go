package flow

import (
	"context"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// RunningAgent returns the means by which the power interface agent reaches a machine.
func (f *Flows) RunningAgent(m *machine.Machine) driver.Agent { return runningAgent{f, m} }

type runningAgent struct {
	flows   *Flows
	machine *machine.Machine
}

func (a runningAgent) Check() error {
	n := a.machine.Node
	switch {
	case !a.flows.FastTrack(n):
		return model.Invalid.Errorf("the power interface agent needs fast track; set driver_info.fast_track")
	case !n.Agent.Ready() || time.Since(n.Agent.LastHeartbeat) > a.flows.Config.Deploy.FastTrackTimeout:
		return model.Invalid.Errorf("the power interface agent needs a running agent, and none has called lately; boot the machine into the ramdisk")
	case !a.flows.trustsIdleAgent(a.machine):
		return model.Invalid.Errorf("the power interface agent cannot use an agent that Ingot did not boot; see [agent]require_boot_script")
	}
	return nil
}

func (a runningAgent) Restart(ctx context.Context) error {
	agent, err := a.flows.agentOf(ctx, a.machine.Node)
	if err != nil {
		return err
	}
	_, err = agent.Start(ctx, proto.CommandRunImage, struct{}{})
	return err
}
