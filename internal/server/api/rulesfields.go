package api

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/inspection"
	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/model"
)

// Inspection checks the settings of inspection and returns its processor. It
// is made here because rules read and write through the API's tables of fields.
func (a *API) Inspection() (*inspection.Processor, error) {
	if err := a.Fleet.Agents.CheckDiscovery(); err != nil {
		return nil, err
	}
	return inspection.New(a.Config.Inspection, &rules.Engine{
		Node:        ruleFields[model.Node]{a, a.nodes(), nil},
		Port:        ruleFields[model.Port]{a, a.ports(), []string{"address", "node_uuid", "portgroup_uuid"}},
		MaskSecrets: a.Config.InspectionRules.MaskSecrets, Log: a.Log,
	}, a.Fleet.Agents.Guards())
}

// ruleFields implements rules.Fields.
type ruleFields[T any] struct {
	api      *API
	resource *resource[T]
	// frozen are the fields that a client can patch and a rule cannot.
	frozen []string
}

// field also returns a call of the newest version, which has no client.
func (r ruleFields[T]) field(name string) (field[T], *call, error) {
	c := &call{api: r.api, request: &http.Request{}, version: maxVersion}
	f, err := r.resource.field(c, name)
	return f, c, err
}

func (r ruleFields[T]) Show(rec *T, name string) json.RawMessage {
	f, c, err := r.field(name)
	if err != nil {
		return nil
	}
	return f.show(nil, c, rec)
}

func (r ruleFields[T]) Writable(name string) error {
	f, _, err := r.field(name)
	if err == nil && (f.access&onPatch == 0 || slices.Contains(r.frozen, name)) {
		err = model.Invalid.Errorf("A rule cannot set the field %s.", name)
	}
	return err
}

func (r ruleFields[T]) Set(rec *T, name string, value json.RawMessage) error {
	f, c, err := r.field(name)
	if err != nil {
		return err
	}
	return f.assign(c, rec, value)
}
