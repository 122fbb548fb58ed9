package api

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

func (a *API) allocations() *resource[model.Allocation] {
	record := func(al *model.Allocation) *model.Record { return &al.Record }
	node := func(al *model.Allocation) *string { return &al.NodeUUID }
	return &resource[model.Allocation]{
		plural: "allocations", since: 52, patchSince: 57, table: store.Allocations, record: record, keeper: a.Fleet.Allocations,
		fields: append(recordFields(record),
			textField("name", 255, func(al *model.Allocation) *string { return &al.Name }).set(writable),
			textField("owner", 255, func(al *model.Allocation) *string { return &al.Owner }).from(60).set(onCreate),
			textField("resource_class", 80, func(al *model.Allocation) *string { return &al.ResourceClass }).set(onCreate),
			textField("state", 255, func(al *model.Allocation) *model.AllocationState { return &al.State }),
			textField("last_error", model.MaxMessage, func(al *model.Allocation) *string { return &al.LastError }),
			uuidField("node_uuid", node),
			textField("node", 255, node).insteadOf("node_uuid").checked(func(c *call, _ *model.Allocation) error {
				if err := c.needs(58, "Backfilling"); err != nil {
					return model.Invalid.Errorf("%s", err.Error())
				}
				return nil
			}),
			traitsField(func(al *model.Allocation) *[]string { return &al.Traits }).set(onCreate),
			objectField("extra", func(al *model.Allocation) *model.Object { return &al.Extra }).set(writable),
			field[model.Allocation]{
				name: "candidate_nodes", access: onCreate,
				show: func(b []byte, _ *call, al *model.Allocation) []byte {
					return appendJSON(b, append([]string{}, al.Candidates...))
				},
				parse: func(_ *call, al *model.Allocation, raw json.RawMessage) error { return decode(raw, &al.Candidates) },
			},
		),
		filters: []filter{
			equalFilter("resource_class", 0),
			equalFilter("owner", 60),
			{"node", 0, func(c *call, q *query) store.Cond {
				n, _, err := lookUp(c, c.read(), store.Nodes, q.values["node"])
				if model.KindOf(err) == model.NotFound {
					err = model.Invalid.Errorf("%s", err.Error())
				}
				if q.note(err); err != nil {
					return store.Any()
				}
				return store.Equal("node_uuid", n.UUID)
			}},
			{"state", 0, func(_ *call, q *query) store.Cond {
				state, states := model.AllocationState(q.values["state"]), []model.AllocationState{model.Allocating, model.AllocationActive, model.AllocationError}
				if !slices.Contains(states, state) {
					q.note(model.Invalid.Errorf("The state must be one of: %s.", model.Join(states)))
				}
				return store.Equal("state", state)
			}},
		},
	}
}

func (a *API) allocationRoutes() []route {
	allocations := a.allocations()
	ofNode := func(handle func(*call, *model.Allocation) error) func(*call) error {
		return onNode(func(c *call, n *model.Node) error {
			if n.AllocationUUID == "" {
				return model.NotFound.Errorf("Node %s has no allocation.", n.Label())
			}
			allocation, err := store.Allocations.Get(c.read(), n.AllocationUUID)
			if err != nil {
				return err
			}
			return handle(c, allocation)
		})
	}
	return append(allocations.routes(),
		get("/v1/nodes/{ident}/allocation", allocations.since, ofNode(func(c *call, al *model.Allocation) error {
			return allocations.answer(c, http.StatusOK, al, c.query(parameters{"fields": 0}))
		})),
		remove("/v1/nodes/{ident}/allocation", allocations.since, ofNode(func(c *call, al *model.Allocation) error {
			return c.done(http.StatusNoContent, a.Fleet.Allocations.Delete(c.ctx(), al.UUID))
		})),
	)
}
