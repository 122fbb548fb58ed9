package flow

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/agentclient"
	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/neutron"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/firstboot"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

func (j *job) corePhases(ctx context.Context, step model.Step) ([]engine.Phase, error) {
	switch step.ID() {
	case startDeploy:
		if j.machine.Method(model.DeployInterface) == driver.Ramdisk {
			return j.bootInstance(ctx)
		}
		return j.listInBand(ctx)
	case writeImage:
		return j.writeImage(ctx, step)
	case installBootc:
		return j.runInBand(ctx, step, j.bootcArgs)
	case prepareBoot:
		install, err := j.installBootloader(ctx)
		return append(install, repeat("choose the disk", j.bootFromDisk)), err
	case tearDownAgent:
		return j.tearDownAgent(ctx)
	case bootInstance:
		return j.bootInstance(ctx)
	default:
		move, err := j.moveTo(ctx, model.TenantNetwork)
		if neutron.Switched(j.Node) {
			// An agent is left only if the request turned tear_down_agent off.
			move = slices.Insert(move, 0, j.flush(), j.lockDown())
		}
		return move, err
	}
}

// instanceForCustomSteps is instance_info with its config drive, since custom
// steps look for it there. Other secrets stay masked.
func (j *job) instanceForCustomSteps(ctx context.Context) (json.RawMessage, error) {
	info := j.Node.InstanceInfo
	revealed, err := j.Store.Read(ctx).Reveal(j.Node.UUID, store.InstanceInfo, info)
	if err != nil {
		return nil, err
	}
	if drive := revealed.Raw("configdrive"); drive != nil {
		info = info.With("configdrive", drive)
	}
	if firstboot.Given(info) {
		built, err := j.configDrive(ctx, j.Node)
		if err != nil {
			return nil, err
		}
		info = info.With("configdrive", json.RawMessage(built))
	}
	return json.RawMessage(info.JSON()), nil
}

// flush has the agent, if it runs, write out whatever the disks have not got.
func (j *job) flush() engine.Phase {
	phase := j.agentPhase("flush the disks", model.Repeat, func(ctx context.Context, agent *agentclient.Client) (model.Outcome, error) {
		return model.Outcome{}, agent.Run(ctx, proto.CommandSync, struct{}{}, nil)
	})
	phase.Interruptible = true
	phase.When = func() bool { return j.Node.Agent.Ready() }
	return phase
}

// tearDownAgent makes sure that no agent is left for the tenant's network to reach.
func (j *job) tearDownAgent(ctx context.Context) ([]engine.Phase, error) {
	p, err := j.powerControl(ctx, j.machine, nil)
	if err != nil {
		return nil, err
	}
	if p.supply.ByAgent {
		// It must stay within reach, to restart the machine.
		return []engine.Phase{j.collectLogs(true), j.flush()}, nil
	}
	if !p.supply.Resets() {
		return []engine.Phase{j.collectLogs(false), j.flush(), p.stop(driver.Off)}, nil
	}
	return []engine.Phase{j.collectLogs(true), j.flush(), j.lockDown()}, nil
}

// lockDown comes after a flush and before a reset, so an agent that has fallen
// silent is as good as one that says it is locked down.
func (j *job) lockDown() engine.Phase {
	phase := then(j.lastAgentCommand("lock down", proto.CommandLockdown, struct{}{}, nil), j.endSession)
	phase.When = func() bool { return j.Node.Agent.Ready() }
	return phase
}

// bootInstance restarts the machine into the tenant's system.
func (j *job) bootInstance(ctx context.Context) ([]engine.Phase, error) {
	// With the ramdisk deploy interface, that system comes from the network.
	networked := j.machine.Method(model.DeployInterface) == driver.Ramdisk
	selectBoot := func(ctx context.Context) error {
		if networked {
			return j.bootFromPayload(ctx)
		}
		return j.bootFromDisk(ctx)
	}
	p, err := j.powerControl(ctx, j.machine, selectBoot)
	if err != nil {
		return nil, err
	}
	phases := []engine.Phase{j.cloudAction("offer the instance", func(ctx context.Context) error {
		if !p.supply.ByAgent {
			j.endSession()
		}
		if !networked {
			return nil
		}
		err := j.offerInstance(ctx)
		if err == nil {
			// The tenant's ports need boot options, which may have changed.
			j.Update(func(n *model.Node) { n.Network.Settled = false })
		}
		return err
	})}
	if neutron.Switched(j.Node) && p.supply.Resets() {
		phases = slices.Insert(phases, 0, j.lockDown())
	}
	move, err := j.moveTo(ctx, model.TenantNetwork)
	if err != nil {
		return nil, err
	}
	// A second reset would hit the tenant's system in the middle of its boot.
	start := p.reboot(false, model.Halt)
	last := &start[len(start)-1]
	*last = then(*last, j.leftRamdisk)
	return slices.Concat(phases, move, j.withSecureBoot(start)), nil
}

func (j *job) offerInstance(ctx context.Context) error {
	payload, err := j.instancePayload(j.machine)
	if err != nil {
		return err
	}
	if err := j.prepareFor(ctx, payload, false); err != nil {
		return err
	}
	j.Update(func(n *model.Node) { n.Boot = model.BootState{Payload: payload} })
	return nil
}

// resumeInstance ends a service by taking the machine back out of the ramdisk.
// A deploy's own steps have done that, unless the request turned them off.
func (j *job) resumeInstance(ctx context.Context) ([]engine.Phase, error) {
	// Once under way, the phases must stay the same though the flag has changed.
	if !j.inRamdisk() && j.Op.Phase == "" {
		return nil, nil
	}
	if j.Op.Work == lifecycle.DeployWork {
		return []engine.Phase{j.dismissAgent()}, nil
	}
	boot, err := j.bootInstance(ctx)
	return append([]engine.Phase{j.collectLogs(false), j.flush()}, boot...), err
}

// tearDown stops whatever the tenant or a rescue left running.
func (j *job) tearDown(ctx context.Context) ([]engine.Phase, error) {
	method := j.machine.Method(model.DeployInterface)
	if method == "" {
		return nil, nil
	}
	supply, err := j.machine.Supply(ctx)
	if err != nil {
		return nil, err
	}
	stop, err := j.stopRamdisk(ctx)
	if supply.NeverOff != nil {
		// A reset ends a system that lives in memory. One on disk would only start again.
		stop = when(func() bool { return j.inRamdisk() || method == driver.Ramdisk }, stop...)
	}
	withdraw := when(func() bool { return inband.IsServed(j.Node.InstanceInfo.Text("image_source")) }, repeat("withdraw the image", j.withdrawImage))
	return slices.Concat(withdraw, []engine.Phase{j.dismissAgent()}, stop, j.restoreSecureBoot()), err
}
