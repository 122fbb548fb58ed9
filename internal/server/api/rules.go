package api

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// maxRulePriority leaves room above and below for the built-in rules.
const maxRulePriority = 9999

func (a *API) ruleRoutes() []route {
	type rule = model.InspectionRule
	record := func(r *rule) *model.Record { return &r.Record }
	inspectionRules := &resource[rule]{
		plural: "inspection_rules", since: 96, nameless: true,
		table: store.InspectionRules, record: record, keeper: a.Fleet.Agents.Rules(),
		brief: []string{"uuid", "priority", "phase", "description"},
		blank: func(_ *call, r *rule) { r.Phase = model.MainPhase },
		fields: append(recordFields(record),
			textField("description", 255, func(r *rule) *string { return &r.Description }).set(writable),
			textField("phase", 16, func(r *rule) *string { return &r.Phase }).set(writable).checked(func(_ *call, r *rule) error {
				r.Phase = cmp.Or(r.Phase, model.MainPhase)
				return nil
			}),
			rulePriorityField().set(writable),
			flagField("sensitive", func(r *rule) *bool { return &r.Sensitive }).set(writable),
			clausesField("conditions", rules.ShownConditions, func(r *rule) *[]model.RuleClause { return &r.Conditions }),
			clausesField("actions", rules.ShownActions, func(r *rule) *[]model.RuleClause { return &r.Actions }).mandatory(),
		),
		filters:     []filter{equalFilter("phase", 0)},
		aroundPatch: aroundRulePatch,
	}
	return inspectionRules.routes()
}

func rulePriorityField() field[model.InspectionRule] {
	return field[model.InspectionRule]{
		name: "priority",
		show: func(b []byte, _ *call, r *model.InspectionRule) []byte {
			return strconv.AppendInt(b, int64(r.Priority), 10)
		},
		parse: func(_ *call, r *model.InspectionRule, raw json.RawMessage) error {
			var priority *looseCount
			if err := decode(raw, &priority); err != nil {
				return err
			}
			if r.Priority = 0; priority != nil {
				r.Priority = int(*priority)
			}
			if r.Priority > maxRulePriority {
				return model.Invalid.Errorf("It must be from 0 to %d.", maxRulePriority)
			}
			return nil
		},
	}
}

func clausesField(name string, shown func([]model.RuleClause) []model.RuleClause,
	of func(*model.InspectionRule) *[]model.RuleClause) field[model.InspectionRule] {
	return field[model.InspectionRule]{
		name: name,
		show: func(b []byte, _ *call, r *model.InspectionRule) []byte {
			if r.Sensitive {
				return append(b, null...)
			}
			return appendJSON(b, shown(*of(r)))
		},
		// The patch may also be making the rule sensitive.
		patchable: func(r *model.InspectionRule) []byte { return appendJSON(nil, shown(*of(r))) },
		parse: func(_ *call, r *model.InspectionRule, raw json.RawMessage) error {
			*of(r) = nil
			return decode(raw, of(r))
		},
	}.set(writable).storedIn(name, "sensitive")
}

// aroundRulePatch keeps a patch from bringing a sensitive rule to light, as one
// that sent a hidden value to another path would.
func aroundRulePatch(_ *call, _ *query, _ store.Reader, r *model.InspectionRule, p patch, apply func() error) error {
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
