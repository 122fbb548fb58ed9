package flow

import (
	"context"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// stepPhases returns the phases of a clean, deploy or service step.
func (j *job) stepPhases(ctx context.Context, step model.Step) ([]engine.Phase, error) {
	// The plan may be older than the setting. A step that has begun is let finish.
	if err := j.checkAllowed(j.Op.Work, step); err != nil && j.Op.Phase == "" {
		return nil, err
	}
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
	phases, err := j.outOfBandPhases(ctx, j.machine, definition, step)
	if err == nil && definition.NeedsRamdisk && j.mayBootAgent(step) {
		return j.withAgent(ctx, phases...)
	}
	return phases, err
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
		if approval := j.Op.Request.Approval; approval != nil && !slices.Contains(approval.Children, child.Node.Holding()) {
			return model.Conflict.Errorf("a child node was added or has changed hands since the request was accepted; ask again")
		}
		return nil
	})
	free.Preparatory = true
	if target := powerTarget(step.Name); target != "" {
		p, err := j.powerControl(ctx, child, nil)
		if err != nil {
			return nil, err
		}
		return append([]engine.Phase{free}, p.toward(target)...), nil
	}
	definition, ok := outOfBand(child, j.Op.Work, step)
	if !ok {
		return nil, model.Invalid.Errorf("child node %s no longer has the step %s", child.Node.Label(), step.ID())
	}
	phases, err := j.outOfBandPhases(ctx, child, definition, step)
	return append([]engine.Phase{free}, phases...), err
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
