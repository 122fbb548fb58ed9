package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// step is an in-band step and the flows that offer it.
type step struct {
	proto.Step
	kinds []proto.StepKind
	// run may return, beside an error, a result that says how far it came.
	run func(context.Context, stepCall) (any, error)
}

// stepCall is what a step is run with.
type stepCall struct {
	node proto.Node
	args json.RawMessage
	// params are all of the command's, for members that the node type lacks.
	params json.RawMessage
}

// steps lists the agent's own.
func (a *Agent) steps(kind proto.StepKind) []step {
	all := slices.Concat(a.eraseSteps(), []step{a.pstoreStep(), a.injectStep()}, a.burnInSteps(), a.imageSteps())
	return slices.DeleteFunc(all, func(s step) bool { return !slices.Contains(s.kinds, kind) })
}

// members builds the results whose keys depend on the kind of step.
type members map[string]any

func (a *Agent) listSteps(kind proto.StepKind) handler {
	return handler{run: func(ctx context.Context, _ json.RawMessage) (any, error) {
		added, err := a.addedManagers(ctx)
		if err != nil {
			return nil, err
		}
		offered := map[string][]proto.Step{}
		for owner, steps := range a.stepsByManager(added, kind) {
			for _, s := range steps {
				s.Interface = cmp.Or(s.Interface, "deploy")
				offered[owner] = append(offered[owner], s.Step)
			}
		}
		return members{string(kind) + "_steps": offered, "hardware_manager_version": managerVersions(added)}, nil
	}}
}

func (a *Agent) executeStep(kind proto.StepKind) handler {
	return handler{background: true, run: func(ctx context.Context, raw json.RawMessage) (any, error) {
		var p proto.StepParams
		if err := json.Unmarshal(raw, &p); err != nil {
			return nil, fmt.Errorf("invalid parameters: %w", err)
		}
		if p.Step == nil {
			return nil, errors.New("the parameters name no step")
		}
		listed := map[proto.StepKind]json.RawMessage{
			proto.Clean: p.CleanVersion, proto.Deploy: p.DeployVersion, proto.Service: p.ServiceVersion,
		}[kind]
		added, err := a.addedManagers(ctx)
		if err != nil {
			return nil, err
		}
		var versions map[string]string
		if decode(listed, &versions) != nil || len(versions) > 0 && !maps.Equal(versions, managerVersions(added)) {
			return nil, errVersionMismatch
		}
		s, err := findStep(slices.Concat(slices.Collect(maps.Values(a.stepsByManager(added, kind)))...), kind, *p.Step)
		if err != nil {
			return nil, err
		}
		a.log.Info("step started", "step", s.Name)
		result, err := s.run(ctx, stepCall{p.Node, p.Step.Args, raw})
		if err != nil && result != nil {
			return members{string(kind) + "_result": result}, err
		}
		if err != nil {
			return nil, err
		}
		a.log.Info("step finished", "step", s.Name)
		if kind == proto.Deploy {
			p.Step.Args = nil // they hold signed URLs and the config drive
		}
		return members{string(kind) + "_result": result, string(kind) + "_step": p.Step}, nil
	}}
}

func findStep(steps []step, kind proto.StepKind, want proto.Step) (step, error) {
	var names []string
	for _, s := range steps {
		if names = append(names, s.Name); s.Name != want.Name {
			continue
		}
		var args map[string]json.RawMessage
		if decode(want.Args, &args) != nil {
			return step{}, fmt.Errorf("the arguments of %s must be an object", s.Name)
		}
		for name := range args {
			if _, known := s.ArgsInfo[name]; !known {
				return step{}, fmt.Errorf("the step %s has no argument %q", s.Name, name)
			}
		}
		for name, info := range s.ArgsInfo {
			if _, given := args[name]; info.Required && !given {
				return step{}, fmt.Errorf("the step %s needs the argument %q", s.Name, name)
			}
		}
		return s, nil
	}
	slices.Sort(names)
	return step{}, fmt.Errorf("unknown %s step %q; this agent has %s", kind, want.Name, strings.Join(names, ", "))
}

// decode leaves into as it is when the member was absent.
func decode(data json.RawMessage, into any) error {
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, into)
}
