package api

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// aroundRulePatch keeps a patch from bringing a sensitive rule to light, as one
// that sent a hidden value to another path would.
func aroundRulePatch(_ *call, _ *schema.Params, r *model.InspectionRule, p patch, apply func() error) error {
	sensitive := r.Sensitive
	if sensitive && slices.ContainsFunc(p, func(op patchOp) bool {
		return (op.field() == "actions" || op.field() == "conditions") && op.Path != "/"+op.field()
	}) {
		return model.Invalid.Errorf("The conditions and actions of a sensitive rule can only be replaced whole.")
	}
	if err := apply(); err != nil {
		return err
	}
	if sensitive && !r.Sensitive {
		return model.Invalid.Errorf("A sensitive rule cannot stop being sensitive.")
	}
	return nil
}
