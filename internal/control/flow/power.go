package flow

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// powerControl makes the phases that change one machine's power: the job's own or
// one of its children's.
type powerControl struct {
	job     *job
	machine *machine.Machine
	supply  machine.Supply
	// selectBoot, if set, chooses the boot device. It runs just before each command
	// that starts the machine, because a BMC may forget the choice within a minute.
	selectBoot func(context.Context) error
}

// powerProgress is the checkpoint of a power phase.
type powerProgress struct {
	machine.Switching
	// SentAt is when the latest command went out, ResetAt when a reset did.
	SentAt  time.Time `json:"sent_at,omitzero"`
	ResetAt time.Time `json:"reset_at,omitzero"`
	// AskedAt is when the system was asked to shut down, and AskingOver ends the wait for that.
	AskedAt    time.Time `json:"asked_at,omitzero"`
	AskingOver bool      `json:"asking_over,omitempty"`
}

func (j *job) powerControl(ctx context.Context, m *machine.Machine, selectBoot func(context.Context) error) (*powerControl, error) {
	supply, err := m.Supply(ctx)
	return &powerControl{j, m, supply, selectBoot}, err
}

func (p *powerControl) prepare(ctx context.Context, command driver.PowerCommand) func() error {
	if p.selectBoot == nil || machine.StateAfter(command) == model.PowerOff {
		return nil
	}
	return func() error { return p.selectBoot(ctx) }
}

func (p *powerControl) stop(command driver.PowerCommand) engine.Phase {
	return p.switchTo("power off", command)
}

func (p *powerControl) start() engine.Phase { return p.switchTo("power on", driver.On) }

// switchTo can be repeated, since it looks at the power state before it acts.
func (p *powerControl) switchTo(name string, command driver.PowerCommand) engine.Phase {
	j := p.job
	return engine.Phase{Name: name, Crash: model.Repeat, Run: func(ctx context.Context) (model.Outcome, error) {
		var progress powerProgress
		if err := j.Op.Checkpoint.Decode(&progress); err != nil {
			return model.Outcome{}, err
		}
		if command == driver.Off && !progress.AskingOver && p.instanceMayRun() {
			if outcome, err := p.shutDown(ctx, &progress); err != nil || outcome.Pause != "" {
				return outcome, err
			}
		}
		limit := j.Config.Conductor.PowerTimeout
		if command == driver.SoftOff {
			limit = j.Config.Conductor.SoftOffTimeout
		}
		limit = cmp.Or(j.Op.Request.PowerTimeout, limit)
		// Power reads "on" all through a reset, so asking at once would prove nothing.
		if pause := time.Until(progress.ResetAt.Add(j.Config.Ingot.ResetPause)); pause > 0 {
			return model.Outcome{
				Pause: model.PauseDevice, WaitingFor: "the reset to take effect", Poll: pause,
				Deadline: model.Now().Add(pause + limit), Checkpoint: j.Op.Checkpoint,
			}, nil
		}
		sent := len(progress.Sent)
		done, err := p.machine.Switch(ctx, command, &progress.Switching, p.prepare(ctx, command))
		if err != nil {
			return model.Outcome{}, err
		}
		if done {
			return model.Outcome{}, p.record(ctx, machine.StateAfter(command))
		}
		if len(progress.Sent) > sent || progress.SentAt.IsZero() {
			progress.SentAt = model.Now()
		}
		return model.Outcome{
			Pause: model.PauseDevice, WaitingFor: fmt.Sprintf("node %s to %s", progress.Pending, name),
			Poll: j.Config.Ingot.PowerPoll, Deadline: progress.SentAt.Add(limit), Checkpoint: model.NewObject(progress),
		}, nil
	}}
}

func (p *powerControl) record(ctx context.Context, state model.PowerState) error {
	if p.machine != p.job.machine {
		return p.machine.RecordPower(ctx, state)
	}
	p.job.Update(func(n *model.Node) { n.ObservePower(state) })
	return nil
}

// reboot returns the phases of a restart. A reset leaves no trace that could
// be observed after a crash, so the caller says whether a second is harmless.
func (p *powerControl) reboot(soft bool, afterCrash model.Recovery) []engine.Phase {
	if !p.supply.Resets() {
		if soft {
			return []engine.Phase{p.stop(driver.SoftOff), p.start()}
		}
		return []engine.Phase{p.stop(driver.Off), p.start()}
	}
	reset := engine.Phase{Name: "reset", Crash: afterCrash, Run: func(ctx context.Context) (model.Outcome, error) {
		if p.machine == p.job.machine {
			if err := p.job.forgetScriptFetch(ctx); err != nil {
				return model.Outcome{}, err
			}
		}
		wasOn, err := p.machine.Reset(ctx, soft, p.prepare(ctx, driver.Reset))
		if err != nil {
			return model.Outcome{}, err
		}
		if p.machine == p.job.machine {
			p.job.endSession()
		}
		if !wasOn {
			return model.Outcome{}, nil
		}
		progress := powerProgress{ResetAt: model.Now(), Switching: machine.Switching{Sent: []string{p.machine.Node.UUID}}}
		return model.Outcome{Checkpoint: model.NewObject(progress)}, nil
	}}
	if p.supply.ByAgent {
		return []engine.Phase{reset}
	}
	return []engine.Phase{reset, p.start()}
}

// toward returns the phases that carry out a power request or power step.
func (p *powerControl) toward(target model.PowerTarget) []engine.Phase {
	switch target {
	case model.TargetOn:
		return []engine.Phase{p.start()}
	case model.TargetOff:
		return []engine.Phase{p.stop(driver.Off)}
	case model.TargetSoftOff:
		return []engine.Phase{p.stop(driver.SoftOff)}
	default:
		return p.reboot(target == model.TargetSoftReboot, model.Halt)
	}
}

// CheckPower returns why a machine cannot be sent toward target, or nil.
func CheckPower(ctx context.Context, m *machine.Machine, target model.PowerTarget) error {
	commands, known := map[model.PowerTarget]struct{ usual, resetting driver.PowerCommand }{
		model.TargetOn:         {driver.On, driver.On},
		model.TargetOff:        {driver.Off, driver.Off},
		model.TargetSoftOff:    {driver.SoftOff, driver.SoftOff},
		model.TargetReboot:     {driver.Off, driver.Reset},
		model.TargetSoftReboot: {driver.SoftOff, driver.SoftReset},
	}[target]
	if !known {
		return model.Invalid.Errorf("The power target %q is unknown; use one of: %s.", model.Shorten(string(target), 80), model.Join(
			[]model.PowerTarget{model.TargetOn, model.TargetOff, model.TargetReboot, model.TargetSoftOff, model.TargetSoftReboot}))
	}
	if err := m.Validate(model.PowerInterface); err != nil {
		return err
	}
	if commands.usual != commands.resetting {
		if supply, err := m.Supply(ctx); err != nil {
			return err
		} else if supply.Resets() {
			return m.CheckCommand(ctx, commands.resetting)
		}
	}
	return m.CheckCommand(ctx, commands.usual)
}

func (j *job) powerRequest(ctx context.Context) ([]engine.Phase, error) {
	return j.changePower(ctx, j.Op.Request.Power)
}

// changePower switches the job's machine, which comes up in whatever payload
// it is being offered. An operation that waits for the agent so gets a new one.
func (j *job) changePower(ctx context.Context, target model.PowerTarget) ([]engine.Phase, error) {
	p, err := j.powerControl(ctx, j.machine, j.bootFromPayload)
	if err != nil {
		return nil, err
	}
	phases := p.toward(target)
	last := &phases[len(phases)-1]
	*last = then(*last, func() {
		if n := j.Node; n.PowerState == model.PowerOn && n.State.Passing() && n.Boot.InRamdisk && n.Boot.Payload != (model.Payload{}) {
			j.expectAgent()
		}
	})
	return phases, nil
}

// awaitUpdates waits while the BMC is at work on firmware, which a change of
// power could ruin. A BMC that is updating itself may not answer at all.
func (j *job) awaitUpdates() engine.Phase {
	return engine.Phase{Name: "await firmware updates", Crash: model.Repeat, Run: func(ctx context.Context) (model.Outcome, error) {
		watcher, ok := machine.Has[driver.UpdateWatcher](j.machine, model.ManagementInterface)
		if !ok {
			return model.Outcome{}, nil
		}
		update, err := watcher.RunningUpdate(ctx, j.machine.Target)
		if err != nil && j.Op.Pause == "" || err == nil && update == "" {
			return model.Outcome{}, err
		}
		waitingFor := "the BMC to finish " + update
		if err != nil {
			waitingFor = fmt.Sprintf("the BMC to answer after its update (%v)", err)
		}
		return model.Outcome{Pause: model.PauseCallback, WaitingFor: waitingFor, Poll: j.Config.Ingot.AgentPoll, Deadline: j.deadline()}, nil
	}}
}
