package api

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
)

const (
	maxSearch     = 512
	maxWords      = 8
	defaultResult = 50
)

// overviewRoutes are for those who watch a fleet rather than drive one node.
func (a *API) overviewRoutes() []route {
	nodes := a.nodes()
	return []route{
		get("/ingot/v1/summary", 0, a.summary),
		get("/ingot/v1/nodes", 0, func(c *call) error { return a.search(c, nodes) }),
		get("/ingot/v1/nodes/{ident}/progress", 0, onNode(a.progress)),
		get("/ingot/v1/nodes/{ident}/actions", 0, onNode(a.actions)),
	}
}

// scope is visible("nodes") for what is not read from the database.
func (c *call) scope() fleet.Scope {
	if c.may("node:list_all", policy.Target{}) {
		return fleet.Scope{All: true}
	}
	return fleet.Scope{Project: c.caller.Project}
}

func (a *API) summary(c *call) error {
	sum, err := a.Fleet.Census.Summary(c.ctx(), c.scope())
	if err != nil {
		return err
	}
	type caller struct {
		User    string   `json:"user"`
		Project optional `json:"project"`
		Roles   []string `json:"roles"`
	}
	reply := struct {
		Total  int                     `json:"total"`
		States map[lifecycle.State]int `json:"states"`
		Groups map[fleet.Group]int     `json:"groups"`
		Caller *caller                 `json:"caller"`
	}{Total: sum.Total, States: sum.States, Groups: sum.Groups}
	if c.caller != nil {
		reply.Caller = &caller{cmp.Or(c.caller.UserName, c.caller.User), optional(cmp.Or(c.caller.ProjectName, c.caller.Project)), c.caller.Roles}
	}
	return c.ok(reply)
}

func (a *API) search(c *call, nodes *resource[model.Node]) error {
	q := c.query(parameters{"q": 0, "state": 0, "group": 0, "sort": 0, "offset": 0, "limit": 0, "fields": 0})
	search := readSearch(q, c.api.Config.API.MaxLimit)
	fields, err := nodes.selection(c, q, nodes.brief)
	if err != nil {
		return err
	}
	for _, f := range fields {
		if search.Columns = append(search.Columns, f.columns...); f.columns == nil {
			search.Columns = append(search.Columns, f.name)
		}
	}
	search.Scope = c.scope()
	found, total, err := a.Fleet.Census.Search(c.ctx(), search)
	if err != nil {
		return err
	}
	b := []byte(`{"total":` + strconv.Itoa(total) + `,"nodes":[`)
	for i, n := range found {
		if i > 0 {
			b = append(b, ',')
		}
		b = nodes.render(b, c, n, fields)
	}
	return c.send(http.StatusOK, append(b, "]}"...))
}

func readSearch(q *query, maxLimit int) fleet.Search {
	count := func(name string, fallback int) int {
		n, err := strconv.Atoi(q.values[name])
		if !q.has(name) {
			return fallback
		} else if err != nil || n < 0 {
			q.note(model.Invalid.Errorf("The %s must be a whole number of 0 or more.", name))
		}
		return n
	}
	s := fleet.Search{
		Words: strings.Fields(q.values["q"]), Group: fleet.Group(q.values["group"]), Recent: q.values["sort"] == "recent",
		Offset: count("offset", 0), Limit: min(count("limit", defaultResult), maxLimit),
	}
	for _, state := range q.list("state") {
		s.States = append(s.States, lifecycle.State(state))
	}
	switch {
	case len(q.values["q"]) > maxSearch || len(s.Words) > maxWords:
		q.note(model.Invalid.Errorf("A search can have at most %d words and %d bytes.", maxWords, maxSearch))
	case slices.ContainsFunc(s.States, func(state lifecycle.State) bool { return !state.Known() }):
		q.note(model.Invalid.Errorf("Each state must be one of: %s.", model.Join(lifecycle.States())))
	case s.Group != "" && !slices.Contains(fleet.Groups(), s.Group):
		q.note(model.Invalid.Errorf("The group must be one of: %s.", model.Join(fleet.Groups())))
	case !slices.Contains([]string{"", "name", "recent"}, q.values["sort"]):
		q.note(model.Invalid.Errorf("The sort must be name or recent."))
	}
	return s
}

func (a *API) progress(c *call, n *model.Node) error {
	p, err := a.Fleet.Provision.Progress(c.ctx(), n)
	if err != nil {
		return err
	}
	type step struct {
		Interface optional        `json:"interface"`
		Name      string          `json:"step"`
		InBand    bool            `json:"in_band"`
		State     fleet.StepState `json:"state"`
		Seconds   float64         `json:"seconds,omitempty"`
	}
	reply := struct {
		Operation optional        `json:"operation"`
		StartedAt timestamp       `json:"started_at"`
		TidyingUp bool            `json:"tidying_up"`
		Steps     []step          `json:"steps"`
		Phase     optional        `json:"phase"`
		Bytes     *proto.Progress `json:"bytes"`
	}{optional(p.Work), timestamp(p.StartedAt), p.TidyingUp, []step{}, optional(p.Phase), p.Bytes}
	for _, s := range p.Steps {
		reply.Steps = append(reply.Steps, step{optional(s.Interface), s.Name, s.InBand, s.State, s.Took.Seconds()})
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
	type shown struct {
		Kind     fleet.ActionKind `json:"kind"`
		Target   string           `json:"target"`
		To       optional         `json:"to"`
		Effect   string           `json:"effect"`
		Obstacle optional         `json:"obstacle"`
	}
	allowed := []shown{}
	for _, action := range actions {
		one := shown{Kind: action.Kind, Target: action.Target, To: optional(action.To), Effect: action.Effect}
		if action.Obstacle != nil {
			one.Obstacle = optional(action.Obstacle.Error())
		}
		if c.may(actionRule(action), c.target) {
			allowed = append(allowed, one)
		}
	}
	return c.ok(map[string][]shown{"actions": allowed})
}
