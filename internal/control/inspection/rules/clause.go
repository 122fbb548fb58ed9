package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

const maxLoop = 256

// arguments are a clause's, by name.
type arguments map[string]any

func (a arguments) text(name string) string { return text(a[name]) }

// signature names the arguments of an operator or action, in order.
type signature struct{ required, optional []string }

func takes(required ...string) signature { return signature{required: required} }

func (s signature) and(optional ...string) signature {
	s.optional = optional
	return s
}

func (s signature) bind(args any) (arguments, error) {
	names := slices.Concat(s.required, s.optional)
	bound := arguments{}
	switch args := args.(type) {
	case map[string]any:
		bound = args
	case []any:
		// A comparison may list its values directly.
		if names[0] == "values" && len(args) > 0 {
			if _, nested := args[0].([]any); !nested {
				args = []any{args}
			}
		}
		if len(args) > len(names) {
			return nil, fmt.Errorf("it has too many arguments; there are: %s", model.Join(names))
		}
		for i, arg := range args {
			bound[names[i]] = arg
		}
	default:
		return nil, errors.New("args must be an object or a list")
	}
	for _, name := range slices.Sorted(maps.Keys(bound)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the argument %q is unknown; there are: %s", model.Shorten(name, 40), model.Join(names))
		}
	}
	for _, name := range s.required {
		if _, ok := bound[name]; !ok {
			return nil, fmt.Errorf("the argument %s is missing", name)
		}
	}
	return bound, nil
}

// loopItems returns no items for a clause that has no loop, or an empty one.
func loopItems(clause model.RuleClause) ([]any, error) {
	switch loop := decode(clause.Loop).(type) {
	case nil:
		return nil, nil
	case map[string]any:
		if len(loop) == 0 {
			return nil, nil
		}
		return []any{loop}, nil
	case []any:
		if len(loop) > maxLoop {
			return nil, fmt.Errorf("a loop can have at most %d items", maxLoop)
		}
		return loop, nil
	}
	return nil, errors.New("loop must be a list or an object")
}

// isTemplate leaves a pattern alone outside loops, since braces mean something
// else in one.
func isTemplate(argument string, looping bool) bool { return looping || argument != "regex" }

// each calls fn with the expanded arguments, once for each item of the loop.
func (r *run) each(clause model.RuleClause, s signature, use purpose, fn func(arguments) error) error {
	written, err := s.bind(decode(clause.Args))
	if err != nil {
		return err
	}
	items, err := loopItems(clause)
	if err != nil {
		return err
	}
	looping := len(items) > 0
	if !looping {
		items = []any{nil}
	}
	for _, item := range items {
		if err := r.spend(callCost + len(clause.Args)*treeCost); err != nil {
			return err
		}
		if item, err = r.expand(item, nil, use); err != nil {
			return err
		}
		args := maps.Clone(written)
		for _, name := range slices.Sorted(maps.Keys(args)) {
			if !isTemplate(name, looping) {
				continue
			}
			use := use
			if _, isText := args[name].(string); isText && name == "values" {
				use = toCompare // A list that is missing has no members.
			}
			if args[name], err = r.expand(args[name], item, use); err != nil {
				return err
			}
		}
		if err := fn(args); err != nil {
			return err
		}
	}
	return nil
}
