package schema

import (
	"cmp"
	"encoding/json"

	"github.com/ingot-metal/ingot/internal/model"
)

// maxRulePriority leaves room above and below for the built-in rules.
const maxRulePriority = 9999

func ruleRecord(r *model.InspectionRule) *model.Record { return &r.Record }

// InspectionRules act on what an inspection finds.
var InspectionRules = declare(Resource[model.InspectionRule]{
	Info: Info{
		Kind: "inspection_rule", Noun: "inspection rule", Path: "/v1/inspection_rules", Since: 96,
		Rules: Rules{
			List:   Rule{"inspection_rule:list_all", systemReader},
			Get:    Rule{"inspection_rule:get", systemReader},
			Create: Rule{"inspection_rule:create", systemAdmin},
			Update: Rule{"inspection_rule:update", systemAdmin},
			Delete: Rule{"inspection_rule:delete", systemAdmin},
		},
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "priority", "phase", "description"},
		Filters:    []Filter{equalFilter("phase").flag("only those of this `PHASE`")},
		Command: Command{
			Summary: "Keep the rules that act on what inspection finds",
			Words:   "inspection rule", Arg: "RULE", Sample: sampleUUID, Plural: "inspection rules", Columns: "uuid priority phase description",
			Creating: "--conditions when.yaml --actions then.yaml", Setting: "--priority 10",
		},
		Apply: &Apply{},
	},
	Owner:    ownedBySystem[model.InspectionRule](),
	Record:   ruleRecord,
	Defaults: func(_ *View, r *model.InspectionRule) { r.Phase = model.MainPhase },
	Fields: withRecordFields(ruleRecord,
		clausesField("actions", func(r *model.InspectionRule) *[]model.RuleClause { return &r.Actions }).required().
			flag("what the rule does"),
		clausesField("conditions", func(r *model.InspectionRule) *[]model.RuleClause { return &r.Conditions }).
			flag("the conditions that it needs"),
		numberField[LooseCount]("priority", func(r *model.InspectionRule) *int { return &r.Priority }).set(Writable).checked(checkRulePriority).
			flag("the priority"),
		textField("phase", 16, func(r *model.InspectionRule) *string { return &r.Phase }).set(Writable).checked(defaultPhase).
			flag("the `PHASE` in which it runs"),
		boolField("sensitive", func(r *model.InspectionRule) *bool { return &r.Sensitive }).set(Writable).
			flagged(Flag{Kept: true, About: "hide its conditions and actions, for good"}),
		descriptionField(255, func(r *model.InspectionRule) *string { return &r.Description }),
	),
})

func defaultPhase(_ *View, r *model.InspectionRule) error {
	r.Phase = cmp.Or(r.Phase, model.MainPhase)
	return nil
}

func checkRulePriority(_ *View, r *model.InspectionRule) error {
	if r.Priority > maxRulePriority {
		return model.Invalid.Errorf("It must be from 0 to %d.", maxRulePriority)
	}
	return nil
}

// clausesField is null in a sensitive rule.
func clausesField(name string, of func(*model.InspectionRule) *[]model.RuleClause) Field[model.InspectionRule] {
	masked := func(v *View, r *model.InspectionRule) []byte {
		if v.MaskRule == nil {
			return []byte(Null)
		}
		return AppendJSON(nil, *of(v.MaskRule(*r)))
	}
	return Field[model.InspectionRule]{
		FieldInfo: FieldInfo{Name: name, Type: Array, Access: Writable, Columns: []string{name, "sensitive"}, input: DocumentInput},
		Show: func(b []byte, v *View, r *model.InspectionRule) []byte {
			if r.Sensitive {
				return append(b, Null...)
			}
			return append(b, masked(v, r)...)
		},
		// The patch may also be making the rule sensitive.
		unmasked: masked,
		parse: func(_ *View, r *model.InspectionRule, raw json.RawMessage) error {
			*of(r) = nil
			return Decode(raw, of(r))
		},
	}
}
