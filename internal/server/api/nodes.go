package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

func (a *API) nodes() *resource[model.Node] {
	return &resource[model.Node]{
		plural: "nodes", namedSince: nodeNames, table: store.Nodes, record: nodeRecord, keeper: a.Fleet.Nodes,
		fields: a.nodeFields(), filters: nodeFilters(),
		brief: []string{"uuid", "name", "instance_uuid", "maintenance", "power_state", "provision_state"},
		unfiltered: func(q *query) []store.Cond {
			if q.flag("include_children") || q.has("parent_node") || q.has("instance_uuid") {
				return nil
			}
			return []store.Cond{store.Set("parent_node", false)}
		},
		blank: func(c *call, n *model.Node) {
			if n.State = lifecycle.Enroll; c.version < enrollState {
				n.State = lifecycle.Available
			}
		},
		patchParameters: parameters{"reset_interfaces": 45},
		aroundPatch:     aroundNodePatch,
	}
}

func nodeFilters() []filter {
	return []filter{
		flagFilter("maintenance", 0),
		flagFilter("retired", 0),
		presenceFilter("associated", "instance_uuid", 0),
		presenceFilter("sharded", "shard", 82),
		equalFilter("driver", 16),
		equalFilter("resource_class", 21),
		equalFilter("owner", 50),
		equalFilter("lessee", 65),
		equalFilter("instance_name", 104),
		referenceFilter("parent_node", "parent_node", 83, store.Nodes, nodeUUID),
		{"include_children", 83, nil},
		{"instance_uuid", 0, func(_ *call, q *query) store.Cond { return store.Equal("instance_uuid", q.uuid("instance_uuid")) }},
		{"shard", 82, func(_ *call, q *query) store.Cond { return store.In("shard", q.list("shard")...) }},
		{"conductor_group", 46, func(_ *call, q *query) store.Cond {
			return store.Equal("conductor_group", strings.ToLower(q.values["conductor_group"]))
		}},
		containsFilter("description"),
		{"chassis_uuid", 0, func(c *call, q *query) store.Cond {
			id := q.uuid("chassis_uuid")
			_, err := store.Chassis.Get(c.read(), id)
			q.note(err)
			return store.Equal("chassis_uuid", id)
		}},
		{"conductor", 49, func(c *call, q *query) store.Cond {
			return store.ShareOf(c.api.Store.Roster(), func(s model.Server) bool { return s.Host == q.values["conductor"] })
		}},
		{"project", 0, func(_ *call, q *query) store.Cond {
			return store.Any(store.In("owner", q.values["project"]), store.In("lessee", q.values["project"]))
		}},
		{"provision_state", 9, func(_ *call, q *query) store.Cond {
			state := lifecycle.State(q.values["provision_state"])
			if !state.Known() {
				q.note(model.Invalid.Errorf("The provision_state must be one of: %s.", model.Join(lifecycle.States())))
			}
			return store.Equal("provision_state", state)
		}},
		{"fault", 42, func(_ *call, q *query) store.Cond {
			fault, faults := model.Fault(q.values["fault"]), []model.Fault{model.PowerFailure, model.CleanFailure, model.ServiceFailure, "rescue abort failure"}
			if !slices.Contains(faults, fault) {
				q.note(model.Invalid.Errorf("The fault must be one of: %s.", model.Join(faults)))
			}
			return store.Equal("fault", fault)
		}},
	}
}

func aroundNodePatch(c *call, q *query, r store.Reader, n *model.Node, p patch, apply func() error) error {
	if q.flag("reset_interfaces") {
		if !p.touches("driver") {
			return model.Invalid.Errorf("The parameter reset_interfaces needs a patch that changes the driver.")
		}
		n.Interfaces = model.Interfaces{}
	}
	if err := revealPatchedMembers(r, n, p); err != nil {
		return err
	}
	if q.err != nil {
		return q.err
	}
	chassis := n.ChassisUUID
	if err := apply(); err != nil || chassis == "" || n.ChassisUUID != "" {
		return err
	}
	return c.needs(25, "Removing the chassis_uuid")
}

func (a *API) nodeRoutes() []route {
	nodes := a.nodes()
	return slices.Concat(nodes.routes(), traitRoutes(nodes, 37, func(n *model.Node) *[]string { return &n.Traits }), []route{
		nodes.detailRoute(),
		get("/v1/nodes/{ident}/children", 83, onNode(a.listChildren)),
		post("/ingot/v1/nodes/{ident}/confirm", 0, onNode(func(c *call, n *model.Node) error {
			return c.done(http.StatusNoContent, a.Fleet.Nodes.Confirm(c.ctx(), n.UUID))
		})),
		put("/v1/nodes/{ident}/maintenance", 0, onNode(a.setMaintenance)),
		remove("/v1/nodes/{ident}/maintenance", 0, onNode(func(c *call, n *model.Node) error {
			return c.done(http.StatusAccepted, a.Fleet.Nodes.SetMaintenance(c.ctx(), n.UUID, false, ""))
		})),
	})
}

// onNode makes a handler of a function that needs the node in the path.
func onNode(handle func(*call, *model.Node) error) func(*call) error {
	nodes := &resource[model.Node]{table: store.Nodes, namedSince: nodeNames}
	return func(c *call) error {
		n, err := nodes.fetch(c)
		if err != nil {
			return err
		}
		return handle(c, n)
	}
}

func (a *API) setMaintenance(c *call, n *model.Node) error {
	var body struct {
		Reason string `json:"reason"`
	}
	data, err := c.rawBody(maxBody)
	if err == nil && len(data) > 0 {
		err = decode(data, &body)
	}
	if err != nil {
		return err
	}
	if len(body.Reason) > model.MaxMessage {
		return model.Invalid.Errorf("The reason is longer than %d bytes.", model.MaxMessage)
	}
	return c.done(http.StatusAccepted, a.Fleet.Nodes.SetMaintenance(c.ctx(), n.UUID, true, body.Reason))
}

type link struct {
	Href string `json:"href"`
	Rel  string `json:"rel"`
}

func (a *API) listChildren(c *call, n *model.Node) error {
	children, err := store.Nodes.List(c.read(), store.Query{Where: append(c.visible("nodes"), store.Equal("parent_node", n.UUID)), Columns: []string{}})
	if err != nil {
		return err
	}
	reply := struct {
		Children []string `json:"children"`
		Links    link     `json:"links"`
	}{[]string{}, link{c.baseURL() + "/v1/nodes?parent_node=" + n.UUID, "children"}}
	for _, child := range children {
		reply.Children = append(reply.Children, child.UUID)
	}
	return c.ok(reply)
}
