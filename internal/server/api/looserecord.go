package api

import (
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// looseRecord is a record that has no table of its own, by field name.
type looseRecord map[string]any

// pick returns the named fields, and those that are always shown.
func (v looseRecord) pick(names []string, always ...string) looseRecord {
	picked := looseRecord{}
	for _, name := range slices.Concat(names, always) {
		picked[name] = v[name]
	}
	return picked
}

func (v looseRecord) names() []string { return slices.Sorted(maps.Keys(v)) }

// chosenFields reads the parameters fields and detail, given every field of a
// record and those that are shown by default.
func chosenFields(q *schema.Params, all, brief []string) []string {
	asked, detail := q.List("fields"), q.Bool("detail")
	switch {
	case len(asked) > 0 && detail:
		q.Note(model.Invalid.Errorf("A list cannot have both detail and fields."))
	case detail:
		return all
	case len(asked) == 0:
		return brief
	}
	for _, name := range asked {
		if !slices.Contains(all, name) {
			q.Note(model.Invalid.Errorf("The field %q is unknown here; there are: %s.", model.Shorten(name, 80), model.Join(all)))
		}
	}
	return asked
}
