package api

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/control/search"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

const (
	maxSearch     = 512
	maxWords      = 8
	defaultResult = 50
)

// overviewRoutes are for those who watch a fleet rather than drive one node.
func (a *API) overviewRoutes() []route {
	return []route{{
		pattern: "GET /ingot/v1/summary", summary: "Count the nodes by state",
		rule: "node:list", reply: wire.Summary{}, handle: a.summary,
	}, {
		pattern: "GET /ingot/v1/nodes", summary: "Search the nodes",
		rule: "node:list", reply: wire.Found{}, handle: a.search,
	}, {
		pattern: "GET /ingot/v1/nodes/{ident}/progress", summary: "Show the steps of the work under way",
		rule: "node:get:driver_internal_info", reply: wire.Progress{}, subject: a.nodes, handle: a.nodes.on(a.progress),
	}, {
		pattern: "GET /ingot/v1/nodes/{ident}/actions", summary: "List what the caller can do to a node now",
		rule: "node:get", reply: wire.Actions{}, subject: a.nodes, handle: a.nodes.on(a.actions),
	}}
}

// scope is the nodes' visible for what is not read from the database.
func (c *call) scope() search.Scope {
	if c.May("node:list_all", schema.Target{}) {
		return search.Scope{All: true}
	}
	return search.Scope{Project: c.caller.Project}
}

func (a *API) summary(c *call) error {
	sum, err := a.Fleet.Search.Summary(c.ctx(), c.scope())
	if err != nil {
		return err
	}
	reply := wire.Summary{Total: sum.Total, States: sum.States, Groups: map[string]int{}}
	for group, count := range sum.Groups {
		reply.Groups[string(group)] = count
	}
	if c.caller != nil {
		reply.Caller = &wire.Caller{
			User:    cmp.Or(c.caller.UserName, c.caller.User),
			Project: wire.Optional(cmp.Or(c.caller.ProjectName, c.caller.Project)),
			Roles:   append([]string{}, c.caller.Roles...),
		}
	}
	return c.ok(reply)
}

func (a *API) search(c *call) error {
	q := c.query(parameters{"q": 0, "state": 0, "group": 0, "sort": 0, "offset": 0, "limit": 0, "fields": 0})
	query := readSearch(q, a.Config.API.MaxLimit)
	fields, err := a.nodes.Select(c.view(), q, a.nodes.Brief)
	if err != nil {
		return err
	}
	query.Columns, query.Scope = schema.ColumnsOf(fields), c.scope()
	found, total, err := a.Fleet.Search.Search(c.ctx(), query)
	if err != nil {
		return err
	}
	reply := wire.Found{Total: total, Nodes: []model.Object{}}
	for _, n := range found {
		reply.Nodes = append(reply.Nodes, model.Object(a.nodes.Render(nil, c.view(), n, fields)))
	}
	return c.ok(reply)
}

func readSearch(q *schema.Params, maxLimit int) search.Query {
	count := func(name string, fallback int) int {
		n, err := strconv.Atoi(q.Values[name])
		if !q.Has(name) {
			return fallback
		} else if err != nil || n < 0 {
			q.Note(model.Invalid.Errorf("The %s must be a whole number of 0 or more.", name))
		}
		return n
	}
	s := search.Query{
		Words: strings.Fields(q.Values["q"]), Group: search.Group(q.Values["group"]), Recent: q.Values["sort"] == "recent",
		Offset: count("offset", 0), Limit: min(count("limit", defaultResult), maxLimit),
	}
	for _, state := range q.List("state") {
		s.States = append(s.States, lifecycle.State(state))
	}
	switch {
	case len(q.Values["q"]) > maxSearch || len(s.Words) > maxWords:
		q.Note(model.Invalid.Errorf("A search can have at most %d words and %d bytes.", maxWords, maxSearch))
	case slices.ContainsFunc(s.States, func(state lifecycle.State) bool { return !state.Known() }):
		q.Note(model.Invalid.Errorf("Each state must be one of: %s.", model.Join(lifecycle.States())))
	case s.Group != "" && !slices.Contains(search.Groups(), s.Group):
		q.Note(model.Invalid.Errorf("The group must be one of: %s.", model.Join(search.Groups())))
	case !slices.Contains([]string{"", "name", "recent"}, q.Values["sort"]):
		q.Note(model.Invalid.Errorf("The sort must be name or recent."))
	}
	return s
}

func (a *API) progress(c *call, n *model.Node) error {
	p, err := a.Fleet.Provision.Progress(c.ctx(), n)
	if err != nil {
		return err
	}
	reply := wire.Progress{
		Operation: wire.Optional(p.Work), StartedAt: wire.At(p.StartedAt), TidyingUp: p.TidyingUp,
		Steps: []wire.StepProgress{}, Phase: wire.Optional(p.Phase), Bytes: (*wire.ByteProgress)(p.Bytes),
	}
	for _, s := range p.Steps {
		reply.Steps = append(reply.Steps, wire.StepProgress{
			Interface: wire.Optional(s.Interface), Step: s.Name, InBand: s.InBand, State: string(s.State), Seconds: s.Took.Seconds(),
		})
	}
	return c.ok(reply)
}

// actionRule returns the rule of the route that carries an action out.
func actionRule(action fleet.Action) string {
	switch {
	case action.Kind == fleet.ProvisionAction:
		return "node:set_provision_state"
	case action.Kind == fleet.PowerAction:
		return "node:set_power_state"
	case action.Target == "set":
		return "node:set_maintenance"
	}
	return "node:clear_maintenance"
}

func (a *API) actions(c *call, n *model.Node) error {
	actions, err := a.Fleet.Provision.Actions(c.ctx(), n)
	if err != nil {
		return err
	}
	allowed := []wire.Action{}
	for _, action := range actions {
		one := wire.Action{Kind: string(action.Kind), Target: action.Target, To: wire.Optional(action.To), Effect: action.Effect}
		if action.Obstacle != nil {
			one.Obstacle = wire.Optional(action.Obstacle.Error())
		}
		if c.May(actionRule(action), c.target) {
			allowed = append(allowed, one)
		}
	}
	return c.ok(wire.Actions{Actions: allowed})
}
