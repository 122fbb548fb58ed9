package api

import (
	"net/http"
	"strconv"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// conductorRoutes show the servers, and the shards by which clients divide the nodes.
func (a *API) conductorRoutes() []route {
	conductors := &resource[model.Conductor]{
		plural: "conductors", since: 49, keyedByName: true, table: store.Conductors,
		record: func(h *model.Conductor) *model.Record { return &h.Record },
		brief:  []string{"hostname", "conductor_group", "alive"},
		fields: []field[model.Conductor]{
			textField("hostname", 0, func(h *model.Conductor) *string { return &h.UUID }).storedIn("uuid"),
			timeField("created_at", func(h *model.Conductor) time.Time { return h.CreatedAt }),
			timeField("updated_at", func(h *model.Conductor) time.Time { return h.UpdatedAt }),
			constantField[model.Conductor]("conductor_group", `""`),
			{name: "alive", columns: []string{"alive_until"}, show: func(b []byte, _ *call, h *model.Conductor) []byte {
				return strconv.AppendBool(b, time.Now().Before(h.AliveUntil))
			}},
			// The servers of one database are equal, so this one speaks for all.
			{name: "drivers", columns: []string{}, show: func(b []byte, _ *call, _ *model.Conductor) []byte {
				names := []string{}
				for _, h := range a.Machines.Registry {
					names = append(names, h.Name)
				}
				return appendJSON(b, names)
			}},
		},
	}
	return []route{
		get("/v1/conductors", conductors.since, func(c *call) error { return conductors.list(c, false) }),
		get("/v1/conductors/{ident}", conductors.since, func(c *call) error {
			conductor, err := store.Conductors.GetBy(c.read(), "uuid", c.path("ident"))
			if err != nil {
				return err
			}
			return conductors.answer(c, http.StatusOK, conductor, c.query(parameters{"fields": 0}))
		}),
		get("/v1/shards", 82, listShards),
	}
}

func listShards(c *call) error {
	shards, err := c.read().Shards()
	if err != nil {
		return err
	}
	if len(shards) > 0 && shards[0].Name == "" {
		shards[0].Name = "None" // Ironic's name for the nodes that are in no shard.
	}
	return c.ok(map[string][]model.Shard{"shards": shards})
}
