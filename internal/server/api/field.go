package api

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/ingot-metal/ingot/internal/model"
)

// access says how a client may set a field.
type access int

const (
	onCreate access = 1 << iota
	onPatch
	writable = onCreate | onPatch
)

// field is one row of a resource's table: all that the API knows of a field.
type field[T any] struct {
	name  string
	since int
	// kind is the JSON type, where the field of an empty record would not show it.
	kind string
	// rule, if set, is the one that a caller needs to see the field.
	rule string
	// columns are the stored ones that the field is made from; nil means the
	// one of the same name.
	columns []string
	// show appends the field's JSON.
	show func(b []byte, c *call, rec *T) []byte
	// patchable, if set, replaces show as the document that a patch applies to.
	patchable func(rec *T) []byte
	// parse sets the field; null resets it.
	parse  func(c *call, rec *T, raw json.RawMessage) error
	access access
	// required fields cannot be left out or null.
	required bool
	// fullOnly fields are links to other routes, which cannot be selected.
	fullOnly bool
	// standsFor is set for another way to give that field at creation, which is
	// never shown.
	standsFor string
}

func (f field[T]) from(version int) field[T] {
	f.since = version
	return f
}

func (f field[T]) set(how access) field[T] {
	f.access = how
	return f
}

func (f field[T]) mandatory() field[T] {
	f.required = true
	return f
}

func (f field[T]) storedIn(columns ...string) field[T] {
	f.columns = append([]string{}, columns...)
	return f
}

func (f field[T]) insteadOf(name string) field[T] {
	f.standsFor, f.access = name, onCreate
	return f
}

// filled refuses the empty string, which would otherwise mean null.
func (f field[T]) filled() field[T] {
	parse := f.parse
	f.parse = func(c *call, rec *T, raw json.RawMessage) error {
		if string(raw) == `""` {
			return model.Invalid.Errorf("A non-empty value is required.")
		}
		return parse(c, rec, raw)
	}
	return f
}

// checked adds a test of the record after the field has been set.
func (f field[T]) checked(check func(c *call, rec *T) error) field[T] {
	parse := f.parse
	f.parse = func(c *call, rec *T, raw json.RawMessage) error {
		if err := parse(c, rec, raw); err != nil {
			return err
		}
		return check(c, rec)
	}
	return f
}

const null = "null"

// appendEscaped appends the inside of a JSON string.
func appendEscaped(b []byte, s string) []byte {
	for i := range len(s) {
		if ch := s[i]; ch-' ' >= utf8.RuneSelf-' ' || ch == '"' || ch == '\\' {
			quoted, _ := json.Marshal(s) // A string can always be encoded.
			return append(b, quoted[1:len(quoted)-1]...)
		}
	}
	return append(b, s...)
}

func appendText(b []byte, s string) []byte { return append(appendEscaped(append(b, '"'), s), '"') }

func appendOptional(b []byte, s string) []byte {
	if s == "" {
		return append(b, null...)
	}
	return appendText(b, s)
}

func appendTime(b []byte, t time.Time) []byte {
	if t.IsZero() {
		return append(b, null...)
	}
	// The layout RFC3339 has a fast path. Its Z gives way to six digits.
	b = t.UTC().AppendFormat(append(b, '"'), time.RFC3339)
	point := len(b) - 1
	b = strconv.AppendInt(b[:point], int64(1e6+t.Nanosecond()/1e3), 10)
	b[point] = '.'
	return append(b, `+00:00"`...)
}

// timestamp is a time in Ironic's format; the zero time is null.
type timestamp time.Time

func (t timestamp) MarshalJSON() ([]byte, error) { return appendTime(nil, time.Time(t)), nil }

// optional is a string that is null when empty.
type optional string

func (s optional) MarshalJSON() ([]byte, error) { return appendOptional(nil, string(s)), nil }

func appendJSON(b []byte, v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("api: cannot encode a field: " + err.Error())
	}
	return append(b, data...)
}

// links are the two links to a path, which starts after /v1.
func (c *call) links(path string) json.RawMessage { return c.appendLinks(nil, path) }

func (c *call) appendLinks(b []byte, path ...string) []byte {
	if c.linkStart == "" {
		c.linkStart = string(appendEscaped([]byte(`{"href":"`), c.baseURL()))
	}
	b = append(append(append(b, '['), c.linkStart...), "/v1"...)
	from := len(b)
	for _, part := range path {
		b = appendEscaped(b, part)
	}
	escaped := b[from:]
	b = append(append(append(b, `","rel":"self"},`...), c.linkStart...), escaped...)
	return append(b, `","rel":"bookmark"}]`...)
}

func textField[T any, S ~string](name string, limit int, of func(*T) *S) field[T] {
	return field[T]{
		name: name, kind: "string",
		show: func(b []byte, _ *call, rec *T) []byte { return appendOptional(b, string(*of(rec))) },
		parse: func(_ *call, rec *T, raw json.RawMessage) error {
			var s string
			if err := decode(raw, &s); err != nil {
				return err
			}
			if utf8.RuneCountInString(s) > limit {
				return model.Invalid.Errorf("It is longer than %d characters.", limit)
			}
			*of(rec) = S(s)
			return nil
		},
	}
}

func uuidField[T any](name string, of func(*T) *string) field[T] {
	return textField(name, 255, of).checked(func(_ *call, rec *T) error {
		id, ok := model.ParseUUID(*of(rec))
		if !ok && *of(rec) != "" {
			return model.Invalid.Errorf("Expected a UUID.")
		}
		*of(rec) = id
		return nil
	})
}

func flagField[T any](name string, of func(*T) *bool) field[T] {
	return field[T]{
		name: name,
		show: func(b []byte, _ *call, rec *T) []byte { return strconv.AppendBool(b, *of(rec)) },
		parse: func(_ *call, rec *T, raw json.RawMessage) error {
			var value *looseBool
			err := decode(raw, &value)
			*of(rec) = value != nil && bool(*value)
			return err
		},
	}
}

func optionalFlagField[T any](name string, of func(*T) **bool) field[T] {
	return field[T]{
		name: name, kind: "boolean",
		show: func(b []byte, _ *call, rec *T) []byte {
			if *of(rec) == nil {
				return append(b, null...)
			}
			return strconv.AppendBool(b, **of(rec))
		},
		parse: func(_ *call, rec *T, raw json.RawMessage) error {
			var value *looseBool
			err := decode(raw, &value)
			*of(rec) = (*bool)(value)
			return err
		},
	}
}

// maxObject bounds what a series of patches can make one field grow to.
const maxObject = 4 << 20

// objectField masks the logins of URLs, and keeps one that is written back so.
func objectField[T any](name string, of func(*T) *model.Object) field[T] {
	return field[T]{
		name:      name,
		show:      func(b []byte, _ *call, rec *T) []byte { return append(b, of(rec).LoginsMasked().JSON()...) },
		patchable: func(rec *T) []byte { return []byte(of(rec).JSON()) },
		parse: func(_ *call, rec *T, raw json.RawMessage) error {
			if len(raw) > maxObject {
				return model.TooLarge.Errorf("It would be larger than %d MiB.", maxObject>>20)
			}
			if model.MeasureJSON(raw).Values > maxBody.json.Values {
				return model.TooLarge.Errorf("It would hold more than %d values.", maxBody.json.Values)
			}
			before := *of(rec)
			if err := decode(raw, of(rec)); err != nil {
				return err
			}
			*of(rec) = of(rec).URLsUnmasked(before)
			return of(rec).CheckURLs()
		},
	}
}

// fetchedObjectField is for an object whose URLs are fetched, and may be signed.
func fetchedObjectField[T any](name string, of func(*T) *model.Object) field[T] {
	f := objectField(name, of)
	f.show = func(b []byte, _ *call, rec *T) []byte { return append(b, of(rec).URLsMasked().JSON()...) }
	return f
}

func timeField[T any](name string, of func(*T) time.Time) field[T] {
	return field[T]{name: name, kind: "string", show: func(b []byte, _ *call, rec *T) []byte { return appendTime(b, of(rec)) }}
}

func traitsField[T any](of func(*T) *[]string) field[T] {
	return field[T]{
		name: "traits",
		show: func(b []byte, _ *call, rec *T) []byte {
			if len(*of(rec)) == 0 {
				return append(b, "[]"...)
			}
			return appendJSON(b, *of(rec))
		},
		parse: func(_ *call, rec *T, raw json.RawMessage) error {
			var traits []string
			err := decode(raw, &traits)
			*of(rec) = slices.Compact(slices.Sorted(slices.Values(traits)))
			return err
		},
	}
}

// constantField has the same JSON in every record.
func constantField[T any](name, value string) field[T] {
	return field[T]{name: name, columns: []string{}, show: func(b []byte, _ *call, _ *T) []byte { return append(b, value...) }}
}

// linkField links to a route below a record, as "ports" does.
func linkField[T any](name, plural string, record func(*T) *model.Record) field[T] {
	before, after := "/"+plural+"/", "/"+name
	return field[T]{
		name: name, columns: []string{}, fullOnly: true,
		show: func(b []byte, c *call, rec *T) []byte { return c.appendLinks(b, before, record(rec).UUID, after) },
	}
}

// recordFields are the fields that every resource has.
func recordFields[T any](record func(*T) *model.Record) []field[T] {
	return []field[T]{
		uuidField("uuid", func(rec *T) *string { return &record(rec).UUID }).set(onCreate),
		timeField("created_at", func(rec *T) time.Time { return record(rec).CreatedAt }),
		timeField("updated_at", func(rec *T) time.Time { return record(rec).UpdatedAt }),
	}
}
