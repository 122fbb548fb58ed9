package flow

import (
	"context"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/engine"
	"github.com/ingot-metal/ingot/internal/lifecycle"
	"github.com/ingot-metal/ingot/internal/machine"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// FastTrack reports whether a node's agent may stay up between operations.
func (f *Flows) FastTrack(n *model.Node) bool {
	on, err := n.DriverInfo.Bool("fast_track", f.Config.Deploy.FastTrack)
	return on && err == nil
}

func (j *job) endSession() { j.Update(func(n *model.Node) { n.Agent = model.AgentSession{} }) }

func (j *job) expectAgent() { j.Update(func(n *model.Node) { n.Agent.Expected = true }) }

func (j *job) inRamdisk() bool { return j.Node.Boot.InRamdisk }

// keepLiveAgent ends the agent's session, unless fast track lets this
// operation go on with an agent that is known to be running.
func (j *job) keepLiveAgent(ctx context.Context) {
	session := j.Node.Agent
	if session == (model.AgentSession{}) {
		return
	}
	if j.FastTrack(j.Node) && session.Ready() && time.Since(session.LastHeartbeat) < j.Config.Deploy.FastTrackTimeout {
		if agent, err := j.agent(ctx); err == nil {
			if _, err = agent.Commands(ctx); err == nil {
				j.Update(func(n *model.Node) { n.Boot.InRamdisk = true })
				return
			}
		}
	}
	j.endSession()
}

// bootAgent returns the phases that bring up the agent, unless it is there.
// arrived tells when the wait for it is over.
func (j *job) bootAgent(ctx context.Context, waitingFor string, arrived func() bool) ([]engine.Phase, error) {
	p, err := j.powerer(ctx, j.machine, j.aimAtPayload)
	if err != nil {
		return nil, err
	}
	// A second reset of a machine on its way into the ramdisk loses nothing.
	phases := append([]engine.Phase{repeat("offer the ramdisk", j.offerRamdisk)}, p.reboot(false, model.Repeat)...)
	last := &phases[len(phases)-1]
	*last = then(*last, j.expectAgent)
	phases = append(phases, engine.Phase{Name: "await the agent", Crash: model.Repeat, Run: func(context.Context) (model.Outcome, error) {
		if arrived() {
			return model.Outcome{}, nil
		}
		return model.Outcome{Pause: model.PauseCallback, WaitingFor: waitingFor, Deadline: j.deadline()}, nil
	}})
	for i := range phases {
		phases[i].Preparatory, phases[i].Interruptible = true, true
	}
	return when(func() bool { return !arrived() }, phases...), nil
}

// withAgent puts the phases that bring up the agent before others.
func (j *job) withAgent(ctx context.Context, phases ...engine.Phase) ([]engine.Phase, error) {
	boot, err := j.bootAgent(ctx, "the ramdisk to boot and its agent to call", func() bool { return j.Node.Agent.Ready() })
	return append(boot, phases...), err
}

// offerRamdisk checks all that a boot needs before the machine is touched.
func (j *job) offerRamdisk(ctx context.Context) error {
	payload, err := j.agentPayload(j.machine, j.Op.Work)
	if err != nil {
		return err
	}
	if err := j.needBootPort(ctx); err != nil {
		return err
	}
	j.Update(func(n *model.Node) {
		n.Boot, n.Agent = model.BootState{Payload: payload, InRamdisk: true}, model.AgentSession{}
	})
	return nil
}

// needBootPort makes sure that DHCP will answer the machine. A node with no
// ports at all gets those that its BMC knows of.
func (j *job) needBootPort(ctx context.Context) error {
	if networked, err := fromNetwork(j.machine); err != nil || !networked {
		return err
	}
	ports, err := store.Ports.Where(j.Store.Read(ctx), store.Equal("node_uuid", j.Node.UUID))
	if err != nil || slices.ContainsFunc(ports, func(p *model.Port) bool { return p.PXEEnabled }) {
		return err
	}
	var macs []string
	if lister, ok := machine.Has[driver.MACLister](j.machine, model.ManagementInterface); ok && len(ports) == 0 {
		if macs, err = lister.MACs(ctx, j.machine.Target); err != nil {
			return err
		}
	}
	if len(macs) == 0 {
		return model.Invalid.Errorf("the node has no port with pxe_enabled to boot from; create one with the MAC address of its NIC")
	}
	for _, mac := range macs {
		j.addPort(model.Port{Address: mac, PXEEnabled: true, ForDynamicPortGroup: true})
	}
	return nil
}

// addPort gives the node a port in the next commit, unless it has it.
func (j *job) addPort(port model.Port) {
	j.Write(func(tx *store.Tx, n *model.Node) error {
		existing, err := store.Ports.Where(tx.Reader, store.Equal("address", port.Address))
		switch {
		case err != nil:
			return err
		case len(existing) == 0:
			p := port
			p.NodeUUID = n.UUID
			return store.Ports.Insert(tx, &p)
		case existing[0].NodeUUID != n.UUID:
			return model.Conflict.Errorf("its MAC address %s belongs to node %s", port.Address, existing[0].NodeUUID)
		}
		return nil
	})
}

// aimAtPayload makes the next boot load the node's payload, if it has one.
func (j *job) aimAtPayload(ctx context.Context) error {
	boot := j.Node.Boot
	if boot.Payload == (model.Payload{}) {
		return nil
	}
	b, err := booter(j.machine)
	if err != nil {
		return err
	}
	device, err := b.Attach(ctx, j.machine.Target, boot.Payload)
	if err != nil {
		return err
	}
	return j.machine.SetBootDevice(ctx, device, !boot.InRamdisk)
}

// withdrawPayload takes any payload out of the boot path, and returns the
// device that holds the instance.
func (j *job) withdrawPayload(ctx context.Context) (model.BootDevice, error) {
	j.Update(func(n *model.Node) { n.Boot.Payload = model.Payload{} })
	b, err := booter(j.machine)
	if err != nil {
		return "", err
	}
	return b.Detach(ctx, j.machine.Target)
}

// dismissAgent stops offering the ramdisk and trusting the agent that runs it.
func (j *job) dismissAgent() engine.Phase {
	return repeat("withdraw the ramdisk", func(ctx context.Context) error {
		j.endSession()
		_, err := j.withdrawPayload(ctx)
		return err
	})
}

func (j *job) leftRamdisk() { j.Update(func(n *model.Node) { n.Boot.InRamdisk = false }) }

// leaveRamdisk ends a cleaning or an inspection that went well.
func (j *job) leaveRamdisk(ctx context.Context) ([]engine.Phase, error) {
	if !j.inRamdisk() {
		return nil, nil
	}
	logs := j.collectLogs(false)
	if j.FastTrack(j.Node) && j.Node.Agent.TokenHash != "" {
		// If the machine is restarted, it should come back as a plain agent.
		return []engine.Phase{logs, repeat("keep the agent", func(context.Context) error {
			payload, err := j.agentPayload(j.machine, lifecycle.CleanWork)
			if err == nil {
				j.Update(func(n *model.Node) { n.Boot.Payload = payload })
			}
			return err
		})}, nil
	}
	stop, err := j.stopRamdisk(ctx)
	return append([]engine.Phase{logs, j.dismissAgent()}, stop...), err
}

// stopRamdisk powers off a machine that has no instance to go back to, or
// resets it if it must stay on.
func (j *job) stopRamdisk(ctx context.Context) ([]engine.Phase, error) {
	p, err := j.powerer(ctx, j.machine, nil)
	if err != nil {
		return nil, err
	}
	phases := []engine.Phase{p.stop(driver.Off)}
	if p.supply.NeverOff != nil {
		phases = p.reboot(false, model.Repeat)
	}
	last := &phases[len(phases)-1]
	*last = then(*last, j.leftRamdisk)
	return phases, nil
}

// abandonRamdisk tidies up after a failure. Cleaning and servicing may have
// failed in the middle of a firmware change, so they leave power alone.
func (j *job) abandonRamdisk(ctx context.Context) ([]engine.Phase, error) {
	if !j.inRamdisk() {
		return nil, nil
	}
	phases := []engine.Phase{j.collectLogs(true), j.dismissAgent()}
	work := j.Op.Work
	if j.Op.Breakdown.Halted || (work != lifecycle.DeployWork && work != lifecycle.InspectWork && work != lifecycle.RescueWork) {
		return phases, nil
	}
	p, err := j.powerer(ctx, j.machine, nil)
	if err != nil || p.supply.NeverOff != nil {
		return phases, err
	}
	return append(phases, then(p.stop(driver.Off), j.leftRamdisk)), nil
}
