package schema

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// New returns a record with its defaults.
func (r *Resource[T]) New(v *View) *T {
	rec := new(T)
	if r.Defaults != nil {
		r.Defaults(v, rec)
	}
	return rec
}

// Field finds a field by name. One that is newer than the view is returned with an error.
func (r *Resource[T]) Field(v *View, name string) (*Field[T], error) {
	for i := range r.Fields {
		f := &r.Fields[i]
		if f.Name != name || f.IsLink {
			continue
		}
		if f.Since > v.Version {
			return f, v.Needs(f.Since, "The field "+name)
		}
		return f, nil
	}
	var names []string
	for _, f := range r.Fields {
		names = append(names, f.Name)
	}
	return nil, model.Invalid.Errorf("The field %q is unknown.%s", model.Shorten(name, 80), model.Suggest(name, names))
}

// Parse makes a new record of the members of a request to create one.
func (r *Resource[T]) Parse(v *View, members map[string]json.RawMessage) (*T, error) {
	if members == nil {
		return nil, model.Invalid.Errorf("Expected an object.")
	}
	rec, given := r.New(v), map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		f, err := r.Field(v, name)
		creatable := f != nil && f.Access&OnCreate != 0
		switch {
		case creatable && string(members[name]) == Null:
			continue // Clients send null even for the fields that their version lacks.
		case err != nil:
			return nil, err
		case !creatable:
			return nil, model.Invalid.Errorf("The field %s cannot be set at creation.", name)
		case f.StandsFor != "" && members[f.StandsFor] != nil:
			return nil, model.Invalid.Errorf("Give either %s or %s.", name, f.StandsFor)
		}
		given[name], given[f.StandsFor] = true, true
		if err := f.Set(v, rec, members[name]); err != nil {
			return nil, err
		}
	}
	for _, f := range r.Described {
		if f.Required && !given[f.Name] {
			return nil, model.Invalid.Errorf("The field %s is required.", f.Name)
		}
	}
	return rec, nil
}

// Select returns the fields to show: those that the parameter fields asks for,
// else those of fallback that the version has, else all that it has.
func (r *Resource[T]) Select(v *View, q *Params, fallback []string) ([]*Field[T], error) {
	chosen := make([]*Field[T], 0, len(r.Fields))
	if !q.Has("fields") {
		for i := range r.Fields {
			f := &r.Fields[i]
			if f.Since <= v.Version && f.StandsFor == "" && (fallback == nil || slices.Contains(fallback, f.Name)) {
				chosen = append(chosen, f)
			}
		}
		return chosen, q.Err
	}
	for _, name := range q.List("fields") {
		if name == "links" {
			continue
		}
		f, err := r.Field(v, name)
		if err != nil {
			return nil, err
		}
		if f.StandsFor != "" {
			return nil, model.Invalid.Errorf("The field %s is shown as %s.", name, f.StandsFor)
		}
		chosen = append(chosen, f)
	}
	return chosen, q.Err
}

// ColumnsOf lists the stored columns that it takes to show the fields.
func ColumnsOf[T any](fields []*Field[T]) []string {
	columns := []string{}
	for _, f := range fields {
		columns = append(columns, f.Columns...)
	}
	return columns
}

// Render appends a record's JSON, with the given fields and its links.
func (r *Resource[T]) Render(b []byte, v *View, rec *T, fields []*Field[T]) json.RawMessage {
	b = append(b, '{')
	for _, f := range fields {
		b = append(b, '"')
		b = append(b, f.Name...)
		b = append(b, `":`...)
		b = f.Show(b, v, rec)
		b = append(b, ',')
	}
	b = append(b, `"links":`...)
	uuid := r.Record(rec).UUID
	switch path, isIronics := strings.CutPrefix(r.Path, "/v1"); {
	case r.links != nil:
		b = AppendJSON(b, r.links(v, rec))
	case isIronics:
		b = v.AppendLinks(b, path, "/", uuid)
	default:
		b = AppendJSON(b, v.SelfLink(r.Path+"/"+uuid))
	}
	return append(b, '}')
}
