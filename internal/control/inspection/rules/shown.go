package rules

import (
	"cmp"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

// Masked returns a rule as a reply has it.
func Masked(rule model.InspectionRule) *model.InspectionRule {
	rule.Conditions = shownConditions(rule.Conditions)
	rule.Actions = shownActions(rule.Actions)
	return &rule
}

func shownConditions(conditions []model.RuleClause) []model.RuleClause {
	shown := make([]model.RuleClause, len(conditions))
	for i, clause := range conditions {
		if clause.Multiple = cmp.Or(clause.Multiple, "any"); !hasLoop(clause) {
			clause.Loop, clause.Multiple = nil, ""
		}
		shown[i] = clause
	}
	return shown
}

func hasLoop(clause model.RuleClause) bool {
	items, _ := loopItems(clause)
	return len(items) > 0
}

// shownActions returns actions as a reply has them: even if their author did
// not mark the rule sensitive, a password that they would set is masked.
func shownActions(all []model.RuleClause) []model.RuleClause {
	shown := make([]model.RuleClause, len(all))
	for i, clause := range all {
		args := decode(clause.Args)
		s := actions[clause.Op].signature
		if list, ok := args.([]any); ok {
			path, value := slices.Index(s.required, "path"), slices.Index(s.required, "value")
			if path >= 0 && value >= 0 && value < len(list) && model.IsSecretKey(text(list[path])) {
				list[value] = hide(list[value])
			}
		}
		clause.Args = encode(hideSecrets(args))
		if hasLoop(clause) {
			clause.Loop = encode(hideSecrets(decode(clause.Loop)))
		} else {
			clause.Loop = nil
		}
		shown[i] = clause
	}
	return shown
}

// hide spares a lone reference, which names a secret without holding one.
func hide(value any) any {
	if pieces, _ := parseTemplate(text(value)); len(pieces) == 1 && pieces[0].root != "" {
		return value
	}
	return model.Masked
}

// hideSecrets masks each member that is named like a secret, and each "value"
// that stands beside such a name.
func hideSecrets(value any) any {
	switch value := value.(type) {
	case string:
		return model.MaskLogin(value)
	case []any:
		for i := range value {
			value[i] = hideSecrets(value[i])
		}
	case map[string]any:
		named := slices.ContainsFunc([]string{"path", "name", "key"}, func(key string) bool { return model.IsSecretKey(text(value[key])) })
		for key, inner := range value {
			if model.IsSecretKey(key) || (named && key == "value") {
				value[key] = hide(inner)
			} else {
				value[key] = hideSecrets(inner)
			}
		}
	}
	return value
}
