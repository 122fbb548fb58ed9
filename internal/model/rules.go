package model

import "encoding/json"

// MainPhase is the only phase in which inspection rules run: after the hooks.
const MainPhase = "main"

// InspectionRule runs its actions on an inspected node that meets all of its
// conditions.
type InspectionRule struct {
	Record
	Description, Phase string
	// Priority orders the rules, highest first.
	Priority int
	// Sensitive keeps the conditions and actions out of replies, logs and errors.
	Sensitive           bool
	Conditions, Actions []RuleClause
}

// RuleClause is one condition or action, as its author wrote it.
type RuleClause struct {
	Op string `json:"op"`
	// Args is an object of named arguments, or a list of them in order.
	Args json.RawMessage `json:"args"`
	// Loop is a list of items, or an object that is the only item.
	Loop json.RawMessage `json:"loop,omitempty"`
	// Multiple says how the results of a condition's loop combine.
	Multiple string `json:"multiple,omitempty"`
}
