package api

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// bodyLimit bounds a request's body, and what decoding can make of it.
type bodyLimit struct {
	bytes int64
	json  model.JSONLimit
}

// The limits on a request's body. Those in bytes are Ironic's.
var (
	maxBody           = bodyLimit{1 << 20, model.JSONLimit{Values: schema.MaxValues, Widest: 10_000}}
	maxProvisionBody  = bodyLimit{64 << 20, maxBody.json}
	maxInspectionBody = bodyLimit{16 << 20, model.JSONLimit{Values: 250_000, Widest: 50_000}}
	maxBatchBody      = bodyLimit{manifest.MaxBytes, model.JSONLimit{Values: 5_000_000, Widest: manifest.MaxRecords}}
)

// body reads the request's JSON into v, and refuses members that v lacks.
func (c *call) body(limit bodyLimit, v any) error {
	data, err := c.rawBody(limit)
	if err != nil {
		return err
	}
	return schema.Decode(data, v)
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
	if shape.Depth > schema.MaxDepth {
		return nil, schema.ErrTooDeep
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

// parameters maps each query parameter of a route to its first version.
type parameters map[string]int

func (p parameters) names() []string { return slices.Sorted(maps.Keys(p)) }

func (c *call) query(allowed parameters) *schema.Params {
	q := &schema.Params{}
	if c.request.URL.RawQuery == "" {
		return q
	}
	q.Values = map[string]string{}
	for name, values := range c.request.URL.Query() {
		since, known := allowed[name]
		if !known {
			names := allowed.names()
			q.Note(model.Invalid.Errorf("The parameter %q is unknown; there are: %s.%s", model.Shorten(name, 80), model.Join(names), model.Suggest(name, names)))
		}
		q.Note(c.needs(since, "The parameter "+name))
		q.Values[name] = strings.Join(values, ",")
	}
	return q
}

// bodyIfAny is body for a request that may have none.
func (c *call) bodyIfAny(v any) error {
	data, err := c.rawBody(maxBody)
	if err != nil || len(data) == 0 {
		return err
	}
	return schema.Decode(data, v)
}
