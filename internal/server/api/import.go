package api

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// importedNodes can parse the fields that no single request sets.
func (a *API) importedNodes() *resource[model.Node] {
	nodes := a.nodes()
	times := map[string]func(*model.Node) *time.Time{
		"provision_updated_at":   func(n *model.Node) *time.Time { return &n.StateChangedAt },
		"inspection_started_at":  func(n *model.Node) *time.Time { return &n.InspectionStartedAt },
		"inspection_finished_at": func(n *model.Node) *time.Time { return &n.InspectionFinishedAt },
	}
	for i, f := range nodes.fields {
		if f.name == "provision_state" {
			nodes.fields[i].parse = func(_ *call, n *model.Node, raw json.RawMessage) error { return decode(raw, &n.State) }
		}
		if of := times[f.name]; of != nil {
			nodes.fields[i].parse = func(_ *call, n *model.Node, raw json.RawMessage) error {
				var t time.Time
				err := decode(raw, &t)
				*of(n) = t.UTC().Truncate(time.Microsecond)
				return err
			}
		}
	}
	return nodes
}

// fitNode makes a node of another service safe to hold.
func (a *API) fitNode(it *item, old, n *model.Node) error {
	if old != nil && !a.Fleet.Nodes.Follows(old, n) {
		it.kept = true
		it.dropNotes()
		it.note("", "Ingot has enrolled or worked on this node, so it and its parts stay as they are.")
		return nil
	}
	if old != nil && (n.InstanceUUID != old.InstanceUUID || !n.StateChangedAt.Equal(old.StateChangedAt)) {
		// The stored secrets may be those of the tenant before.
		n.InstanceInfo = asObject(it.mergeMembers("instance_info", "", it.Fields.Object("instance_info"), true))
	}
	replaced, vital := a.Fleet.Nodes.Fit(n)
	for _, sentence := range replaced {
		it.note("", sentence)
	}
	var reason string
	switch {
	case slices.ContainsFunc(it.missing, func(name string) bool { return strings.HasPrefix(name, "driver_info.") }):
		reason = "Imported without a secret of its driver_info."
	case vital:
		reason = "Imported with other interfaces than it had."
	default:
		return nil
	}
	// With no fault, nothing tries the BMC, whose account wrong logins could lock.
	if n.Maintenance && n.MaintenanceReason != "" {
		reason = model.Shorten(reason+" Before that: "+n.MaintenanceReason, model.MaxMessage)
	}
	n.EnterMaintenance("", reason)
	it.note("", "It is put in maintenance. "+reason)
	return nil
}
