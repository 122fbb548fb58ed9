package model

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
)

func shapeOf(value any) JSONShape {
	var inside []any
	switch value := value.(type) {
	case []any:
		inside = value
	case map[string]any:
		inside = slices.Collect(maps.Values(value))
	default:
		return JSONShape{}
	}
	width := max(len(inside), 1)
	shape := JSONShape{Depth: 1, Values: width, Widest: width}
	for _, item := range inside {
		inner := shapeOf(item)
		shape = JSONShape{max(shape.Depth, inner.Depth+1), shape.Values + inner.Values, max(shape.Widest, inner.Widest)}
	}
	return shape
}

func FuzzMeasureJSON(f *testing.F) {
	for _, seed := range []string{
		`1`, `[]`, `{"a":[1,2,3],"b":{"c":[[],{}]}}`, `["a,[\"{\\",","]`, `]]],,[`, `[[1,2],[3,4],[5]]`, strings.Repeat("[1,", 100),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		measured := MeasureJSON(data)
		var tree any
		if json.Unmarshal(data, &tree) != nil || measured.Depth > measuredLevels {
			return
		}
		// Encoding it again drops keys that are given twice.
		plain, _ := json.Marshal(tree)
		if got, want := MeasureJSON(plain), shapeOf(tree); got != want || measured.Values < want.Values {
			t.Fatalf("measured %+v and %+v, want %+v", measured, got, want)
		}
	})
}
