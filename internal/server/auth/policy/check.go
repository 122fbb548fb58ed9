package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model/schema"
)

// maxNesting bounds parentheses and "not" in one rule.
const maxNesting = 32

// check is a parsed rule.
type check func(p *Policy, caller *Caller, target schema.Target) bool

func always(result bool) check { return func(*Policy, *Caller, schema.Target) bool { return result } }

// parser reads the rule language of oslo.policy, in which "not" binds tightest
// and "or" loosest.
type parser struct {
	tokens []string
	depth  int
	// uses lists the other rules that this one refers to.
	uses []string
}

func parse(text string) (check, []string, error) {
	p := &parser{tokens: tokenize(text)}
	if len(p.tokens) == 0 {
		return always(true), nil, nil
	}
	c, err := p.series("or")
	if err == nil && len(p.tokens) > 0 {
		err = fmt.Errorf("unexpected %q", p.tokens[0])
	}
	return c, p.uses, err
}

// tokenize splits at spaces, and takes parentheses only from the ends of a
// word, since "%(node.owner)s" has some of its own.
func tokenize(text string) []string {
	var tokens []string
	for word := range strings.FieldsSeq(text) {
		rest := strings.TrimLeft(word, "(")
		middle := strings.TrimRight(rest, ")")
		tokens = append(tokens, slices.Repeat([]string{"("}, len(word)-len(rest))...)
		if middle != "" {
			tokens = append(tokens, middle)
		}
		tokens = append(tokens, slices.Repeat([]string{")"}, len(rest)-len(middle))...)
	}
	return tokens
}

func (p *parser) take(token string) bool {
	found := len(p.tokens) > 0 && strings.EqualFold(p.tokens[0], token)
	if found {
		p.tokens = p.tokens[1:]
	}
	return found
}

// series reads operands with "or" or "and" between them.
func (p *parser) series(operator string) (check, error) {
	var parts []check
	for more := true; more; more = p.take(operator) {
		read := p.operand
		if operator == "or" {
			read = func() (check, error) { return p.series("and") }
		}
		part, err := read()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	decisive := operator == "or"
	return func(policy *Policy, caller *Caller, target schema.Target) bool {
		for _, part := range parts {
			if part(policy, caller, target) == decisive {
				return decisive
			}
		}
		return !decisive
	}, nil
}

func (p *parser) operand() (check, error) {
	if p.depth++; p.depth > maxNesting {
		return nil, fmt.Errorf("it is nested more than %d levels deep", maxNesting)
	}
	defer func() { p.depth-- }()
	switch {
	case len(p.tokens) == 0:
		return nil, errors.New("it ends too soon")
	case p.take("not"):
		inner, err := p.operand()
		return func(policy *Policy, caller *Caller, target schema.Target) bool { return !inner(policy, caller, target) }, err
	case p.take("("):
		inner, err := p.series("or")
		if err == nil && !p.take(")") {
			err = errors.New("a parenthesis is not closed")
		}
		return inner, err
	}
	word := p.tokens[0]
	p.tokens = p.tokens[1:]
	return p.atom(word)
}

var callerAttributes = map[string]func(*Caller) string{
	"user_id":      func(c *Caller) string { return c.User },
	"user_name":    func(c *Caller) string { return cmp.Or(c.UserName, c.User) },
	"project_id":   func(c *Caller) string { return c.Project },
	"project_name": func(c *Caller) string { return cmp.Or(c.ProjectName, c.Project) },
	"system_scope": func(c *Caller) string {
		if c.Project == "" {
			return "all"
		}
		return ""
	},
}

// targetAttribute returns what reads a placeholder such as %(node.owner)s, or nil.
func targetAttribute(placeholder string) func(schema.Target) string {
	name, _ := strings.CutPrefix(placeholder, "%(")
	kind := schema.Kind(strings.TrimSuffix(name, ".owner)s"))
	switch {
	case placeholder == "%(node.owner)s":
		return func(t schema.Target) string { return t.NodeOwner }
	case placeholder == "%(node.lessee)s":
		return func(t schema.Target) string { return t.NodeLessee }
	case placeholder != "%("+string(kind)+".owner)s" || !schema.HasOwner(kind):
		return nil
	}
	return func(t schema.Target) string {
		if t.Kind != kind {
			return ""
		}
		return t.Owner
	}
}

func (p *parser) atom(word string) (check, error) {
	kind, value, _ := strings.Cut(word, ":")
	attribute, wanted := callerAttributes[kind], targetAttribute(value)
	switch {
	case word == "@" || word == "!":
		return always(word == "@"), nil
	case kind == "role" && value != "":
		return func(_ *Policy, caller *Caller, _ schema.Target) bool { return caller.has(value) }, nil
	case kind == "rule" && value != "":
		p.uses = append(p.uses, value)
		return func(policy *Policy, caller *Caller, target schema.Target) bool {
			return policy.Allows(value, caller, target)
		}, nil
	case word == inServiceProject:
		return func(_ *Policy, caller *Caller, _ schema.Target) bool {
			return caller.ServiceProject != "" && attribute(caller) == caller.ServiceProject
		}, nil
	case attribute == nil || value == "" || (wanted == nil && strings.Contains(value, "%(")):
		// Taking it as false would open a door wherever it follows a "not".
		return nil, fmt.Errorf("the check %q is not supported", word)
	case wanted == nil:
		wanted = func(schema.Target) string { return value }
	}
	// A node with no owner is not owned by every caller with no project.
	return func(_ *Policy, caller *Caller, target schema.Target) bool {
		return attribute(caller) != "" && attribute(caller) == wanted(target)
	}, nil
}
