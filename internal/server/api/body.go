package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
)

// bodyLimit bounds a request's body, and what decoding can make of it.
type bodyLimit struct {
	bytes int64
	json  model.JSONLimit
}

// The limits on a request's body. Those in bytes are Ironic's.
var (
	maxBody           = bodyLimit{1 << 20, model.JSONLimit{Values: 100_000, Widest: 10_000}}
	maxProvisionBody  = bodyLimit{64 << 20, maxBody.json}
	maxInspectionBody = bodyLimit{16 << 20, model.JSONLimit{Values: 250_000, Widest: 50_000}}
	maxBatchBody      = bodyLimit{manifest.MaxBytes, model.JSONLimit{Values: 5_000_000, Widest: manifest.MaxRecords}}
)

const maxDepth = 25

// body reads the request's JSON into v, and refuses members that v lacks.
func (c *call) body(limit bodyLimit, v any) error {
	data, err := c.rawBody(limit)
	if err != nil {
		return err
	}
	return decode(data, v)
}

// rawBody returns the request's body, if it is within the limit.
func (c *call) rawBody(limit bodyLimit) ([]byte, error) {
	data, err := c.readBody(limit.bytes)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, model.TooLarge.Errorf("The request's body is larger than the limit of %d MiB.", limit.bytes>>20)
	}
	if model.KindOf(err) != "" {
		return nil, err
	}
	if err != nil {
		return nil, model.Invalid.Errorf("The request's body could not be read: %w", err)
	}
	shape := model.MeasureJSON(data)
	if shape.Depth > maxDepth {
		return nil, errTooDeep
	}
	if err := limit.json.Check(shape); err != nil {
		return nil, model.TooLarge.Errorf("The request's body %w.", err)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))), nil
}

// readBody reads past the start of a large body only once it has a place in the budget.
func (c *call) readBody(limit int64) ([]byte, error) {
	size := c.request.ContentLength
	if size > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	if size < 0 {
		size = limit
	}
	body := http.MaxBytesReader(c.ResponseWriter, c.request.Body, limit)
	start, err := io.ReadAll(io.LimitReader(body, smallBody+1))
	if err != nil || len(start) <= smallBody {
		return start, err
	}
	if err := c.reserveBody(size); err != nil {
		return nil, err
	}
	return io.ReadAll(io.MultiReader(bytes.NewReader(start), body))
}

var errTooDeep = model.Invalid.Errorf("The JSON is nested more than %d levels deep.", maxDepth)

func decode(data []byte, v any) error {
	switch {
	case len(data) == 0:
		return model.Invalid.Errorf("The request needs a JSON body.")
	case !utf8.Valid(data):
		return model.Invalid.Errorf("The request's body is not UTF-8.")
	case model.MeasureJSON(data).Depth > maxDepth:
		return errTooDeep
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
