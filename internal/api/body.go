package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/ingot-metal/ingot/internal/model"
)

// The limits on a request's body, which are Ironic's.
const (
	maxBody           = 1 << 20
	maxProvisionBody  = 64 << 20
	maxInspectionBody = 16 << 20
	maxDepth          = 25
)

// body reads the request's JSON into v, and refuses members that v lacks.
func (c *call) body(limit int64, v any) error {
	data, err := c.rawBody(limit)
	if err != nil {
		return err
	}
	return decode(data, v)
}

func (c *call) rawBody(limit int64) ([]byte, error) {
	var data bytes.Buffer
	var err error
	if c.request.ContentLength <= limit {
		// A client's word for the length is good for no more than a small buffer.
		data.Grow(int(min(c.request.ContentLength, 64<<10)) + bytes.MinRead)
		_, err = data.ReadFrom(http.MaxBytesReader(c.ResponseWriter, c.request.Body, limit))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || c.request.ContentLength > limit {
		return nil, model.TooLarge.Errorf("The request's body is larger than the limit of %d MiB.", limit>>20)
	} else if err != nil {
		return nil, model.Invalid.Errorf("The request's body could not be read: %w", err)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(data.Bytes(), []byte("\xef\xbb\xbf"))), nil
}

func decode(data []byte, v any) error {
	switch {
	case len(data) == 0:
		return model.Invalid.Errorf("The request needs a JSON body.")
	case !utf8.Valid(data):
		return model.Invalid.Errorf("The request's body is not UTF-8.")
	case depth(data) > maxDepth:
		return model.Invalid.Errorf("The JSON is nested more than %d levels deep.", maxDepth)
	case decodePlain(data, v):
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return explain(err)
	}
	if decoder.InputOffset() != int64(len(data)) {
		return model.Invalid.Errorf("The JSON is followed by more text at byte %d.", decoder.InputOffset())
	}
	return nil
}

// decodePlain is a short cut for the commonest values, which the decoder would
// read several times. It leaves all else to the decoder, mistakes included.
func decodePlain(data []byte, v any) bool {
	switch v := v.(type) {
	case *string:
		if data[0] == '"' && data[len(data)-1] == '"' && !bytes.Contains(data, []byte{'\\'}) && gjson.ValidBytes(data) {
			*v = string(data[1 : len(data)-1])
			return true
		}
	case *model.Object:
		if isObject(data) {
			if *v = model.Object(pretty.Ugly(data)); *v == "{}" {
				*v = ""
			}
			return true
		}
	case *map[string]json.RawMessage:
		if *v == nil && isObject(data) {
			*v = model.Object(data).Fields()
			return true
		}
	}
	return false
}

func isObject(data []byte) bool {
	return data[0] == '{' && data[len(data)-1] == '}' && gjson.ValidBytes(data)
}

// depth measures the nesting of JSON text without parsing it.
func depth(data []byte) int {
	level, deepest, quoted := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case quoted && b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case !quoted && (b == '{' || b == '['):
			level++
			deepest = max(deepest, level)
		case !quoted && (b == '}' || b == ']'):
			level--
		}
	}
	return deepest
}

// explain words a decoding error without Go's types or the client's values.
func explain(err error) error {
	if model.KindOf(err) != "" {
		return err
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return model.Invalid.Errorf("The JSON is malformed at byte %d.", e.Offset)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if e.Field == "" {
			return model.Invalid.Errorf("Expected %s.", describe(e.Type))
		}
		return model.Invalid.Errorf("The field %s must be %s.", e.Field, describe(e.Type))
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return model.Invalid.Errorf("The field %s is unknown.", model.Shorten(name, 80))
	}
	return model.Invalid.Errorf("The JSON is malformed or cut short.")
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a whole number"
	}
}

// looseBool is a boolean that may also be sent as text, such as "True".
type looseBool bool

func (b *looseBool) UnmarshalJSON(data []byte) error {
	value, err := model.ParseBool(model.Shorten(strings.Trim(string(data), `"`), 40))
	*b = looseBool(value)
	return err
}

// looseCount is a whole number, not below 0, that may also be sent as text.
type looseCount int

func (n *looseCount) UnmarshalJSON(data []byte) error {
	var value int32
	if json.Unmarshal(bytes.Trim(data, `"`), &value) != nil || value < 0 {
		return model.Invalid.Errorf("%s is not a whole number of 0 or more", model.Shorten(string(data), 40))
	}
	*n = looseCount(value)
	return nil
}

// parameters maps each query parameter of a route to its first version.
type parameters map[string]int

func (p parameters) names() []string { return slices.Sorted(maps.Keys(p)) }

// query is a request's parameters. Its methods keep the first error.
type query struct {
	values map[string]string
	err    error
}

func (c *call) query(allowed parameters) *query {
	q := &query{}
	if c.request.URL.RawQuery == "" {
		return q
	}
	q.values = map[string]string{}
	for name, values := range c.request.URL.Query() {
		since, known := allowed[name]
		if !known {
			names := allowed.names()
			q.note(model.Invalid.Errorf("The parameter %q is unknown; there are: %s.%s", model.Shorten(name, 80), model.Join(names), model.Suggest(name, names)))
		}
		q.note(c.needs(since, "The parameter "+name))
		q.values[name] = strings.Join(values, ",")
	}
	return q
}

func (q *query) note(err error) {
	if q.err == nil {
		q.err = err
	}
}

func (q *query) has(name string) bool {
	_, ok := q.values[name]
	return ok
}

func (q *query) flag(name string) bool {
	if !q.has(name) {
		return false
	}
	value, err := model.ParseBool(model.Shorten(q.values[name], 40))
	if err != nil {
		q.note(model.Invalid.Errorf("The parameter %s: %w.", name, err))
	}
	return value
}

func (q *query) uuid(name string) string {
	id, ok := model.ParseUUID(q.values[name])
	if !ok && q.has(name) {
		q.note(model.Invalid.Errorf("The parameter %s must be a UUID.", name))
	}
	return id
}

func (q *query) list(name string) []string {
	var items []string
	for item := range strings.SplitSeq(q.values[name], ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
		if len(items) > maxListItems {
			q.note(model.Invalid.Errorf("The parameter %s has more than %d items.", name, maxListItems))
			break
		}
	}
	return items
}

const maxListItems = 1024
