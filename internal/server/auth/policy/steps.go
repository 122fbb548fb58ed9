package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// StepPrefix starts the name of a rule that guards one step. The step's ID
// follows. No such rule has a default, and a step without one is open.
const StepPrefix = Prefix + "step:execute:"

// Defines reports whether there is a rule of this name.
func (p *Policy) Defines(rule string) bool { return p.rules[rule] != nil }

// stepRules lists the rules of a policy file that guard steps.
func stepRules(overrides map[string]string) ([]string, error) {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		id, guardsStep := strings.CutPrefix(name, StepPrefix)
		if !guardsStep {
			continue
		}
		if err := model.CheckStepID(id); err != nil {
			return nil, fmt.Errorf("the rule %s: %w", name, err)
		}
		names = append(names, name)
	}
	return names, nil
}
