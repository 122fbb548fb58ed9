// Package diskhints reads the hints by which root_device and
// skip_block_devices pick out a disk. The agent and the server share it, so
// that inspection and deploy cannot disagree.
package diskhints

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Disk is what hints can ask about a disk.
type Disk struct {
	Size       int64
	Rotational bool
	// Values returns a new list of the disk's values for a text hint, such as
	// "serial". Any one of them may match.
	Values func(hint string) []string
}

// Raw is a root_device object, or one entry of skip_block_devices.
type Raw map[string]json.RawMessage

// Hints are conditions that a disk must all meet, in the order of their names.
type Hints []func(Disk) bool

// Match reports whether the disk meets every condition.
func (h Hints) Match(d Disk) bool {
	return !slices.ContainsFunc(h, func(meets func(Disk) bool) bool { return !meets(d) })
}

var textHints = []string{"by_path", "hctl", "model", "name", "serial", "tran", "vendor", "wwn", "wwn_vendor_extension", "wwn_with_extension"}

// Parse refuses whatever it cannot evaluate, rather than match too much.
func Parse(hints Raw) (Hints, error) {
	var parsed Hints
	for _, name := range slices.Sorted(maps.Keys(hints)) {
		var expr string
		isText := json.Unmarshal(hints[name], &expr) == nil
		if !isText {
			expr = string(hints[name])
		}
		expr = strings.ToLower(strings.TrimSpace(expr))
		var meets func(Disk) bool
		var err error
		switch {
		case name == "size":
			meets, err = sizeHint(expr)
		case name == "rotational":
			meets, err = rotationalHint(expr)
		case !slices.Contains(textHints, name):
			err = fmt.Errorf("not supported; use size, rotational, %s", strings.Join(textHints, ", "))
		case !isText:
			err = fmt.Errorf("%.40s is not a string", expr)
		default:
			meets, err = textHint(name, expr)
		}
		if err != nil {
			return nil, fmt.Errorf("hint %.40q: %w", name, err)
		}
		parsed = append(parsed, meets)
	}
	return parsed, nil
}

var operator = regexp.MustCompile(`^(<[a-z-]+>|s[=!<>]+|[=!<>]+)`)

// split separates an expression's operator from its operands. Only <or> has several.
func split(expr string) (op string, operands []string, err error) {
	op = operator.FindString(expr)
	operands = []string{expr[len(op):]}
	if op == "<or>" {
		operands = strings.Split(operands[0], op)
	}
	for i := range operands {
		if operands[i] = strings.TrimSpace(operands[i]); operands[i] == "" {
			return "", nil, fmt.Errorf("%q lacks a value", expr)
		}
	}
	return op, operands, nil
}

// orders gives, for each comparison, the results of cmp.Compare that satisfy it.
var orders = map[string][]int{"==": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

func textHint(name, expr string) (func(Disk) bool, error) {
	op, operands, err := split(expr)
	if err != nil {
		return nil, err
	}
	var test func(string) bool
	switch order := orders[strings.TrimPrefix(op, "s")]; {
	case op == "" || op == "<or>":
		test = func(v string) bool { return slices.Contains(operands, v) }
	case op == "<in>":
		test = func(v string) bool { return strings.Contains(v, operands[0]) }
	case op[0] == 's' && order != nil:
		test = func(v string) bool { return slices.Contains(order, cmp.Compare(v, operands[0])) }
	default:
		return nil, fmt.Errorf("operator %q is not supported for text; use s==, s!=, s<, s<=, s>, s>=, <in> or <or>", op)
	}
	return func(d Disk) bool {
		have := slices.DeleteFunc(d.Values(name), func(v string) bool { return v == "" })
		passes := func(v string) bool { return test(strings.ToLower(strings.TrimSpace(v))) }
		if op == "s!=" { // a disk named by one of its aliases is still that disk
			return len(have) > 0 && !slices.ContainsFunc(have, func(v string) bool { return !passes(v) })
		}
		return slices.ContainsFunc(have, passes)
	}, nil
}

// sizeHint compares whole GiB, rounded down, since disks are not sold in GiB.
func sizeHint(expr string) (func(Disk) bool, error) {
	op, operands, err := split(expr)
	if err != nil {
		return nil, err
	}
	order := orders[op]
	switch op {
	case "", "<or>":
		order = orders["=="]
	case "=": // "at least", in OpenStack's matcher
		order = orders[">="]
	}
	if order == nil {
		return nil, fmt.Errorf("operator %q is not supported for numbers; use ==, !=, <, <=, >, >=, = or <or>", op)
	}
	var sizes []int64
	for _, operand := range operands {
		n, err := strconv.ParseInt(operand, 10, 64)
		if err != nil || n <= 0 {
			return nil, fmt.Errorf("%q is not a positive whole number of GiB", operand)
		}
		sizes = append(sizes, n)
	}
	return func(d Disk) bool {
		return slices.ContainsFunc(sizes, func(n int64) bool { return slices.Contains(order, cmp.Compare(d.Size>>30, n)) })
	}, nil
}

func rotationalHint(expr string) (func(Disk) bool, error) {
	want := slices.Contains([]string{"true", "t", "yes", "y", "on", "1"}, expr)
	if !want && !slices.Contains([]string{"false", "f", "no", "n", "off", "0"}, expr) {
		return nil, fmt.Errorf("%q is neither true nor false", expr)
	}
	return func(d Disk) bool { return d.Rotational == want }, nil
}
