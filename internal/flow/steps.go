package flow

import (
	"context"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/engine"
	"github.com/ingot-metal/ingot/internal/lifecycle"
	"github.com/ingot-metal/ingot/internal/machine"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// stepPhases returns the phases of a clean, deploy or service step.
func (j *job) stepPhases(ctx context.Context, step model.Step) ([]engine.Phase, error) {
	switch {
	case step.OnChildren:
		return j.childPhases(ctx, step)
	case step.Name == stepHold:
		hold := engine.Phase{Name: "hold", Crash: model.Repeat, Interruptible: true, Run: j.hold}
		// Operators hold a cleaning to look around in the ramdisk.
		if j.Op.Work == lifecycle.CleanWork && j.planner(nil).hasAgent() {
			return j.withAgent(ctx, hold)
		}
		return []engine.Phase{hold}, nil
	case step.Name == stepWait:
		return []engine.Phase{{Name: "wait", Crash: model.Repeat, Interruptible: true, Run: j.wait}}, nil
	case powerTarget(step.Name) != "":
		return j.changePower(ctx, powerTarget(step.Name))
	case j.isCore(step):
		return j.corePhases(ctx, step)
	case step.InBand:
		return j.runInBand(ctx, step, nil)
	}
	definition, ok := outOfBand(j.machine, j.Op.Work, step)
	if !ok {
		return nil, model.Invalid.Errorf("the node no longer has the step %s", step.ID())
	}
	phase := j.runOutOfBand(j.machine, definition, step)
	if definition.Reboots {
		phase = then(phase, j.endSession)
	}
	if definition.NeedsRamdisk && j.machine.Method(model.DeployInterface) != "" {
		return j.withAgent(ctx, phase)
	}
	return []engine.Phase{phase}, nil
}

func (j *job) runOutOfBand(m *machine.Machine, definition driver.Step, step model.Step) engine.Phase {
	cacheBIOS := func(edit func([]model.BIOSSetting) []model.BIOSSetting) {
		j.Write(func(tx *store.Tx, _ *model.Node) error {
			settings, _, err := store.BIOSSettings.Get(tx.Reader, m.Node.UUID)
			if err != nil {
				return err
			}
			return store.BIOSSettings.Put(tx, m.Node.UUID, edit(settings))
		})
	}
	return engine.Phase{
		Name: "run", Crash: definition.Crash, Interruptible: definition.Abortable,
		Run: func(ctx context.Context) (model.Outcome, error) {
			return definition.Run(ctx, &driver.Call{
				Target: m.Target, Args: step.Args, Checkpoint: j.Op.Checkpoint, Crashed: j.Op.Crashed,
				Deadline: j.deadline(), CacheBIOS: cacheBIOS,
			})
		},
	}
}

// childPhases runs a step on one child, through its BMC alone.
func (j *job) childPhases(ctx context.Context, step model.Step) ([]engine.Phase, error) {
	child, err := j.Machines.Load(ctx, step.OnlyChildren[0])
	if err != nil {
		return nil, err
	}
	j.Conceal(child.Target.Info.Secrets()...)
	free := repeat("check the child", func(context.Context) error {
		if n := child.Node; n.Parent != j.Node.UUID || n.State.Passing() || n.TargetPowerState != "" {
			return model.Conflict.Errorf("child node %s is busy with an operation of its own, or has another parent now", n.Label())
		}
		return nil
	})
	free.Preparatory = true
	if target := powerTarget(step.Name); target != "" {
		p, err := j.powerer(ctx, child, nil)
		if err != nil {
			return nil, err
		}
		return append([]engine.Phase{free}, p.toward(target)...), nil
	}
	definition, ok := outOfBand(child, j.Op.Work, step)
	if !ok {
		return nil, model.Invalid.Errorf("child node %s no longer has the step %s", child.Node.Label(), step.ID())
	}
	return []engine.Phase{free, j.runOutOfBand(child, definition, step)}, nil
}

// Unhold lets a held operation go on.
func Unhold(op *model.Operation) {
	if op.Pause == model.PauseHold {
		op.Pause = model.PauseCallback
	}
}

func (j *job) hold(context.Context) (model.Outcome, error) {
	if j.Op.Pause == model.PauseCallback {
		return model.Outcome{}, nil
	}
	return model.Outcome{Pause: model.PauseHold, WaitingFor: "the verb unhold"}, nil
}

// wait pauses for some seconds or, by default, until the next heartbeat.
func (j *job) wait(context.Context) (model.Outcome, error) {
	args, began := j.Op.Step().Args, j.Op.PhaseStartedAt
	if agent := j.Node.Agent; !args.Has("seconds") && agent.Ready() {
		if agent.LastHeartbeat.After(began) {
			return model.Outcome{}, nil
		}
		return model.Outcome{Pause: model.PauseCallback, WaitingFor: "the agent's next heartbeat", Deadline: j.deadline()}, nil
	}
	pause := j.Config.Ingot.AgentPoll
	if args.Has("seconds") {
		seconds, err := args.Int("seconds", 0)
		if err != nil {
			return model.Outcome{}, err
		}
		pause = time.Duration(min(float64(seconds), j.Config.Conductor.MaxWaitStep.Seconds()) * float64(time.Second))
	}
	left := time.Until(began.Add(pause))
	if left <= 0 {
		return model.Outcome{}, nil
	}
	return model.Outcome{Pause: model.PauseCallback, WaitingFor: "a pause of " + pause.String() + " to end", Poll: left, Deadline: j.deadline().Add(pause)}, nil
}
