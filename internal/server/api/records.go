package api

import (
	"net/http"
	"strconv"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// recordRoutes serve what Ingot has recorded about a node.
func (a *API) recordRoutes() []route {
	history := historyResource()
	return []route{
		get("/v1/nodes/{ident}/history", 78, onNode(func(c *call, n *model.Node) error {
			return history.list(c, false, store.Equal("node_uuid", n.UUID))
		})),
		get("/v1/nodes/{ident}/history/{event}", 78, onNode(func(c *call, n *model.Node) error {
			events, err := store.History.Where(c.read(), store.Equal("node_uuid", n.UUID), store.Equal("uuid", c.path("event")))
			if err != nil {
				return err
			} else if len(events) == 0 {
				return model.NotFound.Errorf("Node history record %s could not be found.", model.Shorten(c.path("event"), 80))
			}
			return history.answer(c, http.StatusOK, events[0], &query{})
		})),
		get("/v1/nodes/{ident}/inventory", 81, onNode(func(c *call, n *model.Node) error {
			inventory, found, err := store.Inventories.Get(c.read(), n.UUID)
			if err != nil {
				return err
			} else if !found {
				return model.NotFound.Errorf("Node %s has no inventory; inspect it first.", n.Label())
			}
			inventory.Inventory, inventory.PluginData = inventory.Inventory.LoginsMasked(), inventory.PluginData.LoginsMasked()
			return c.ok(inventory)
		})),
	}
}

func historyResource() *resource[model.Event] {
	record := func(e *model.Event) *model.Record { return &e.Record }
	return &resource[model.Event]{
		plural: "history", table: store.History, record: record,
		brief: []string{"uuid", "created_at", "severity", "event"},
		fields: []field[model.Event]{
			uuidField("uuid", func(e *model.Event) *string { return &e.UUID }),
			timeField("created_at", func(e *model.Event) time.Time { return e.CreatedAt }),
			textField("severity", 0, func(e *model.Event) *model.Severity { return &e.Severity }),
			textField("event_type", 0, func(e *model.Event) *string { return &e.Type }),
			textField("event", 0, func(e *model.Event) *string { return &e.Text }),
			textField("conductor", 0, func(e *model.Event) *string { return &e.Host }),
			textField("user", 0, func(e *model.Event) *string { return &e.Actor.User }).storedIn("user_name"),
			textField("project", 0, func(e *model.Event) *string { return &e.Actor.Project }).from(113),
			textField("state", 0, func(e *model.Event) *lifecycle.State { return &e.State }).from(115),
			textField("target_provision_state", 0, func(e *model.Event) *lifecycle.State { return &e.TargetState }).from(115),
			field[model.Event]{name: "duration_seconds", show: func(b []byte, _ *call, e *model.Event) []byte {
				if e.Duration == 0 {
					return append(b, null...)
				}
				return strconv.AppendInt(b, int64(e.Duration.Round(time.Second).Seconds()), 10)
			}}.from(115).storedIn("duration"),
		},
		selfLinks: func(b []byte, c *call, e *model.Event) []byte {
			return appendJSON(b, []link{{c.baseURL() + "/v1/nodes/" + c.path("ident") + "/history/" + e.UUID, "self"}})
		},
	}
}
