package rules

import (
	"encoding/json"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// fields lets rules read and write one kind of record through its declaration,
// so that they can do nothing that a client could not.
type fields[T any] struct {
	resource *schema.Resource[T]
	// frozen are the fields that a client can patch and a rule cannot.
	frozen []string
	view   *schema.View
}

func (e *Engine) nodeFields() fields[model.Node] {
	view := schema.Unrestricted()
	view.Conductor = e.Conductor
	return fields[model.Node]{resource: schema.Nodes, view: view}
}

func portFields() fields[model.Port] {
	return fields[model.Port]{resource: schema.Ports, frozen: []string{"address", "node_uuid", "portgroup_uuid"}, view: schema.Unrestricted()}
}

// show returns a field's JSON, or nil if there is no such field.
func (fs fields[T]) show(rec *T, name string) json.RawMessage {
	f, err := fs.resource.Field(fs.view, name)
	if err != nil {
		return nil
	}
	return f.Show(nil, fs.view, rec)
}

// writable returns the reason, if any, why a rule cannot set a field.
func (fs fields[T]) writable(name string) error {
	f, err := fs.resource.Field(fs.view, name)
	if err == nil && (f.Access&schema.OnPatch == 0 || slices.Contains(fs.frozen, name)) {
		return model.Invalid.Errorf("A rule cannot set the field %s.", name)
	}
	return err
}

// set replaces a field; null resets it.
func (fs fields[T]) set(rec *T, name string, value json.RawMessage) error {
	f, err := fs.resource.Field(fs.view, name)
	if err != nil {
		return err
	}
	return f.Set(fs.view, rec, value)
}
