package inspection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

var (
	textHints    = []string{"name", "model", "vendor", "serial", "wwn", "wwn_with_extension", "wwn_vendor_extension", "hctl", "by_path", "tran"}
	hintOperator = regexp.MustCompile(`^(<[a-z-]+>|s[=!<>]+|[=!<>]+)`)
	// hintOrders has the results of cmp.Compare that satisfy each operator. In
	// OpenStack's matcher "=" means "at least".
	hintOrders = map[string][]int{"": {0}, "<or>": {0}, "==": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}, "=": {0, 1}}
)

// diskTest is a condition on one of the inventory's disks.
type diskTest func(disk model.Object) bool

func sizeOf(disk model.Object) int64 {
	size, _ := strconv.ParseInt(disk.Text("size"), 10, 64) // A disk of no size is of size 0.
	return size
}

// parseHints returns the test that a disk meets all of the hints.
func parseHints(hints model.Object) (diskTest, error) {
	var tests []diskTest
	for _, name := range slices.Sorted(maps.Keys(hints.Fields())) {
		test, err := parseHint(name, strings.ToLower(strings.TrimSpace(hints.Text(name))))
		if err != nil {
			return nil, fmt.Errorf("the hint %q: %w", model.Shorten(name, 40), err)
		}
		tests = append(tests, test)
	}
	return func(disk model.Object) bool {
		return len(tests) > 0 && !slices.ContainsFunc(tests, func(meets diskTest) bool { return !meets(disk) })
	}, nil
}

func parseHint(name, expression string) (diskTest, error) {
	op := hintOperator.FindString(expression)
	operands := strings.Split(expression[len(op):], "<or>")
	for i := range operands {
		if operands[i] = strings.TrimSpace(operands[i]); operands[i] == "" {
			return nil, errors.New("it lacks a value")
		}
	}
	switch {
	case name == "rotational":
		want, err := model.ParseBool(expression)
		return func(disk model.Object) bool { return disk.Text(name) == strconv.FormatBool(want) }, err
	case name == "size":
		return sizeHint(op, operands)
	case !slices.Contains(textHints, name):
		return nil, fmt.Errorf("it is not one of size, rotational, %s", model.Join(textHints))
	}
	comparison, ofText := strings.CutPrefix(op, "s")
	order := hintOrders[comparison]
	if op != "<in>" && (order == nil || (!ofText && op != "" && op != "<or>")) {
		return nil, errors.New("its operator is not one for text")
	}
	return func(disk model.Object) bool {
		// An agent may give several serials or names for one disk.
		values := listOf[string](disk.Raw(name))
		if values == nil {
			values = []string{disk.Text(name)}
		}
		return slices.ContainsFunc(values, func(value string) bool {
			value = strings.ToLower(strings.TrimSpace(value))
			return value != "" && slices.ContainsFunc(operands, func(operand string) bool {
				return slices.Contains(order, cmp.Compare(value, operand)) || (op == "<in>" && strings.Contains(value, operand))
			})
		})
	}, nil
}

// sizeHint compares whole GiB, rounded down.
func sizeHint(op string, operands []string) (diskTest, error) {
	order := hintOrders[op]
	var sizes []int64
	for _, operand := range operands {
		size, err := strconv.ParseInt(operand, 10, 64)
		if err != nil || size <= 0 || order == nil {
			return nil, errors.New("it is not a comparison with a positive whole number of GiB")
		}
		sizes = append(sizes, size)
	}
	return func(disk model.Object) bool {
		return slices.ContainsFunc(sizes, func(size int64) bool { return slices.Contains(order, cmp.Compare(sizeOf(disk)>>30, size)) })
	}, nil
}
