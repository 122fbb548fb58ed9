package rules

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// A value in a rule is any JSON: nil, bool, json.Number, string, []any or
// map[string]any.

// decode reads valid JSON, and anything else as null.
func decode[S ~string | ~[]byte](data S) any {
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

func encode(value any) json.RawMessage {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // What came from JSON can be encoded.
	return json.RawMessage(strings.TrimSpace(b.String()))
}

// text spells a scalar as Python does, since rules written for Ironic compare
// with those spellings.
func text(value any) string {
	switch value := value.(type) {
	case nil:
		return "None"
	case bool:
		if value {
			return "True"
		}
		return "False"
	case string:
		return value
	case json.Number:
		return value.String()
	}
	return string(encode(value))
}

func number(value any) (float64, bool) {
	n, err := strconv.ParseFloat(text(value), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// equal compares as text, so that 4 equals "4" but the serial "007" is not 7.
func equal(a, b any) bool {
	x, isNumber := a.(json.Number)
	if y, both := b.(json.Number); isNumber && both && strings.ContainsAny(string(x+y), ".eE") {
		order, _ := compareNumbers(a, b)
		return order == 0
	}
	return text(a) == text(b)
}

func compareNumbers(a, b any) (order int, ok bool) {
	x, okA := number(a)
	y, okB := number(b)
	if !okA || !okB {
		return cmp.Compare(text(a), text(b)), false
	}
	return cmp.Compare(x, y), true
}

func truth(value any) bool {
	switch value := value.(type) {
	case bool:
		return value
	case json.Number:
		n, _ := number(value)
		return n != 0
	case string:
		return strings.EqualFold(value, "yes") || strings.EqualFold(value, "true")
	}
	return false
}

// masked returns a copy of value without the secrets that it holds.
func masked(value any) any {
	return decode(model.NewObject(map[string]any{"v": value}).Masked().Raw("v"))
}

func depth(value any) int {
	deepest := 0
	switch value := value.(type) {
	case []any:
		for _, inner := range value {
			deepest = max(deepest, depth(inner))
		}
	case map[string]any:
		for _, inner := range value {
			deepest = max(deepest, depth(inner))
		}
	default:
		return 0
	}
	return deepest + 1
}
