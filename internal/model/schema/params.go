package schema

import (
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

const maxListItems = 1024

// Params are the query parameters of a request. The methods keep the first error.
type Params struct {
	Values map[string]string
	Err    error
}

// Note keeps err, unless there is an earlier one.
func (q *Params) Note(err error) {
	if q.Err == nil {
		q.Err = err
	}
}

// Has reports whether a parameter was given.
func (q *Params) Has(name string) bool {
	_, ok := q.Values[name]
	return ok
}

// Bool is false if the parameter was not given.
func (q *Params) Bool(name string) bool {
	if !q.Has(name) {
		return false
	}
	value, err := model.ParseBool(model.Shorten(q.Values[name], 40))
	if err != nil {
		q.Note(model.Invalid.Errorf("The parameter %s: %w.", name, err))
	}
	return value
}

// UUID is empty if the parameter was not given.
func (q *Params) UUID(name string) string {
	id, ok := model.ParseUUID(q.Values[name])
	if !ok && q.Has(name) {
		q.Note(model.Invalid.Errorf("The parameter %s must be a UUID.", name))
	}
	return id
}

// List splits a parameter at its commas, and drops repeats.
func (q *Params) List(name string) []string {
	var items []string
	for item := range strings.SplitSeq(q.Values[name], ",") {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
		if len(items) > maxListItems {
			q.Note(model.Invalid.Errorf("The parameter %s has more than %d items.", name, maxListItems))
			break
		}
	}
	return items
}
