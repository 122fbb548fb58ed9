package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// maxPatchOps bounds the time for which a patch holds the database's writer.
const maxPatchOps = 500

// patchOp is one operation of a JSON Patch, of the three kinds that Ironic has.
type patchOp struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

type patch []patchOp

// field returns the name of the top-level field that the operation is in.
func (op patchOp) field() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(op.Path, "/"), "/")
	return name
}

func (p patch) touches(name string) bool {
	return slices.ContainsFunc(p, func(op patchOp) bool { return op.field() == name })
}

func (p patch) check() error {
	if p == nil {
		return model.Invalid.Errorf("Expected a list.")
	}
	if len(p) > maxPatchOps {
		return model.Invalid.Errorf("A patch can have at most %d operations.", maxPatchOps)
	}
	for i, op := range p {
		switch {
		case op.Op != "add" && op.Op != "replace" && op.Op != "remove":
			return model.Invalid.Errorf("The op of patch operation %d must be add, replace or remove.", i+1)
		case !strings.HasPrefix(op.Path, "/") || strings.HasSuffix(op.Path, "/") || strings.Contains(op.Path, "//"):
			return model.Invalid.Errorf("The path of patch operation %d must look like /field or /field/key.", i+1)
		case op.Op != "remove" && op.Value == nil:
			return model.Invalid.Errorf("Patch operation %d needs a value.", i+1)
		}
	}
	return nil
}

// applyTo returns the value of one field after the operations that are in it.
func (p patch) applyTo(name string, value []byte) ([]byte, error) {
	options := jsonpatch.NewApplyOptions()
	options.SupportNegativeIndices, options.EscapeHTML = false, false
	var inner patch
	for _, op := range p {
		switch {
		case op.field() != name:
		case op.Path != "/"+name:
			op.Path = strings.TrimPrefix(op.Path, "/"+name)
			inner = append(inner, op)
		case op.Op == "remove":
			value, inner = []byte(null), nil
		default:
			value, inner = op.Value, nil
		}
	}
	if len(inner) == 0 {
		return value, nil
	}
	if string(value) == null {
		value = []byte("{}")
	}
	decoded, err := jsonpatch.DecodePatch(appendJSON(nil, inner))
	if err == nil && (value[0] == '{' || value[0] == '[') {
		if value, err = decoded.ApplyWithOptions(value, options); err == nil {
			return value, nil
		}
	}
	// The library's message may quote a value, which may be a secret.
	var paths []string
	for _, op := range inner {
		paths = append(paths, op.Op+" /"+name+op.Path)
	}
	return nil, model.Invalid.Errorf("The patch could not be applied, because a path does not exist: %s.", model.Shorten(model.Join(paths), 400))
}

func (r *resource[T]) patch(c *call) error {
	q := c.query(r.patchParameters)
	ident, err := r.ident(c)
	if q.note(err); q.err != nil {
		return q.err
	}
	var p patch
	if err := c.body(maxBody, &p); err != nil {
		return err
	}
	if err := p.check(); err != nil {
		return err
	}
	touched, err := r.touchedBy(c, p)
	if err != nil {
		return err
	}
	rec, err := r.update(c, q, ident, p, touched)
	if err != nil {
		return err
	}
	return r.answer(c, http.StatusOK, rec, &query{})
}

// update applies a patch to the record as it is in the transaction, so that
// concurrent patches of different keys are all kept.
func (r *resource[T]) update(c *call, q *query, ident string, p patch, touched []field[T]) (*T, error) {
	return r.keeper.Update(c.ctx(), ident, func(reader store.Reader, rec *T) error {
		if err := c.permitPatch(rec, p); err != nil {
			return err
		}
		apply := func() error {
			if err := applyPatch(c, p, touched, rec); err != nil {
				return err
			}
			return c.permitPatched(reader, rec, p)
		}
		if r.aroundPatch != nil {
			return r.aroundPatch(c, q, reader, rec, p, apply)
		}
		return apply()
	})
}

// touchedBy returns the fields that a patch changes, if it may change them all.
func (r *resource[T]) touchedBy(c *call, p patch) ([]field[T], error) {
	var touched []field[T]
	for _, op := range p {
		f, err := r.field(c, op.field())
		switch {
		case f.name != "" && f.access&onPatch == 0:
			return nil, model.Invalid.Errorf("The field %s cannot be patched.", f.name)
		case err != nil:
			return nil, err
		case strings.Contains(op.Path, "~") && c.version < patchEscapes:
			return nil, model.Invalid.Errorf("%s", c.needs(patchEscapes, "A path with ~0 or ~1").Error())
		}
		if !slices.ContainsFunc(touched, func(t field[T]) bool { return t.name == f.name }) {
			touched = append(touched, f)
		}
	}
	return touched, nil
}

func applyPatch[T any](c *call, p patch, touched []field[T], rec *T) error {
	for _, f := range touched {
		var before []byte
		if f.patchable != nil {
			before = f.patchable(rec)
		} else {
			before = f.show(nil, c, rec)
		}
		after, err := p.applyTo(f.name, before)
		if err == nil {
			err = f.assign(c, rec, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
