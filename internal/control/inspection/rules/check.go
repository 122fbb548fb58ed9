package rules

import (
	"bytes"
	"errors"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	maxClauses  = 100
	maxRuleSize = 64 << 10
)

// Check finds what can be found wrong with a rule before it runs. Its errors
// quote no value, since the rule may be sensitive.
func (e *Engine) Check(rule *model.InspectionRule) error {
	switch {
	case rule.Phase != model.MainPhase:
		return model.Invalid.Errorf("The phase of a rule must be %s.", model.MainPhase)
	case len(rule.Actions) == 0 || len(rule.Actions) > maxClauses || len(rule.Conditions) > maxClauses:
		return model.Invalid.Errorf("A rule needs from 1 to %d actions, and can have as many conditions.", maxClauses)
	case len(encode(slices.Concat(rule.Conditions, rule.Actions))) > maxRuleSize:
		return model.Invalid.Errorf("The conditions and actions of a rule can take at most %d KiB.", maxRuleSize>>10)
	}
	for i, clause := range rule.Conditions {
		c, err := parseCondition(clause)
		if err == nil {
			err = e.checkArguments(clause, c.signature, elsewhere)
		}
		if err != nil {
			return model.Invalid.Errorf("Condition %d is invalid: %w", i+1, err)
		}
	}
	for i, clause := range rule.Actions {
		a, err := parseAction(clause)
		if err == nil {
			err = e.checkArguments(clause, a.signature, a.target)
		}
		if err == nil && holdsMask(encode(clause)) {
			err = errors.New("it holds the mask that replies show in place of a secret; send the secret itself")
		}
		if err != nil {
			return model.Invalid.Errorf("Action %d is invalid: %w", i+1, err)
		}
	}
	return nil
}

func (e *Engine) checkArguments(clause model.RuleClause, s signature, into target) error {
	args, err := s.bind(decode(clause.Args))
	if err != nil {
		return err
	}
	items, err := loopItems(clause)
	if err != nil {
		return err
	}
	if err := checkTemplates(items, false); err != nil {
		return err
	}
	for _, name := range slices.Concat(s.required, s.optional) {
		value, given := args[name]
		if looping := len(items) > 0; isTemplate(name, looping) {
			if err := checkTemplates(value, looping); err != nil {
				return err
			}
			given = given && isFixed(value)
		}
		if given {
			if err := e.checkFixed(name, value, into); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkTemplates(value any, hasItem bool) error {
	_, err := rewrite(value, func(template string) (any, error) {
		pieces, err := parseTemplate(template)
		if !hasItem && slices.ContainsFunc(pieces, func(p piece) bool { return p.root == "item" }) {
			err = errors.New("only the args of a clause with a loop can use {item}")
		}
		return template, err
	})
	return err
}

// checkFixed checks an argument that holds no reference.
func (e *Engine) checkFixed(name string, value any, into target) (err error) {
	switch name {
	case "regex":
		_, _, err = compilePattern(text(value))
	case "subnet":
		_, err = parseSubnet(text(value))
	case "level":
		_, err = parseLevel(text(value))
	case "values":
		if _, ok := value.([]any); !ok {
			err = errors.New("values must be a list")
		}
	case "path":
		var keys []string
		if keys, err = parsePath(text(value)); err == nil && into == intoNode {
			err = e.nodeFields().writable(keys[0])
		} else if err == nil && into == intoPort {
			err = portFields().writable(keys[0])
		}
	}
	return err
}

func holdsMask(text []byte) bool {
	return bytes.Contains(text, []byte(`"`+model.Masked+`"`)) || bytes.Contains(text, []byte("://"+model.Masked+"@"))
}
