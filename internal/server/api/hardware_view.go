package api

import (
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

// view is a record that has no table of its own, by field name.
type view map[string]any

// pick returns the named fields, and those that are always shown.
func (v view) pick(names []string, always ...string) view {
	picked := view{}
	for _, name := range slices.Concat(names, always) {
		picked[name] = v[name]
	}
	return picked
}

func (v view) names() []string { return slices.Sorted(maps.Keys(v)) }

// chosenFields reads the parameters fields and detail, given every field of a
// record and those that are shown by default.
func (q *query) chosenFields(all, brief []string) []string {
	asked, detail := q.list("fields"), q.flag("detail")
	switch {
	case len(asked) > 0 && detail:
		q.note(model.Invalid.Errorf("A list cannot have both detail and fields."))
	case detail:
		return all
	case len(asked) == 0:
		return brief
	}
	for _, name := range asked {
		if !slices.Contains(all, name) {
			q.note(model.Invalid.Errorf("The field %q is unknown here; there are: %s.", model.Shorten(name, 80), model.Join(all)))
		}
	}
	return asked
}
