package flow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// A tenant's system whose disks are to be kept is asked to stop before its power is cut.

// keepsDisks reports whether the operation interrupts an instance that is to go on afterwards.
func (j *job) keepsDisks() bool {
	request := j.Op.Request
	if j.Op.Work == lifecycle.PowerWork {
		// A plain power request says for itself whether it is soft. A longer plan changes boot settings.
		return len(j.Op.Plan) > 1 && j.Node.State.HasWorkload()
	}
	return j.Op.Work == lifecycle.ServiceWork || j.Op.Work == lifecycle.RescueWork || request.Verb == lifecycle.Rebuild
}

// instanceMayRun reports whether the machine may be running a system that should be shut down in order.
func (p *powerControl) instanceMayRun() bool {
	j, boot := p.job, p.machine.Node.Boot
	switch {
	case p.machine != j.machine:
		return p.machine.Node.State.HasWorkload()
	case boot.InRamdisk:
		return boot.InstanceUp && j.keepsDisks()
	default:
		// On the way back from the ramdisk, the instance is on offer but not yet running.
		return j.keepsDisks() && j.Op.Step().ID() != stepResume
	}
}

// shutDown asks the system to power off. It returns a pause while there is
// time left for that. Otherwise it notes in progress that the asking is over.
func (p *powerControl) shutDown(ctx context.Context, progress *powerProgress) (model.Outcome, error) {
	j := p.job
	if progress.AskedAt.IsZero() {
		progress.AskedAt = model.Now()
	}
	off, err := p.machine.Switch(ctx, driver.SoftOff, &progress.Switching, nil)
	limit := j.Config.Conductor.SoftOffTimeout
	left := time.Until(progress.AskedAt.Add(limit))
	switch {
	case errors.Is(err, model.Unsupported):
		j.Record(model.Event{Text: "The system cannot be asked to shut down, so its power is cut: " + err.Error()})
	case err != nil:
		return model.Outcome{}, err
	case off:
	case left > 0:
		return model.Outcome{
			Pause: model.PauseDevice, WaitingFor: fmt.Sprintf("node %s to shut down and power off", progress.Pending),
			Poll: min(left, j.Config.Ingot.PowerPoll), Deadline: model.Now().Add(left + time.Minute), Checkpoint: model.NewObject(progress),
		}, nil
	default:
		j.Record(model.Event{Text: fmt.Sprintf("The system did not shut down within %s, so its power is cut", limit)})
	}
	*progress = powerProgress{AskingOver: true}
	return model.Outcome{}, nil
}

// askToRestart returns the phases that ask the system of a machine which is
// never powered off to restart into the ramdisk. Power reads "on" throughout, so
// only the agent's call shows that it did. Without one, the caller resets it.
func (p *powerControl) askToRestart() []engine.Phase {
	j := p.job
	ask := repeat("ask the system to restart", func(ctx context.Context) error {
		if err := j.forgetScriptFetch(ctx); err != nil {
			return err
		}
		asked, err := p.machine.Reset(ctx, true, p.prepare(ctx, driver.SoftReset))
		if errors.Is(err, model.Unsupported) {
			j.Record(model.Event{Text: "The system cannot be asked to restart, so it is reset: " + err.Error()})
			return nil
		}
		if err == nil && asked {
			j.expectAgent()
		}
		return err
	})
	ask.When = func() bool { return p.supply.Resets() && p.instanceMayRun() }

	await := engine.Phase{Name: "await the restart", Crash: model.Repeat, Run: func(context.Context) (model.Outcome, error) {
		if j.Node.Agent.Ready() {
			return model.Outcome{}, nil
		}
		limit := j.Config.Conductor.SoftOffTimeout
		if left := time.Until(j.Op.PhaseStartedAt.Add(limit)); left > 0 {
			const waitingFor = "the system to restart, and the agent to call"
			return model.Outcome{Pause: model.PauseCallback, WaitingFor: waitingFor, Poll: left, Deadline: model.Now().Add(left + time.Minute)}, nil
		}
		j.Record(model.Event{Text: fmt.Sprintf("No agent called within %s of asking the system to restart, so it is reset", limit)})
		return model.Outcome{}, nil
	}}
	await.When = func() bool { return j.Node.Agent.Expected }
	return []engine.Phase{ask, await}
}
