package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// introspectionRoutes are those of ironic-inspector, whose clients send no
// version of Ironic's, and yet name nodes.
func (a *API) introspectionRoutes() []route {
	continueAtOnce := func(c *call) error { return a.continueIntrospection(c, http.StatusOK) }
	return []route{{
		pattern: "POST /v1/continue", summary: "Post inspection data as to ironic-inspector",
		rule: public, body: model.Object(""), handle: fromAgent(continueAtOnce),
	}, {
		pattern: "GET /v1/introspection", summary: "List inspections as ironic-inspector does",
		rule: "node:list_all", handle: a.listIntrospections,
	}, {
		pattern: "GET /v1/introspection/{ident}", summary: "Get a node's inspection",
		rule: "node:get:last_error", subject: a.nodes, leastVersion: schema.NodeNames, handle: a.nodes.on(showIntrospection),
	}, {
		pattern: "GET /v1/introspection/{ident}/data", summary: "Get a node's inspection data",
		rule: "node:inventory:get", subject: a.nodes, leastVersion: schema.NodeNames, handle: a.nodes.on(a.introspectionData),
	}}
}

func (a *API) continueIntrospection(c *call, status int) error {
	var data model.Object
	if err := c.body(maxInspectionBody, &data); err != nil {
		return err
	}
	id, err := a.Fleet.Agents.Continue(c.ctx(), c.agent(), data)
	if err != nil {
		return err
	}
	return c.reply(status, map[string]string{"uuid": id})
}

// introspection is the inspector's view of a node.
type introspection struct {
	UUID       string        `json:"uuid"`
	State      string        `json:"state"`
	Finished   bool          `json:"finished"`
	StartedAt  wire.Optional `json:"started_at"`
	FinishedAt wire.Optional `json:"finished_at"`
	Error      wire.Optional `json:"error"`
	Links      []schema.Link `json:"links"`
}

func inspectorTime(t time.Time) wire.Optional {
	if t.IsZero() {
		return ""
	}
	return wire.Optional(t.UTC().Format("2006-01-02T15:04:05"))
}

func introspectionOf(c *call, n *model.Node) introspection {
	view := introspection{
		UUID: n.UUID, StartedAt: inspectorTime(n.InspectionStartedAt),
		Links: c.view().SelfLink("/v1/introspection/" + n.UUID),
	}
	const failed = "The inspection failed; the node's history has the cause."
	switch {
	case n.State == lifecycle.InspectWait:
		view.State = "waiting"
	case n.State == lifecycle.Inspecting:
		view.State = "processing"
	case n.State == lifecycle.InspectFailed:
		view.State, view.Finished, view.Error = "error", true, wire.Optional(cmp.Or(n.LastError, failed))
		view.FinishedAt = inspectorTime(n.StateChangedAt)
	case n.InspectionFinishedAt.IsZero():
		view.State, view.Finished, view.Error = "error", true, failed
	default:
		view.State, view.Finished, view.FinishedAt = "finished", true, inspectorTime(n.InspectionFinishedAt)
	}
	return view
}

func (a *API) listIntrospections(c *call) error {
	q := c.query(parameters{"limit": 0, "marker": 0})
	page := schema.Page{
		Where:   []schema.Match{schema.AnyOf(schema.IsSet("inspection_started_at", true), schema.IsSet("inspection_finished_at", true))},
		Columns: []string{"provision_state", "provision_updated_at", "last_error", "inspection_started_at", "inspection_finished_at"},
		After:   q.UUID("marker"), Limit: c.limit(q), Descending: true,
	}
	if q.Err != nil {
		return q.Err
	}
	nodes, err := a.Fleet.Nodes.List(c.ctx(), c.tx, page)
	if err != nil {
		return err
	}
	views := make([]introspection, len(nodes))
	for i, n := range nodes {
		views[i] = introspectionOf(c, n)
	}
	return c.ok(map[string][]introspection{"introspection": views})
}

func showIntrospection(c *call, n *model.Node) error {
	if n.InspectionStartedAt.IsZero() && n.InspectionFinishedAt.IsZero() {
		return model.NotFound.Errorf("Node %s has never been inspected.", n.Label())
	}
	return c.ok(introspectionOf(c, n))
}

// introspectionData serves the one flat object that the inspector stored.
func (a *API) introspectionData(c *call, n *model.Node) error {
	stored, found, err := a.Fleet.Nodes.Inventory(c.ctx(), n)
	if err != nil {
		return err
	} else if !found {
		return model.NotFound.Errorf("Node %s has no inspection data.", n.Label())
	}
	data, cpu := stored.PluginData.Fields(), stored.Inventory.Object("cpu")
	for key, value := range map[string]json.RawMessage{
		"inventory": json.RawMessage(stored.Inventory.JSON()), "interfaces": data["valid_interfaces"],
		"cpus": cpu.Raw("count"), "cpu_arch": cpu.Raw("architecture"), "memory_mb": stored.Inventory.Object("memory").Raw("physical_mb"),
	} {
		if value != nil {
			data[key] = value
		}
	}
	return c.ok(data)
}
