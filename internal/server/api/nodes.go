package api

import (
	"net/http"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *API) nodeRoutes() []route {
	routes := a.nodes.about([]route{{
		pattern: "GET /v1/nodes/{ident}/children", since: 83, summary: "List a node's children",
		rule: "node:get", handle: a.nodes.on(a.listChildren),
	}, {
		pattern: "PUT /v1/nodes/{ident}/maintenance", summary: "Begin maintenance",
		rule: "node:set_maintenance", body: maintenanceBody{}, status: http.StatusAccepted, handle: a.nodes.on(a.setMaintenance),
	}, {
		pattern: "DELETE /v1/nodes/{ident}/maintenance", summary: "End maintenance",
		rule: "node:clear_maintenance", status: http.StatusAccepted, handle: a.nodes.on(a.clearMaintenance),
	}, {
		pattern: "POST /ingot/v1/nodes/{ident}/confirm", summary: "Say that a restored or imported record is true",
		rule: "node:update:instance_uuid", forward: schema.ToGroup, status: http.StatusNoContent, handle: a.nodes.on(a.confirm),
	}})
	routes = append(routes, route{
		pattern: "GET /v1/shards", since: 82, summary: "List shards",
		rule: "shards:get", handle: a.listShards,
	})
	return slices.Concat(routes, a.traitRoutes())
}

func (a *API) confirm(c *call, n *model.Node) error {
	return c.done(http.StatusNoContent, a.Fleet.Nodes.Confirm(c.ctx(), n.UUID))
}

func (a *API) clearMaintenance(c *call, n *model.Node) error {
	return c.done(http.StatusAccepted, a.Fleet.Nodes.SetMaintenance(c.ctx(), n.UUID, false, ""))
}

type maintenanceBody struct {
	Reason string `json:"reason"`
}

func (a *API) setMaintenance(c *call, n *model.Node) error {
	var body maintenanceBody
	if err := c.bodyIfAny(&body); err != nil {
		return err
	}
	if len(body.Reason) > model.MaxMessage {
		return model.Invalid.Errorf("The reason is longer than %d bytes.", model.MaxMessage)
	}
	return c.done(http.StatusAccepted, a.Fleet.Nodes.SetMaintenance(c.ctx(), n.UUID, true, body.Reason))
}

func (a *API) listChildren(c *call, n *model.Node) error {
	where := append(a.nodes.visible(c), schema.Equal("parent_node", n.UUID))
	children, err := a.Fleet.Nodes.List(c.ctx(), c.tx, schema.Page{Where: where, Columns: []string{}})
	if err != nil {
		return err
	}
	reply := struct {
		Children []string    `json:"children"`
		Links    schema.Link `json:"links"`
	}{[]string{}, schema.Link{Href: c.baseURL() + "/v1/nodes?parent_node=" + n.UUID, Rel: "children"}}
	for _, child := range children {
		reply.Children = append(reply.Children, child.UUID)
	}
	return c.ok(reply)
}

func (a *API) listShards(c *call) error {
	shards, err := a.Fleet.Nodes.Shards(c.ctx())
	if err != nil {
		return err
	}
	if len(shards) > 0 && shards[0].Name == "" {
		shards[0].Name = "None" // Ironic's name for the nodes that are in no shard.
	}
	return c.ok(map[string][]model.Shard{"shards": shards})
}
