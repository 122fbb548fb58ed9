package flow

import (
	"context"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func secureBootSwitch(m *machine.Machine) (driver.BootConfigurer, error) {
	return machine.Needs[driver.BootConfigurer](m, model.ManagementInterface, "turn on Secure Boot, which instance_info.capabilities asks for")
}

// checkSecureBoot refuses a deploy that asks for Secure Boot and cannot get it.
func checkSecureBoot(m *machine.Machine) error {
	if !m.Node.WantsSecureBoot() {
		return nil
	}
	if m.Target.BootMode != model.UEFI {
		return model.Invalid.Errorf("instance_info.capabilities asks for Secure Boot, which needs the boot mode uefi")
	}
	_, err := secureBootSwitch(m)
	return err
}

// withSecureBoot surrounds the phases that start a new instance. A BMC may show
// a change only once the machine has started.
func (j *job) withSecureBoot(start []engine.Phase) []engine.Phase {
	wanted := func() bool { return j.Op.Work == lifecycle.DeployWork && j.Node.WantsSecureBoot() }
	phases := when(wanted, repeat("turn Secure Boot on", j.turnSecureBootOn))
	phases = append(phases, start...)
	return append(phases, when(wanted, engine.Phase{Name: "await Secure Boot", Crash: model.Repeat, Run: j.awaitSecureBoot})...)
}

func (j *job) turnSecureBootOn(ctx context.Context) error {
	configurer, err := secureBootSwitch(j.machine)
	if err != nil {
		return err
	}
	on := driver.BootSettings{Secure: new(true)}
	before, err := configurer.BootSettings(ctx, j.machine.Target)
	if err != nil || before.Meet(on) {
		return err
	}
	// This is committed first: after a crash, the BMC no longer tells how it was.
	j.Update(func(n *model.Node) { n.Deployment.SecureBoot = true })
	if err := j.Commit(ctx); err != nil {
		return err
	}
	_, err = configurer.ChangeBootSettings(ctx, j.machine.Target, on)
	return err
}

func (j *job) awaitSecureBoot(ctx context.Context) (model.Outcome, error) {
	configurer, err := secureBootSwitch(j.machine)
	if err != nil {
		return model.Outcome{}, err
	}
	waitingFor := "the BMC to show Secure Boot on"
	switch now, err := configurer.BootSettings(ctx, j.machine.Target); {
	case err != nil:
		// A BMC may fail every request while the machine starts.
		waitingFor += " (" + err.Error() + ")"
	case now.Secure == nil || *now.Secure: // Only fake hardware takes the change and tells nothing.
		j.Update(func(n *model.Node) { n.SecureBoot = new(true) })
		return model.Outcome{}, nil
	}
	return model.Outcome{Pause: model.PauseDevice, WaitingFor: waitingFor, Poll: j.Config.Ingot.PowerPoll, Deadline: j.deadline()}, nil
}

// restoreSecureBoot turns it off if the deploy turned it on. A change that the
// BMC stages takes effect when the machine next starts.
func (j *job) restoreSecureBoot() []engine.Phase {
	return when(func() bool { return j.Node.Deployment.SecureBoot }, repeat("turn Secure Boot off", func(ctx context.Context) error {
		configurer, err := machine.Needs[driver.BootConfigurer](j.machine, model.ManagementInterface, "turn Secure Boot off again")
		if err != nil {
			return err
		}
		off := driver.BootSettings{Secure: new(false)}
		if _, err := configurer.ChangeBootSettings(ctx, j.machine.Target, off); err != nil {
			return err
		}
		j.Update(off.ShowOn)
		return nil
	}))
}
