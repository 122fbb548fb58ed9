package api

import (
	"errors"
	"time"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func (a *API) pastRoutes() []route {
	return a.nodes.about([]route{{
		pattern: "POST /ingot/v1/nodes/{ident}/import", summary: "Store the history and the inventory of an imported node",
		rule: "fleet:import", body: wire.Past{}, reply: wire.PastStored{}, handle: a.nodes.on(a.importPast),
	}})
}

func (a *API) importPast(c *call, n *model.Node) error {
	var past wire.Past
	if err := c.body(maxInspectionBody, &past); err != nil {
		return err
	}
	name := func(text string) string { return model.Shorten(text, 255) }
	var history []model.Event
	for i, e := range past.History {
		id, isUUID := model.ParseUUID(e.UUID)
		if !isUUID || e.CreatedAt.IsZero() {
			return model.Invalid.Errorf("Entry %d of the history needs a uuid and created_at.", i+1)
		}
		history = append(history, model.Event{
			Record:   model.Record{UUID: id, CreatedAt: e.CreatedAt},
			Severity: model.Severity(name(e.Severity)), Type: name(e.Type), Text: model.Shorten(model.Redact(e.Text), model.MaxMessage),
			Host: name(e.Conductor), Actor: model.Actor{User: name(e.User), Project: name(e.Project)},
			State: lifecycle.State(name(e.State)), TargetState: lifecycle.State(name(e.TargetState)),
			Duration: time.Duration(e.Seconds * float64(time.Second)),
		})
	}
	var stored wire.PastStored
	var err error
	stored.Entries, stored.Inventory, err = a.Fleet.Nodes.TakeOverPast(c.ctx(), n.UUID, history, past.Inventory)
	stored.Kept = errors.Is(err, fleet.ErrNotOnlyImported)
	if err != nil && !stored.Kept {
		return err
	}
	return c.ok(stored)
}
