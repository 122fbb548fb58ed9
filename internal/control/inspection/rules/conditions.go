package rules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	maxPattern        = 1024
	maxPatternProgram = 5000
)

type operator struct {
	signature
	use  purpose
	test func(*run, arguments) (bool, error)
}

var operators = map[string]operator{
	"eq":       {takes("values").and("force_strings"), toTest, chain(0)},
	"lt":       {takes("values").and("force_strings"), toCompare, chain(-1)},
	"gt":       {takes("values").and("force_strings"), toCompare, chain(1)},
	"is-empty": {takes("value"), toTestPresence, unary(func(v any) bool { return slices.Contains([]string{"", "None", "[]", "{}"}, text(v)) })},
	"is-none":  {takes("value"), toTest, unary(func(v any) bool { return v == nil })},
	"is-true":  {takes("value"), toTest, unary(truth)},
	"is-false": {takes("value"), toTest, unary(falsehood)},
	"in-net":   {takes("address", "subnet"), toTest, inNet},
	"one-of":   {takes("value").and("values"), toTest, oneOf},
	"matches":  {takes("value", "regex"), toTest, search(true)},
	"contains": {takes("value", "regex"), toTest, search(false)},
}

// combiners reduce the results of a loop, by the value of multiple.
var combiners = map[string]func([]bool) bool{
	"any":   func(results []bool) bool { return slices.Contains(results, true) },
	"all":   func(results []bool) bool { return !slices.Contains(results, false) },
	"first": func(results []bool) bool { return results[0] },
	"last":  func(results []bool) bool { return results[len(results)-1] },
}

func choose[V any](what, name string, table map[string]V) (V, error) {
	found, ok := table[name]
	if !ok {
		return found, fmt.Errorf("the %s %q is unknown; there are: %s", what, model.Shorten(name, 40), model.Join(slices.Sorted(maps.Keys(table))))
	}
	return found, nil
}

// condition is a clause with its names looked up.
type condition struct {
	operator
	inverted bool
	combine  func([]bool) bool
}

func parseCondition(clause model.RuleClause) (c condition, err error) {
	var name string
	name, c.inverted = strings.CutPrefix(strings.TrimSpace(clause.Op), "!")
	if c.operator, err = choose("operator", strings.TrimSpace(name), operators); err == nil {
		c.combine, err = choose("multiple", cmp.Or(clause.Multiple, "any"), combiners)
	}
	return c, err
}

func (r *run) meets(clause model.RuleClause) (bool, error) {
	c, err := parseCondition(clause)
	if err != nil {
		return false, err
	}
	var results []bool
	err = r.each(clause, c.signature, c.use, func(args arguments) error {
		met, err := c.test(r, args)
		results = append(results, met != c.inverted)
		return err
	})
	return err == nil && c.combine(results), err
}

func unary(test func(any) bool) func(*run, arguments) (bool, error) {
	return func(_ *run, args arguments) (bool, error) { return test(args["value"]), nil }
}

// falsehood is not the opposite of truth: "maybe" is neither.
func falsehood(value any) bool {
	if s, ok := value.(string); ok {
		return strings.EqualFold(s, "no") || strings.EqualFold(s, "false")
	}
	return depth(value) == 0 && !truth(value)
}

func valuesOf(args arguments) ([]any, error) {
	values, ok := args["values"].([]any)
	if !ok && args["values"] != nil {
		return nil, errors.New("values must be a list")
	}
	return values, nil
}

// chain tests that each value stands in the wanted order to the next.
func chain(want int) func(*run, arguments) (bool, error) {
	return func(_ *run, args arguments) (bool, error) {
		values, err := valuesOf(args)
		for i := 1; i < len(values); i++ {
			a, b := values[i-1], values[i]
			var holds bool
			switch {
			case truth(args["force_strings"]):
				holds = cmp.Compare(text(a), text(b)) == want
			case want == 0:
				holds = equal(a, b)
			case a != nil && b != nil:
				order, _ := compareNumbers(a, b)
				holds = order == want
			}
			if !holds {
				return false, nil
			}
		}
		// A list that is itself missing holds nothing to compare.
		return values != nil, err
	}
}

func oneOf(r *run, args arguments) (bool, error) {
	values, err := valuesOf(args)
	if err != nil {
		return false, err
	}
	if err := r.spend(len(values) * len(args.text("value")) * copyCost(args["value"])); err != nil {
		return false, err
	}
	return slices.ContainsFunc(values, func(v any) bool { return equal(v, args["value"]) }), nil
}

func parseSubnet(subnet string) (netip.Prefix, error) {
	if host, err := netip.ParseAddr(subnet); err == nil {
		return netip.PrefixFrom(host, host.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(subnet)
	if err != nil {
		return prefix, errors.New("subnet must be a network such as 192.0.2.0/24")
	}
	return prefix, nil
}

// inNet is false for a machine that has no such address.
func inNet(_ *run, args arguments) (bool, error) {
	subnet, err := parseSubnet(args.text("subnet"))
	address, _ := netip.ParseAddr(args.text("address"))
	return subnet.Contains(address.WithZone("").Unmap()), err
}

// compilePattern also returns the pattern's size: matching takes at most that
// many steps for each byte of text.
func compilePattern(pattern string) (*regexp.Regexp, int, error) {
	if len(pattern) > maxPattern {
		return nil, 0, fmt.Errorf("regex is longer than %d bytes", maxPattern)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		// The rest of the message quotes the pattern.
		return nil, 0, fmt.Errorf("regex is not valid RE2, which has no look-around or back-references: %s", e.Code)
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil || len(program.Inst) > maxPatternProgram {
		return nil, 0, errors.New("regex repeats too much")
	}
	compiled, err := regexp.Compile(pattern)
	return compiled, len(program.Inst), err
}

func search(whole bool) func(*run, arguments) (bool, error) {
	return func(r *run, args arguments) (bool, error) {
		written := args.text("regex")
		pattern, size, err := compilePattern(written)
		if err != nil {
			return false, err
		}
		value := args.text("value")
		// A few bytes such as \pL stand for thousands of characters to compile.
		const compileCost = 100
		if err := r.spend((size+len(written))*compileCost + size*len(value)); err != nil || args["value"] == nil {
			return false, err
		}
		if !whole {
			return pattern.MatchString(value), nil
		}
		pattern.Longest()
		return slices.Equal(pattern.FindStringIndex(value), []int{0, len(value)}), nil
	}
}
