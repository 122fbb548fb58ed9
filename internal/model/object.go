package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Object is an open-ended JSON object, such as driver_info, held as compact
// text. It is immutable and comparable, and can be spliced into a reply
// without being decoded. The zero value is the empty object.
type Object string

// NewObject encodes v, a map or struct that is known to be encodable.
func NewObject(v any) Object {
	var o Object
	if err := o.UnmarshalJSON(mustEncode(v)); err != nil {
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
	switch text := buf.String(); {
	case text == "null" || text == "{}":
		*o = ""
	case text[0] == '{':
		*o = Object(text)
	default:
		return Invalid.Errorf("expected a JSON object")
	}
	return nil
}

// Decode fills v from the object.
func (o Object) Decode(v any) error { return json.Unmarshal([]byte(o.JSON()), v) }

// Fields returns the members, in a map that the caller may change.
func (o Object) Fields() map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	if o != "" {
		_ = o.Decode(&fields) // An Object always holds a valid object.
	}
	return fields
}

// Raw returns the JSON of one member, or nil if it is absent or null.
func (o Object) Raw(key string) json.RawMessage {
	// Most look-ups miss; a key can hide from a text search only behind an escape.
	if !strings.Contains(string(o), key) && !strings.Contains(string(o), `\`) {
		return nil
	}
	if raw := o.Fields()[key]; string(raw) != "null" {
		return raw
	}
	return nil
}

// Has reports whether the member is present and not null.
func (o Object) Has(key string) bool { return o.Raw(key) != nil }

// Text returns a string member, the JSON text of any other, or "" if absent.
func (o Object) Text(key string) string {
	raw := o.Raw(key)
	var s string
	if json.Unmarshal(raw, &s) == nil {
		return s
	}
	return string(raw)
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
