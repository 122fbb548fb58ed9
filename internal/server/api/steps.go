package api

import (
	"encoding/json"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

// placing is how a list of steps says when each one runs.
type placing string

const (
	asListed   placing = ""
	byOrder    placing = "order"
	byPriority placing = "priority"
)

// wireStep is a step as clients write it.
type wireStep struct {
	Interface    model.InterfaceKind `json:"interface"`
	Name         string              `json:"step"`
	Args         *model.Object       `json:"args"`
	Priority     *looseCount         `json:"priority,omitempty"`
	Order        *looseCount         `json:"order,omitempty"`
	OnChildren   looseBool           `json:"execute_on_child_nodes,omitempty"`
	OnlyChildren []string            `json:"limit_child_node_execution,omitempty"`
}

func readSteps(how placing, wire []wireStep) ([]model.Step, error) {
	var steps []model.Step
	for i, w := range wire {
		switch {
		case how == byPriority && (w.Priority == nil || w.Args == nil):
			return nil, model.Invalid.Errorf("Deploy step %d needs args and a priority.", i+1)
		case how == byOrder && w.Order == nil:
			return nil, model.Invalid.Errorf("Step %d needs an order.", i+1)
		case how != byPriority && w.Priority != nil:
			return nil, model.Invalid.Errorf("Step %d cannot have a priority: these steps run in order.", i+1)
		case how == byPriority && w.Order != nil:
			return nil, model.Invalid.Errorf("Deploy step %d cannot have an order: deploy steps run by priority.", i+1)
		}
		step := model.Step{Interface: w.Interface, Name: w.Name, OnChildren: bool(w.OnChildren)}
		if w.Args != nil {
			step.Args = *w.Args
		}
		if w.Priority != nil {
			step.Priority = int(*w.Priority)
		}
		if w.Order != nil {
			step.Order = int(*w.Order)
		}
		for _, child := range w.OnlyChildren {
			id, ok := model.ParseUUID(child)
			if !ok {
				return nil, model.Invalid.Errorf("The limit_child_node_execution of step %d must list UUIDs.", i+1)
			}
			step.OnlyChildren = append(step.OnlyChildren, id)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func writeSteps(how placing, steps []model.Step, args func(model.Object) model.Object) []wireStep {
	wire := make([]wireStep, len(steps))
	for i, s := range steps {
		wire[i] = wireStep{Interface: s.Interface, Name: s.Name, Args: new(args(s.Args)), OnChildren: looseBool(s.OnChildren), OnlyChildren: s.OnlyChildren}
		if how == byOrder {
			wire[i].Order = new(looseCount(s.Order))
		} else {
			wire[i].Priority = new(looseCount(s.Priority))
		}
	}
	return wire
}

// stepsField shows arguments masked, but patches them in clear.
func stepsField[T any](how placing, of func(*T) *[]model.Step) field[T] {
	return field[T]{
		name: "steps", access: writable, required: true,
		show: func(b []byte, _ *call, rec *T) []byte {
			return appendJSON(b, writeSteps(how, *of(rec), model.Object.Shown))
		},
		patchable: func(rec *T) []byte {
			return appendJSON(nil, writeSteps(how, *of(rec), func(o model.Object) model.Object { return o }))
		},
		parse: func(_ *call, rec *T, raw json.RawMessage) error {
			var wire []wireStep
			if err := decode(raw, &wire); err != nil {
				return err
			}
			steps, err := readSteps(how, wire)
			if err != nil {
				return err
			}
			// A client that writes back what it read keeps the secrets.
			before := slices.Clone(*of(rec))
			for i, step := range steps {
				if twin := slices.IndexFunc(before, func(s model.Step) bool { return s.ID() == step.ID() }); twin >= 0 {
					steps[i].Args = step.Args.Unmasked(before[twin].Args)
					before = slices.Delete(before, twin, twin+1)
				}
				if err := steps[i].Args.CheckURLs(); err != nil {
					return err
				}
			}
			*of(rec) = steps
			return nil
		},
	}
}
