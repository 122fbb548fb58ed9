package policy

import (
	"testing"

	"github.com/ingot-metal/ingot/internal/model/schema"
)

func TestARuleForAStepIsReadOrRefused(t *testing.T) {
	const rule = StepPrefix + "bios.factory_reset"
	p, _, err := build(map[string]string{rule: "role:admin"})
	if err != nil {
		t.Fatal(err)
	}
	if !p.Allows(rule, &Caller{Roles: []string{"admin"}}, schema.Target{}) || p.Allows(rule, &Caller{Roles: []string{"member"}}, schema.Target{}) {
		t.Error("the rule does not tell an admin from a member")
	}
	for _, id := range []string{"factory_reset", "bois.factory_reset", "bios.*", "*", ""} {
		if _, _, err := build(map[string]string{StepPrefix + id: "!"}); err == nil {
			t.Errorf("a rule for the step %q, which could guard nothing, was accepted", id)
		}
	}
}
