package flow

import (
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// StepIDs lists every ID under which a step can be asked for. A built-in step
// does the same on any interface, so a restriction of one ID holds for all.
func StepIDs(step model.Step) []string {
	if !isBuiltIn(step.Name) {
		return []string{step.ID()}
	}
	var ids []string
	for _, kind := range StepInterfaces() {
		ids = append(ids, model.Step{Interface: kind, Name: step.Name}.ID())
	}
	return ids
}

// disallowedBy returns the option that forbids a step in a kind of work, or "".
func (f *Flows) disallowedBy(work lifecycle.Work, step model.Step) string {
	disallowed := map[lifecycle.Work][]string{
		lifecycle.CleanWork:   f.Config.API.DisallowCleanSteps,
		lifecycle.DeployWork:  f.Config.API.DisallowDeploySteps,
		lifecycle.ServiceWork: f.Config.API.DisallowServiceSteps,
	}[work]
	if slices.ContainsFunc(StepIDs(step), func(id string) bool { return slices.Contains(disallowed, id) }) {
		return fmt.Sprintf("[api]disallow_%s_steps", work)
	}
	return ""
}

// checkAllowed is for a step that someone asked for.
func (f *Flows) checkAllowed(work lifecycle.Work, step model.Step) error {
	if option := f.disallowedBy(work, step); option != "" {
		return model.Invalid.Errorf("The %s step %s is not allowed by %s.", work, step.ID(), option)
	}
	return nil
}

// turnOffIfDisallowed is for a step that a driver or an agent offers.
func (f *Flows) turnOffIfDisallowed(work lifecycle.Work, step *model.Step) {
	if option := f.disallowedBy(work, *step); option != "" {
		step.Priority, step.PrioritySource = 0, option
	}
}

// withoutDisallowed is for the steps of a deploy template or of an automated
// cleaning's runbook. It gives a note for each that it leaves out.
func (f *Flows) withoutDisallowed(work lifecycle.Work, steps []model.Step) (kept []model.Step, notes []string) {
	for _, step := range steps {
		if option := f.disallowedBy(work, step); option != "" {
			notes = append(notes, fmt.Sprintf("%s, from the %s, is left out by %s.", step.ID(), step.Source, option))
		} else {
			kept = append(kept, step)
		}
	}
	return kept, notes
}
