package schema

import (
	"encoding/json"

	"github.com/ingot-metal/ingot/internal/model"
)

// Access says how a client may set a field.
type Access int

// An import can also set each field that a request can.
const (
	OnCreate Access = 1 << iota
	OnPatch
	OnImport
	Writable = OnCreate | OnPatch
)

// Type is the JSON type of a field.
type Type string

// The types. Any field can also be null.
const (
	String  Type = "string"
	Boolean Type = "boolean"
	Integer Type = "integer"
	Object  Type = "object"
	Array   Type = "array"
)

// FieldInfo is the part of a Field that does not depend on the record's type.
type FieldInfo struct {
	Name string
	// Since is the first API version that has the field.
	Since  int
	Type   Type
	Access Access
	// Required fields cannot be left out or null.
	Required bool
	// Secret fields can hold secrets, which are shown masked.
	Secret bool
	// IsLink marks a link to another route, which cannot be selected.
	IsLink bool
	// StandsFor is set for another way to give that field at creation, which is never shown.
	StandsFor string
	// ShowRule, if set, is needed to see the field, and PatchRule to change it.
	ShowRule, PatchRule Rule
	// Columns are the stored ones that the field is made from; by default the one of its name.
	Columns []string
	// Flags set the field on the command line.
	Flags []Flag
	// Default is filled in with the JSON that a new record has.
	Default json.RawMessage

	// input is how a flag gives the field, unless the flag says otherwise.
	input Input
}

// Field is one row of a resource's table.
type Field[T any] struct {
	FieldInfo
	// Show appends the field's JSON.
	Show func(b []byte, v *View, rec *T) []byte
	// unmasked, if set, gives the JSON with what Show masks.
	unmasked func(v *View, rec *T) []byte
	// parse sets the field; null resets it.
	parse func(v *View, rec *T, raw json.RawMessage) error
}

// Set parses a client's value into the record.
func (f *Field[T]) Set(v *View, rec *T, raw json.RawMessage) error {
	if f.Required && string(raw) == Null {
		return model.Invalid.Errorf("The field %s is required.", f.Name)
	}
	if err := f.parse(v, rec, raw); err != nil {
		return model.KindOf(err).Errorf("Invalid input for the field %s: %w", f.Name, err)
	}
	return nil
}

// Derived reports whether the field is worked out for each reply.
func (f *Field[T]) Derived() bool { return f.parse == nil }

// InClear is the field with nothing hidden, which is what a patch applies to.
// It must not reach a reply.
func (f *Field[T]) InClear(v *View, rec *T) json.RawMessage {
	if f.unmasked != nil {
		return f.unmasked(v, rec)
	}
	return f.Show(nil, &View{Version: v.Version}, rec)
}

func (f Field[T]) from(version int) Field[T] {
	f.Since = version
	return f
}

func (f Field[T]) set(how Access) Field[T] {
	f.Access = how
	return f
}

func (f Field[T]) required() Field[T] {
	f.Required = true
	return f
}

func (f Field[T]) secret() Field[T] {
	f.Secret = true
	return f
}

func (f Field[T]) storedIn(columns ...string) Field[T] {
	f.Columns = append([]string{}, columns...)
	return f
}

func (f Field[T]) insteadOf(name string) Field[T] {
	f.StandsFor, f.Access = name, OnCreate
	return f
}

func (f Field[T]) patchedUnder(rule Rule) Field[T] {
	f.PatchRule = rule
	return f
}

// shownUnder withholds the field unless a rule allows. needs are the columns
// that target reads.
func (f Field[T]) shownUnder(rule Rule, target func(*T) Target, needs ...string) Field[T] {
	notice := AppendText(nil, "** Redacted - requires "+RulePrefix+rule.Name+" permission. **")
	if f.Type != String {
		notice = []byte(`{"content":` + string(notice) + "}")
	}
	if f.Columns == nil {
		f.Columns = []string{f.Name}
	}
	f.Columns = append(f.Columns, needs...)
	f.ShowRule = rule
	show := f.Show
	f.Show = func(b []byte, v *View, rec *T) []byte {
		if v.may(rule, target(rec)) {
			return show(b, v, rec)
		}
		return append(b, notice...)
	}
	return f
}

// filled refuses the empty string, which would otherwise mean null.
func (f Field[T]) filled() Field[T] {
	parse := f.parse
	f.parse = func(v *View, rec *T, raw json.RawMessage) error {
		if string(raw) == `""` {
			return model.Invalid.Errorf("A non-empty value is required.")
		}
		return parse(v, rec, raw)
	}
	return f
}

// checked adds a test of the record after the field has been set.
func (f Field[T]) checked(check func(v *View, rec *T) error) Field[T] {
	parse := f.parse
	f.parse = func(v *View, rec *T, raw json.RawMessage) error {
		if err := parse(v, rec, raw); err != nil {
			return err
		}
		return check(v, rec)
	}
	return f
}
