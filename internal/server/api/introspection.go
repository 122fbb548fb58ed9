package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// introspectionRoutes are those of ironic-inspector, whose clients send no
// version of Ironic's.
func (a *API) introspectionRoutes() []route {
	return []route{
		post("/v1/continue", 0, fromAgent(func(c *call) error { return a.continueIntrospection(c, http.StatusOK) })).public(),
		get("/v1/introspection", 0, listIntrospections),
		get("/v1/introspection/{ident}", 0, onNamedNode(showIntrospection)),
		get("/v1/introspection/{ident}/data", 0, onNamedNode(introspectionData)),
	}
}

// onNamedNode takes a node's name at any version, as the inspector does.
func onNamedNode(handle func(*call, *model.Node) error) func(*call) error {
	return func(c *call) error {
		c.version = max(c.version, nodeNames)
		return onNode(handle)(c)
	}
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
	UUID       string   `json:"uuid"`
	State      string   `json:"state"`
	Finished   bool     `json:"finished"`
	StartedAt  optional `json:"started_at"`
	FinishedAt optional `json:"finished_at"`
	Error      optional `json:"error"`
	Links      []link   `json:"links"`
}

func inspectorTime(t time.Time) optional {
	if t.IsZero() {
		return ""
	}
	return optional(t.UTC().Format("2006-01-02T15:04:05"))
}

func introspectionOf(c *call, n *model.Node) introspection {
	view := introspection{
		UUID: n.UUID, StartedAt: inspectorTime(n.InspectionStartedAt),
		Links: []link{{c.baseURL() + "/v1/introspection/" + n.UUID, "self"}},
	}
	const failed = "The inspection failed; the node's history has the cause."
	switch {
	case n.State == lifecycle.InspectWait:
		view.State = "waiting"
	case n.State == lifecycle.Inspecting:
		view.State = "processing"
	case n.State == lifecycle.InspectFailed:
		view.State, view.Finished, view.Error = "error", true, optional(cmp.Or(n.LastError, failed))
		view.FinishedAt = inspectorTime(n.StateChangedAt)
	case n.InspectionFinishedAt.IsZero():
		view.State, view.Finished, view.Error = "error", true, failed
	default:
		view.State, view.Finished, view.FinishedAt = "finished", true, inspectorTime(n.InspectionFinishedAt)
	}
	return view
}

func listIntrospections(c *call) error {
	q := c.query(parameters{"limit": 0, "marker": 0})
	page := store.Query{
		Where:   []store.Cond{store.Any(store.Set("inspection_started_at", true), store.Set("inspection_finished_at", true))},
		Columns: []string{"provision_state", "provision_updated_at", "last_error", "inspection_started_at", "inspection_finished_at"},
		After:   q.uuid("marker"), Limit: c.api.Config.API.MaxLimit, Descending: true,
	}
	if q.has("limit") {
		limit, err := strconv.Atoi(q.values["limit"])
		if page.Limit = min(page.Limit, limit); err != nil || limit <= 0 {
			q.note(model.Invalid.Errorf("The limit must be a positive whole number."))
		}
	}
	if q.err != nil {
		return q.err
	}
	nodes, err := store.Nodes.List(c.read(), page)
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
func introspectionData(c *call, n *model.Node) error {
	stored, found, err := store.Inventories.Get(c.read(), n.UUID)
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
