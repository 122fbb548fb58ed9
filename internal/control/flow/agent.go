package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/agentclient"
	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// AgentView returns what an agent may know of its node. Lookup needs no login,
// so even the queries of URLs, which may be signatures, are left out.
func (f *Flows) AgentView(n *model.Node) proto.Node {
	instance := n.InstanceInfo
	for _, key := range []string{"image_source", "image_checksum", "kernel", "ramdisk", "boot_iso"} {
		if text := instance.Text(key); text != model.Redact(text) {
			instance = instance.With(key, model.Redact(text))
		}
	}
	d := f.Config.Deploy
	internal := n.InternalInfo().Merge(model.NewObject(proto.EraseSettings{
		RandomPasses: d.RandomPasses, Zeroize: d.Zeroize, ContinueIfSecureFails: d.ContinueIfEraseFails,
		NVMeSecureErase: d.NVMeSecureErase, ATASecureErase: d.ATASecureErase,
		SkipReadOnly: d.EraseSkipReadOnly, Concurrency: d.EraseConcurrency,
	}))
	return proto.Node{
		UUID: n.UUID, Properties: json.RawMessage(n.Properties.Masked().JSON()),
		InstanceInfo: json.RawMessage(instance.JSON()), DriverInternalInfo: json.RawMessage(internal.JSON()),
	}
}

func (f *Flows) agentOf(ctx context.Context, n *model.Node) (*agentclient.Client, error) {
	token, err := f.Store.Read(ctx).AgentToken(n.UUID)
	if err != nil {
		return nil, err
	}
	if token == "" || !n.Agent.Ready() {
		return nil, fmt.Errorf("%w: its ramdisk has stopped", agentclient.ErrUnreachable)
	}
	return agentclient.New(n.Agent, token, f.Config.Agent.CommandTimeout, f.AgentTransport)
}

func (j *job) agent(ctx context.Context) (*agentclient.Client, error) { return j.agentOf(ctx, j.Node) }

func (f *Flows) stepParams(ctx context.Context, n *model.Node) (proto.StepParams, error) {
	params := proto.StepParams{Node: f.AgentView(n), Ports: []proto.Port{}}
	forAgent := n.DriverInfo.Masked().Fields()
	maps.DeleteFunc(forAgent, func(key string, _ json.RawMessage) bool { return !strings.HasPrefix(key, "agent_") })
	params.Node.DriverInfo = json.RawMessage(model.NewObject(forAgent).JSON())
	params.Node.TargetRAIDConfig = json.RawMessage(n.TargetRAIDConfig.JSON())
	ports, err := store.Ports.Where(f.Store.Read(ctx), store.Equal("node_uuid", n.UUID))
	for _, p := range ports {
		params.Ports = append(params.Ports, proto.Port{UUID: p.UUID, Address: p.Address, PXEEnabled: p.PXEEnabled})
	}
	return params, err
}

// talk makes a phase that needs the agent to answer, and that tries again
// until the time limit if it does not.
func (j *job) talk(name string, crash model.Recovery, say func(context.Context, *agentclient.Client) (model.Outcome, error)) engine.Phase {
	return engine.Phase{Name: name, Crash: crash, Run: func(ctx context.Context) (model.Outcome, error) {
		agent, err := j.agent(ctx)
		var outcome model.Outcome
		if err == nil {
			outcome, err = say(ctx, agent)
		}
		if !errors.Is(err, agentclient.ErrUnreachable) || ctx.Err() != nil {
			return outcome, err
		}
		// The limit runs from the last time that the agent answered.
		deadline := j.deadline()
		if j.Op.Deadline.After(deadline) {
			deadline = j.Op.Deadline
		}
		return model.Outcome{
			Pause: model.PauseCallback, WaitingFor: fmt.Sprintf("the agent (%v)", err),
			Poll: min(j.Config.Ingot.AgentPoll, 2*time.Second), Deadline: deadline, Checkpoint: j.Op.Checkpoint,
		}, nil
	}}
}

// agentOffers asks an agent for its steps, and for the version of that list.
func (f *Flows) agentOffers(ctx context.Context, agent *agentclient.Client, n *model.Node, work lifecycle.Work) ([]Offer, json.RawMessage, error) {
	params, err := f.stepParams(ctx, n)
	if err != nil {
		return nil, nil, err
	}
	var result model.Object
	if err := agent.Run(ctx, proto.StepKind(work).ListCommand(), params, &result); err != nil {
		return nil, nil, err
	}
	// A reply without the list must not pass for an agent with nothing to erase.
	var byManager map[string][]proto.Step
	if err := json.Unmarshal(result.Raw(string(work)+"_steps"), &byManager); err != nil {
		return nil, nil, model.DeviceFailed.Errorf("the agent's list of %s steps is missing or malformed", work)
	}
	offers := []Offer{}
	for _, manager := range slices.Sorted(maps.Keys(byManager)) {
		for _, s := range byManager[manager] {
			if s.Name == "" || interfaceRank(model.InterfaceKind(s.Interface)) < 0 {
				return nil, nil, model.DeviceFailed.Errorf("the agent offers a step %q on the unknown interface %q", s.Name, s.Interface)
			}
			offer := Offer{Step: model.Step{
				Interface: model.InterfaceKind(s.Interface), Name: s.Name, Priority: max(0, s.Priority), Abortable: s.Abortable,
				InBand: true, RebootAfter: s.RebootRequested, Source: "agent (" + manager + ")", PrioritySource: byDefault,
			}, ArgsInfo: map[string]model.Arg{}}
			for name, arg := range s.ArgsInfo {
				offer.ArgsInfo[name] = model.Arg(arg)
			}
			offers = append(offers, offer)
		}
	}
	return offers, result.Raw("hardware_manager_version"), nil
}

// commandMark is the checkpoint of an in-band step.
type commandMark struct {
	// Session is the boot of the agent that the step was given to.
	Session string `json:"session"`
	// Earlier is the last step that this agent was given before.
	Earlier string `json:"earlier,omitempty"`
	// ID is this step's command, once it has been seen.
	ID string `json:"id,omitempty"`
	// Machine is what the report of an erase is held against.
	Machine expectedMachine `json:"machine,omitzero"`
	// Progress is only for showing; see Transferred.
	Progress *proto.Progress `json:"progress,omitempty"`
}

// runInBand returns the phases that have the agent run a step exactly once.
// What the agent has already run is committed first. Whatever it lists beyond
// that is ours, even if its reply was lost or the server died meanwhile.
func (j *job) runInBand(ctx context.Context, step model.Step, args func(context.Context) (model.Object, error)) ([]engine.Phase, error) {
	kind := proto.StepKind(j.Op.Work)
	executed := func(ctx context.Context, agent *agentclient.Client) ([]proto.Command, error) {
		commands, err := agent.Commands(ctx)
		return slices.DeleteFunc(commands, func(c proto.Command) bool { return string(kind)+"."+c.Name != kind.ExecuteCommand() }), err
	}
	mark := j.talk("note the agent's commands", model.Repeat, func(ctx context.Context, agent *agentclient.Client) (model.Outcome, error) {
		commands, err := executed(ctx, agent)
		mark := commandMark{Session: j.Node.Agent.TokenHash}
		if len(commands) > 0 {
			mark.Earlier = commands[len(commands)-1].ID
		}
		if err == nil && eraseDepth(step) > 0 {
			mark.Machine, err = j.expectedMachine(ctx)
		}
		return model.Outcome{Checkpoint: model.NewObject(mark)}, err
	})
	mark.Preparatory, mark.Interruptible = true, true

	run := j.talk("run in the agent", model.Observe, func(ctx context.Context, agent *agentclient.Client) (model.Outcome, error) {
		var mark commandMark
		if err := j.Op.Checkpoint.Decode(&mark); err != nil {
			return model.Outcome{}, err
		}
		commands, err := executed(ctx, agent)
		if err != nil {
			return model.Outcome{}, err
		}
		earlier := slices.IndexFunc(commands, func(c proto.Command) bool { return c.ID == mark.Earlier })
		commands = commands[earlier+1:]
		var command proto.Command
		switch forgot := mark.Session != j.Node.Agent.TokenHash || (mark.Earlier != "" && earlier < 0); {
		case forgot, mark.ID != "" && (len(commands) == 0 || commands[0].ID != mark.ID):
			return model.Outcome{}, model.DeviceFailed.Errorf("the agent restarted during the step, which may be half done")
		case len(commands) > 0:
			command = commands[0]
		default:
			if command, err = j.startInBand(ctx, agent, step, args); err != nil {
				return model.Outcome{}, err
			}
		}
		if command.Status != proto.Running {
			j.recordResult(step, command)
			return model.Outcome{}, errors.Join(agentclient.Failure(command), j.certify(ctx, step, command, mark.Machine), j.keepRAID(step, command))
		}
		mark.ID, mark.Progress = command.ID, command.Progress
		return model.Outcome{
			Pause: model.PauseCallback, WaitingFor: "the agent to finish " + step.ID() + describe(command.Progress), Poll: j.Config.Ingot.AgentPoll,
			Deadline: model.Now().Add(j.patience()), Checkpoint: model.NewObject(mark),
		}, nil
	})
	run.Interruptible = step.Abortable
	if step.RebootAfter {
		// Whatever comes next, the machine must not go on as it is.
		restart, err := j.withAgent(ctx)
		if err != nil {
			return nil, err
		}
		for i := range restart {
			restart[i].Name += " again"
		}
		return j.withAgent(ctx, append([]engine.Phase{mark, then(run, j.endSession)}, restart...)...)
	}
	return j.withAgent(ctx, mark, run)
}

// describe completes the sentence that names a running step.
func describe(p *proto.Progress) string {
	switch {
	case p == nil:
		return ""
	case p.Total <= 0:
		return fmt.Sprintf(" (%s, %d MiB)", model.Shorten(p.Activity, 80), p.Done>>20)
	}
	return fmt.Sprintf(" (%s, %d of %d MiB)", model.Shorten(p.Activity, 80), p.Done>>20, p.Total>>20)
}

// recordResult keeps what a step says it did, such as how each disk was erased.
func (j *job) recordResult(step model.Step, command proto.Command) {
	var reply model.Object
	if command.Status != proto.Succeeded || reply.UnmarshalJSON(command.Result) != nil {
		return
	}
	if result := reply.Masked().Text(string(j.Op.Work) + "_result"); result != "" {
		j.Record(model.Event{Text: "Step " + step.ID() + " reports " + model.Redact(result, step.Args.Secrets()...)})
	}
}

func (j *job) startInBand(ctx context.Context, agent *agentclient.Client, step model.Step, args func(context.Context) (model.Object, error)) (proto.Command, error) {
	params, err := j.stepParams(ctx, j.Node)
	if err == nil && args != nil {
		step.Args, err = args(ctx)
	}
	if err == nil {
		err = j.prepareRAID(&step, &params)
	}
	if err == nil && j.Op.Work == lifecycle.DeployWork && j.machine.Method(model.DeployInterface) == driver.CustomAgent {
		params.Node.InstanceInfo, err = j.instanceForCustomSteps(ctx)
	}
	if err != nil {
		return proto.Command{}, err
	}
	params.Step = &proto.Step{
		Interface: string(step.Interface), Name: step.Name, Priority: step.Priority, Abortable: step.Abortable,
		RebootRequested: step.RebootAfter, Args: json.RawMessage(step.Args.JSON()),
	}
	switch j.Op.Work {
	case lifecycle.CleanWork:
		params.CleanVersion = j.Op.AgentVersion
	case lifecycle.DeployWork:
		params.DeployVersion = j.Op.AgentVersion
	default:
		params.ServiceVersion = j.Op.AgentVersion
	}
	return agent.Start(ctx, proto.StepKind(j.Op.Work).ExecuteCommand(), params)
}

// farewell makes a phase of a command after which the agent answers no more.
// If the server died around it, silence may mean that it was carried out;
// ifSilent then says what follows.
func (j *job) farewell(name, command string, params any, ifSilent error) engine.Phase {
	return engine.Phase{Name: name, Crash: model.Observe, Run: func(ctx context.Context) (model.Outcome, error) {
		agent, err := j.agent(ctx)
		if err == nil {
			err = agent.Run(ctx, command, params, nil)
		}
		if j.Op.Crashed && errors.Is(err, agentclient.ErrUnreachable) {
			err = ifSilent
		}
		return model.Outcome{}, err
	}}
}
