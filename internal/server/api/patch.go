package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model/schema"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/ingot-metal/ingot/internal/model"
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

// reachedMembers returns the members of a field that the patch changes a part of.
func (p patch) reachedMembers(field string, value model.Object) model.Object {
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	reached := map[string]json.RawMessage{}
	for _, op := range p {
		path := strings.Split(op.Path, "/")
		if op.field() != field || len(path) <= 3 {
			continue
		}
		if key := unescape.Replace(path[2]); value.Has(key) {
			reached[key] = value.Raw(key)
		}
	}
	return model.NewObject(reached)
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
			value, inner = []byte(schema.Null), nil
		default:
			value, inner = op.Value, nil
		}
	}
	if len(inner) == 0 {
		return value, nil
	}
	if string(value) == schema.Null {
		value = []byte("{}")
	}
	decoded, err := jsonpatch.DecodePatch(schema.AppendJSON(nil, inner))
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
	q := c.query(r.hooks.patchParameters)
	ident, err := r.ident(c)
	if q.Note(err); q.Err != nil {
		return q.Err
	}
	var p patch
	if err := c.body(maxBody, &p); err != nil {
		return err
	}
	if err := p.check(); err != nil {
		return err
	}
	touched, err := touchedBy(r.Resource, c.view(), p)
	if err != nil {
		return err
	}
	rec, err := r.update(c, q, ident, p, touched)
	if err != nil {
		return err
	}
	return r.answer(c, http.StatusOK, rec, &schema.Params{})
}

// update applies a patch to the record as it is in the transaction, so that
// concurrent patches of different keys are all kept.
func (r *resource[T]) update(c *call, q *schema.Params, ident string, p patch, touched []*schema.Field[T]) (*T, error) {
	return r.keeper.Update(c.ctx(), c.tx, ident, func(tx fleet.Tx, rec *T) error {
		c := c.within(tx)
		if err := r.permitPatch(c, rec, p); err != nil {
			return err
		}
		apply := func() error {
			if err := applyPatch(c.view(), p, touched, rec); err != nil {
				return err
			}
			return r.permitPatched(c, rec, p)
		}
		if r.hooks.aroundPatch != nil {
			return r.hooks.aroundPatch(c, q, rec, p, apply)
		}
		return apply()
	})
}

// touchedBy returns the fields that a patch changes, if all of them can be patched.
func touchedBy[T any](r *schema.Resource[T], view *schema.View, p patch) ([]*schema.Field[T], error) {
	var touched []*schema.Field[T]
	for _, op := range p {
		f, err := r.Field(view, op.field())
		switch {
		case f != nil && f.Access&schema.OnPatch == 0:
			return nil, model.Invalid.Errorf("The field %s cannot be patched.", f.Name)
		case err != nil:
			return nil, err
		case strings.Contains(op.Path, "~") && view.Version < patchEscapes:
			return nil, model.Invalid.Errorf("%s", view.Needs(patchEscapes, "A path with ~0 or ~1").Error())
		}
		if !slices.Contains(touched, f) {
			touched = append(touched, f)
		}
	}
	return touched, nil
}

func applyPatch[T any](view *schema.View, p patch, touched []*schema.Field[T], rec *T) error {
	for _, f := range touched {
		after, err := p.applyTo(f.Name, f.InClear(view, rec))
		if err != nil {
			return err
		}
		if err := f.Set(view, rec, after); err != nil {
			return err
		}
	}
	return nil
}
