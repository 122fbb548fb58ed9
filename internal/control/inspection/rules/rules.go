// Package rules checks and runs inspection rules.
package rules

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

// Engine runs rules.
type Engine struct {
	// Conductor, if set, returns the host that looks after a node.
	Conductor func(*model.Node) string
	// MaskSecrets is the value of [inspection_rules]mask_secrets.
	MaskSecrets string
	Log         *slog.Logger
}

// Subject is what rules read and change.
type Subject struct {
	Node  *model.Node
	Ports []*model.Port
	model.Inventory
	// Secrets has the node's driver_info and instance_info in clear, under
	// those names. It is needed only if some rule may read them.
	Secrets model.Object
	// Confidential is set once a rule has acted whose values must not be quoted.
	Confidential bool
}

// maxWork bounds what all the rules do in one inspection. A unit is about a
// byte copied, or a byte of text against one instruction of a pattern.
const (
	maxWork  = 100_000_000
	callCost = 1000
)

var errTooCostly = errors.New("the rules need more work than one inspection is allowed")

// run is the state of one Apply.
type run struct {
	*Engine
	*Subject
	inventory, pluginData any
	rule                  *model.InspectionRule
	work                  int
	// warned is the last rule whose unresolved reference was logged.
	warned *model.InspectionRule
}

func (r *run) spend(units int) error {
	if r.work += units; r.work > maxWork {
		return errTooCostly
	}
	return nil
}

func (r *run) readsSecrets() bool {
	return r.MaskSecrets == "never" || (r.MaskSecrets == "sensitive" && r.rule.Sensitive)
}

// Apply runs the rules by priority, and those of one priority in the order
// given. After an error the subject is half changed, and must be dropped.
func (e *Engine) Apply(all []*model.InspectionRule, s *Subject) error {
	if len(all) == 0 {
		return nil
	}
	r := &run{Engine: e, Subject: s, inventory: decode(s.Inventory.Inventory.JSON()), pluginData: decode(s.PluginData.JSON())}
	byPriority := func(a, b *model.InspectionRule) int { return cmp.Compare(b.Priority, a.Priority) }
	for _, r.rule = range slices.SortedStableFunc(slices.Values(all), byPriority) {
		if err := r.applyRule(); err != nil {
			return err
		}
	}
	s.PluginData = model.NewObject(r.pluginData)
	return nil
}

func (r *run) applyRule() error {
	for i, clause := range r.rule.Conditions {
		met, err := r.meets(clause)
		if err != nil {
			return r.failure("condition", i, err)
		} else if !met {
			return nil
		}
	}
	r.Confidential = r.Confidential || r.rule.Sensitive || r.readsSecrets()
	for i, clause := range r.rule.Actions {
		if err := r.act(clause); err != nil {
			return r.failure("action", i, err)
		}
	}
	return nil
}

// failure words an error for last_error, which more people read than the rule.
func (r *run) failure(kind string, index int, err error) error {
	cause := err.Error()
	// Only the API's own checks, whose errors have a kind, quote a value.
	quotes := model.KindOf(err) != ""
	if !errors.Is(err, errTooCostly) && (r.rule.Sensitive || (quotes && r.readsSecrets())) {
		cause = "the cause is withheld, since it may hold a secret"
	}
	return model.Invalid.Errorf("inspection rule %s, %s %d: %s", r.rule.UUID, kind, index+1, cause)
}
