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
			{name: "conductor_group", show: func(b []byte, _ *call, h *model.Conductor) []byte { return appendText(b, h.Group) }},
			{name: "alive", columns: []string{"alive_until"}, show: func(b []byte, _ *call, h *model.Conductor) []byte {
				return strconv.AppendBool(b, time.Now().Before(h.AliveUntil))
			}},
			{name: "drivers", show: func(b []byte, _ *call, h *model.Conductor) []byte {
				return appendJSON(b, append([]string{}, h.Drivers...))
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

func (a *API) showConductor(b []byte, _ *call, n *model.Node) []byte {
	if conductor := a.Store.Roster().Conductor(n); conductor != nil {
		return appendText(b, conductor.Host)
	}
	return append(b, null...)
}

// hostsByDriver lists the live servers that offer each hardware type.
func (a *API) hostsByDriver(c *call) (map[string][]string, error) {
	conductors, err := store.Conductors.Where(c.read())
	self := a.Store.Roster().Self
	hosts := map[string][]string{}
	for _, name := range self.Drivers {
		hosts[name] = []string{self.Host}
	}
	for _, h := range conductors {
		if h.UUID != self.Host && time.Now().Before(h.AliveUntil) {
			for _, name := range h.Drivers {
				hosts[name] = append(hosts[name], h.UUID)
			}
		}
	}
	return hosts, err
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
