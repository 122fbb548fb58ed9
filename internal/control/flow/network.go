package flow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/control/neutron"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/openstack"
	"github.com/ingot-metal/ingot/internal/store"
)

// agentNetworks says where the agent does each kind of work.
var agentNetworks = map[lifecycle.Work]model.Network{
	lifecycle.CleanWork: model.CleaningNetwork, lifecycle.DeployWork: model.ProvisioningNetwork, lifecycle.RescueWork: model.RescuingNetwork,
	lifecycle.ServiceWork: model.ServicingNetwork, lifecycle.InspectWork: model.InspectionNetwork,
}

// ErrNoNeutron is the error for a node that uses Neutron on a server that does not.
var ErrNoNeutron = model.Invalid.Errorf("the node's network interface needs Neutron, and [neutron] has no login")

func (f *Flows) wiring(ctx context.Context, n *model.Node) (*neutron.Wiring, error) {
	if f.Fabric == nil {
		return nil, ErrNoNeutron
	}
	return neutron.Read(f.Store.Read(ctx), n)
}

// checkSwitching refuses a machine whose network would change under a running system.
func (f *Flows) checkSwitching(ctx context.Context, m *machine.Machine) error {
	if on, _ := m.Node.DriverInfo.Bool("fast_track", false); on {
		return model.Unsupported.Errorf("driver_info.fast_track needs the network interface noop, since the agent loses its network between operations")
	}
	if !neutron.Switched(m.Node) || f.Config.Neutron.AllowNeverOff {
		return nil
	}
	supply, err := m.Supply(ctx)
	why := "has disable_power_off"
	switch {
	case err != nil || !supply.Resets():
		return err
	case !m.Node.DisablePowerOff:
		why = "feeds other nodes, and so is not powered off"
	}
	return model.Invalid.Errorf("the network interface neutron switches networks while a machine is off, but this one %s; see [neutron]allow_disabling_power_off", why)
}

// ValidateNetwork checks what every node needs of its network interface.
func (f *Flows) ValidateNetwork(ctx context.Context, m *machine.Machine) error {
	networks := []model.Network{model.CleaningNetwork}
	if neutron.Switched(m.Node) {
		networks = append(networks, model.ProvisioningNetwork)
	}
	if err := m.Validate(model.NetworkInterface); err != nil {
		return err
	}
	return f.checkNetworks(ctx, m, networks...)
}

func (f *Flows) checkNetworks(ctx context.Context, m *machine.Machine, networks ...model.Network) error {
	if !m.Node.UsesNeutron() {
		return nil
	}
	w, err := f.wiring(ctx, m.Node)
	if err == nil {
		err = f.checkSwitching(ctx, m)
	}
	for _, network := range networks {
		if err == nil {
			err = f.Fabric.Check(ctx, w, network)
		}
	}
	return err
}

// prepareNetworks refuses work for which a network is sure to be lacking.
func (f *Flows) prepareNetworks(ctx context.Context, m *machine.Machine, work lifecycle.Work, request model.Request) error {
	if !m.Node.UsesNeutron() {
		return nil
	}
	boots := (&planner{machine: m, work: work, request: request}).hasAgent()
	switch work {
	case lifecycle.InspectWork:
		boots = m.Method(model.InspectInterface) == driver.ViaAgent
	case lifecycle.RescueWork:
		boots = m.Method(model.RescueInterface) == driver.ViaAgent
	case lifecycle.DeployWork:
		if m.Method(model.DeployInterface) == "" {
			return f.checkSwitching(ctx, m)
		}
		if w, err := f.wiring(ctx, m.Node); err != nil || len(w.Attached()) == 0 {
			return errors.Join(err, f.checkSwitching(ctx, m), neutron.ErrNoVIF)
		}
		if !boots {
			return f.checkNetworks(ctx, m, model.TenantNetwork)
		}
		return f.checkNetworks(ctx, m, model.ProvisioningNetwork, model.TenantNetwork)
	default:
		// The steps may need no agent, and a tear-down must always be possible.
		return nil
	}
	if !boots {
		return nil
	}
	return f.checkNetworks(ctx, m, agentNetworks[work])
}

// cloudPhase makes a phase that is tried again while the cloud is down.
func (j *job) cloudPhase(name string, run func(context.Context) (model.Outcome, error)) engine.Phase {
	return engine.Phase{Name: name, Crash: model.Repeat, Run: func(ctx context.Context) (model.Outcome, error) {
		outcome, err := run(ctx)
		if model.KindOf(err) != model.Unavailable || ctx.Err() != nil {
			return outcome, err
		}
		return j.awaitCloud(fmt.Sprintf("the cloud (%v)", err)), nil
	}}
}

func (j *job) awaitCloud(what string) model.Outcome {
	began, c := j.Op.PhaseStartedAt, j.Config.Ingot
	return model.Outcome{Pause: model.PauseDevice, WaitingFor: what, Poll: max(c.PowerPoll, time.Since(began)/10), Deadline: began.Add(c.CloudWait)}
}

// cloudAction is cloudPhase for an action that waits for nothing else.
func (j *job) cloudAction(name string, action func(context.Context) error) engine.Phase {
	return j.cloudPhase(name, func(ctx context.Context) (model.Outcome, error) { return model.Outcome{}, action(ctx) })
}

// moveTo returns the phases that put the machine on a network, unless it is there.
// If Neutron switches its ports, it is powered off first.
func (j *job) moveTo(ctx context.Context, network model.Network) ([]engine.Phase, error) {
	if !j.Node.UsesNeutron() {
		return nil, nil
	}
	p, err := j.powerControl(ctx, j.machine, nil)
	if err != nil {
		return nil, err
	}
	of := fmt.Sprintf("the %s network", network)
	phases := []engine.Phase{j.cloudAction("check "+of, func(ctx context.Context) error { return j.checkNetworks(ctx, j.machine, network) })}
	mustBeOff := neutron.Switched(j.Node) && !p.supply.Resets()
	if mustBeOff {
		phases = append(phases, p.switchTo("power off for "+of, driver.Off))
	}
	return when(j.awayFrom(network), append(phases, j.connect(network, mustBeOff)...)...), nil
}

func (j *job) awayFrom(network model.Network) func() bool {
	return func() bool { return j.Node.UsesNeutron() && (j.Node.Network.On != network || !j.Node.Network.Settled) }
}

func (j *job) connect(network model.Network, mustBeOff bool) []engine.Phase {
	of := fmt.Sprintf("the %s network", network)
	join := j.cloudAction("join "+of, func(ctx context.Context) error { return j.join(ctx, network, mustBeOff) })
	await := j.cloudPhase("await "+of, func(ctx context.Context) (model.Outcome, error) {
		if j.Fabric == nil {
			return model.Outcome{}, ErrNoNeutron
		}
		if port, err := j.Fabric.Pending(ctx, j.Node); err != nil {
			return model.Outcome{}, err
		} else if port != "" {
			return j.awaitCloud("Neutron to activate " + port), nil
		}
		if ready := j.Op.PhaseStartedAt.Add(j.Config.Neutron.SetupDelay); time.Now().Before(ready) {
			return model.Outcome{Pause: model.PauseDevice, WaitingFor: "[neutron]port_setup_delay to pass", Poll: time.Until(ready), Deadline: ready.Add(time.Minute)}, nil
		}
		j.Update(func(n *model.Node) { n.Network.Settled = true })
		j.Record(model.Event{Type: "network", Text: "Joined " + of})
		return model.Outcome{}, nil
	})
	return []engine.Phase{join, await}
}

func (j *job) join(ctx context.Context, network model.Network, mustBeOff bool) error {
	w, err := j.wiring(ctx, j.Node)
	if err != nil {
		return err
	}
	if j.Op.Work == lifecycle.DeployWork && len(w.Attached()) == 0 {
		return neutron.ErrNoVIF
	}
	boot, err := j.bootOptions(ctx, network)
	if err != nil {
		return err
	}
	// Minutes may have passed since the power-off, with Neutron or the server down.
	if mustBeOff {
		if state, err := j.machine.PowerState(ctx); err != nil {
			return err
		} else if state == model.PowerOn {
			return model.DeviceFailed.Errorf("the machine has been powered on, so it cannot be moved to the %s network", network)
		}
	}
	if err := j.commitNetworkIntent(ctx, network); err != nil {
		return err
	}
	made, err := j.Fabric.Join(ctx, w, network, boot)
	if errors.Is(err, model.Conflict) {
		// A request from before a crash may have made its port only now, or the subnet is full for the moment.
		return model.Unavailable.Errorf("%w", err)
	} else if err == nil {
		j.Write(func(tx *store.Tx, n *model.Node) error { return neutron.Record(tx, n, network, made) })
	}
	return err
}

// commitNetworkIntent makes it durable that the node has ports which need tidying up.
func (j *job) commitNetworkIntent(ctx context.Context, network model.Network) error {
	state := model.NetworkState{On: network}
	if j.Node.Network == state {
		return nil
	}
	j.Update(func(n *model.Node) { n.Network = state })
	return j.Commit(ctx)
}

func (j *job) bootOptions(ctx context.Context, network model.Network) ([]openstack.DHCPOption, error) {
	boot := j.Node.Boot
	if j.Config.DHCP.Provider != "neutron" || boot.Payload.Loader == "" || (network == model.TenantNetwork && boot.InRamdisk) {
		return nil, nil
	}
	method, err := bootMethodOf(j.machine)
	if err != nil {
		return nil, err
	}
	b, err := booter(j.machine)
	if err != nil {
		return nil, err
	}
	device, err := b.Attach(ctx, j.machine.Target, boot.Payload)
	if err != nil {
		return nil, err
	}
	return neutron.Boot{
		Server: j.BootServer, Loader: boot.Payload.Loader, Firmware: method.Firmware,
		Shim: j.UsesShim(boot.Payload), OverHTTP: device == model.BootHTTP,
	}.Options()
}

// leaveNetwork takes away the ports that must not outlast the operation. That
// needs no power-off, since it shows the machine nothing new.
func (j *job) leaveNetwork() engine.Phase {
	phase := j.cloudAction("leave the network", j.leave)
	phase.When = func() bool { return j.Node.Network.Temporary() }
	return phase
}

func (j *job) leave(ctx context.Context) error {
	w, err := j.wiring(ctx, j.Node)
	if err != nil {
		return err
	}
	if err := j.commitNetworkIntent(ctx, j.Node.Network.On); err != nil {
		return err
	}
	if err := j.Fabric.Leave(ctx, w); err != nil {
		return err
	}
	// The phases that follow must see it, so it cannot wait for their commit.
	j.Write(neutron.Left)
	return j.Commit(ctx)
}

// releaseVIFs ends an instance's hold on the tenant's ports.
func (j *job) releaseVIFs() engine.Phase {
	phase := j.cloudAction("release the tenant's ports", func(ctx context.Context) error {
		if err := j.leave(ctx); err != nil {
			return err
		}
		j.Write(func(tx *store.Tx, n *model.Node) error {
			w, err := neutron.Read(tx.Reader, n)
			if err != nil {
				return err
			}
			for _, l := range w.Attached() {
				if err := neutron.SetVIF(tx, l, ""); err != nil {
					return err
				}
			}
			return nil
		})
		return nil
	})
	phase.When = j.Node.UsesNeutron
	return phase
}

// checkInstanceMayStart keeps what is on the disk off the agent's networks.
func (j *job) checkInstanceMayStart() error {
	if on := j.Node.Network.On; neutron.Switched(j.Node) && on != "" && on != model.TenantNetwork {
		return model.Conflict.Errorf("the machine is still on the %s network, where it must not start from its disk", on)
	}
	return nil
}
