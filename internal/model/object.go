package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Object is an open-ended JSON object, such as driver_info, held as compact
// text. It is immutable and comparable, and can be spliced into a reply
// without being decoded. The zero value is the empty object.
type Object string

// NewObject encodes v, a map or struct that is known to be encodable.
func NewObject(v any) Object {
	o, err := fromCompact(string(mustEncode(v)))
	if err != nil {
		panic(fmt.Sprintf("model: %T is not an object: %v", v, err))
	}
	return o
}

func mustEncode(v any) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(fmt.Sprintf("model: cannot encode %T: %v", v, err))
	}
	return bytes.TrimSpace(buf.Bytes())
}

// JSON returns the object's text.
func (o Object) JSON() string {
	if o == "" {
		return "{}"
	}
	return string(o)
}

// MarshalJSON implements json.Marshaler.
func (o Object) MarshalJSON() ([]byte, error) { return []byte(o.JSON()), nil }

// UnmarshalJSON accepts an object, or null for the empty one.
func (o *Object) UnmarshalJSON(data []byte) error {
	var buf bytes.Buffer
	if err := json.Compact(&buf, data); err != nil {
		return err
	}
	parsed, err := fromCompact(buf.String())
	if err == nil {
		*o = parsed
	}
	return err
}

func fromCompact(text string) (Object, error) {
	switch {
	case text == "null" || text == "{}":
		return "", nil
	case text[0] == '{':
		return Object(text), nil
	}
	return "", Invalid.Errorf("expected a JSON object")
}

// members visits an object's members in order, without decoding their values.
func members(object gjson.Result, visit func(name string, key, value gjson.Result)) {
	if object.IsObject() {
		object.ForEach(func(key, value gjson.Result) bool {
			visit(unquote(key.Raw), key, value)
			return true
		})
	}
}

// unquote reads a JSON string exactly as encoding/json does.
func unquote(raw string) (text string) {
	if !strings.Contains(raw, `\`) && utf8.ValidString(raw) {
		return raw[1 : len(raw)-1]
	}
	_ = json.Unmarshal([]byte(raw), &text) // It comes from a valid object.
	return text
}

// Decode fills v from the object.
func (o Object) Decode(v any) error { return json.Unmarshal([]byte(o.JSON()), v) }

// Fields returns the members, in a map that the caller may change.
func (o Object) Fields() map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	members(gjson.Parse(string(o)), func(name string, _, value gjson.Result) { fields[name] = json.RawMessage(value.Raw) })
	return fields
}

// Members returns the JSON of each member. It copies none of them.
func (o Object) Members() map[string]string {
	all := map[string]string{}
	members(gjson.Parse(string(o)), func(name string, _, value gjson.Result) { all[name] = value.Raw })
	return all
}

// raw returns the JSON of one member, or "" if it is absent or null.
func (o Object) raw(key string) (found string) {
	// Most look-ups miss; a key can hide from a text search only behind an escape.
	if !strings.Contains(string(o), key) && !strings.Contains(string(o), `\`) {
		return ""
	}
	members(gjson.Parse(string(o)), func(name string, _, value gjson.Result) {
		if name == key {
			found = value.Raw
		}
	})
	if found == "null" {
		return ""
	}
	return found
}

// Raw returns the JSON of one member, or nil if it is absent or null.
func (o Object) Raw(key string) json.RawMessage {
	if raw := o.raw(key); raw != "" {
		return json.RawMessage(raw)
	}
	return nil
}

// Has reports whether the member is present and not null.
func (o Object) Has(key string) bool { return o.raw(key) != "" }

// Text returns a string member, the JSON text of any other, or "" if absent.
func (o Object) Text(key string) string { return TextOf(o.raw(key)) }

// TextOf is Text for the JSON of one member.
func TextOf(raw string) string {
	switch {
	case raw == "null":
		return ""
	case strings.HasPrefix(raw, `"`):
		return unquote(raw)
	}
	return raw
}

// Object returns a member that is an object, or the empty object.
func (o Object) Object(key string) Object {
	var inner Object
	if raw := o.Raw(key); raw != nil && inner.UnmarshalJSON(raw) != nil {
		return ""
	}
	return inner
}

// Bool reads a member as ParseBool does, or returns fallback if it is absent.
func (o Object) Bool(key string, fallback bool) (bool, error) {
	text := o.Text(key)
	if text == "" {
		return fallback, nil
	}
	value, err := ParseBool(text)
	if err != nil {
		return false, Invalid.Errorf("%s: %w", key, err)
	}
	return value, nil
}

// Int reads a whole number or its text, or returns fallback if it is absent.
func (o Object) Int(key string, fallback int) (int, error) {
	text := o.Text(key)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return 0, Invalid.Errorf("%s: %q is not a whole number", key, text)
	}
	return value, nil
}

// With returns a copy in which key is set to value.
func (o Object) With(key string, value any) Object {
	fields := o.Fields()
	fields[key] = mustEncode(value)
	return NewObject(fields)
}

// Merge returns a copy in which the members of other replace those of o.
func (o Object) Merge(other Object) Object {
	if o == "" || other == "" {
		return o + other
	}
	fields := o.Fields()
	_ = other.Decode(&fields) // An Object always holds a valid object.
	return NewObject(fields)
}

// Without returns a copy that lacks the keys.
func (o Object) Without(keys ...string) Object {
	fields := o.Fields()
	before := len(fields)
	for _, key := range keys {
		delete(fields, key)
	}
	if len(fields) == before {
		return o
	}
	return NewObject(fields)
}

// ParseBool reads the spellings of a boolean that Ironic accepts, in any case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, Invalid.Errorf("%q is neither true nor false", text)
}
