package fleet

import (
	"context"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
)

// maxSteps bounds a request, a runbook or a deploy template.
const maxSteps = 200

// Runbooks creates, changes and deletes runbooks. An operation keeps its own
// copy of the steps, so none of this disturbs one that is under way.
type Runbooks struct{ catalogue[model.Runbook] }

// UsedForCleaning reports whether an automated cleaning would run the runbook,
// as it is stored or as it is about to be.
func (f Runbooks) UsedForCleaning(ctx context.Context, in Tx, runbook *model.Runbook) (bool, error) {
	return f.s.Flows.CleansWith(f.s.read(ctx, in), runbook)
}

// Templates does the same for deploy templates.
type Templates = catalogue[model.DeployTemplate]

func checkRunbook(r *model.Runbook) error {
	if r.Public && r.Owner != "" {
		return model.Invalid.Errorf("A public runbook cannot have an owner.")
	}
	if err := model.CheckName(r.Name); err != nil {
		return err
	}
	if err := checkTraits(r.Traits); err != nil {
		return err
	}
	return checkSteps(r.Steps)
}

func checkTemplate(t *model.DeployTemplate) error {
	if err := model.CheckTrait(t.Name); err != nil {
		return err
	}
	if err := checkSteps(t.Steps); err != nil {
		return err
	}
	for i, step := range t.Steps {
		if slices.ContainsFunc(t.Steps[:i], func(s model.Step) bool { return s.ID() == step.ID() }) {
			return model.Invalid.Errorf("Duplicate deploy steps: a template can hold %s only once.", step.ID())
		}
	}
	return nil
}

// checkSteps checks the form of steps; whether a node has them is found later.
func checkSteps(steps []model.Step) error {
	if len(steps) == 0 || len(steps) > maxSteps {
		return model.Invalid.Errorf("There must be from 1 to %d steps.", maxSteps)
	}
	for i, step := range steps {
		switch {
		case step.Name == "" || len(step.Name) > 255:
			return model.Invalid.Errorf("Step %d needs a name of at most 255 characters in the key step.", i+1)
		case !slices.Contains(flow.StepInterfaces(), step.Interface):
			return model.Invalid.Errorf("The interface of step %d must be one of %s.", i+1, model.Join(flow.StepInterfaces()))
		case len(step.OnlyChildren) > 0 && !step.OnChildren:
			return model.Invalid.Errorf("Step %d has limit_child_node_execution without execute_on_child_nodes.", i+1)
		}
	}
	return nil
}
