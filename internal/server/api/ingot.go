package api

import (
	"net/http"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// ingotRoutes are what Ironic lacks. They have no microversions.
func (a *API) ingotRoutes() []route {
	return []route{
		get("/ingot/v1/nodes/{ident}/steps", 0, onNode(a.listSteps)),
		post("/ingot/v1/nodes/{ident}/plan", 0, onNode(a.plan)),
		post("/ingot/v1/nodes/{ident}/plan/run", 0, onNode(a.runPlan)),
		get("/ingot/v1/nodes/{ident}/why", 0, onNode(a.why)),
		get("/ingot/v1/nodes/{ident}/console", 0, onNode(a.attachConsole)),
		get("/ingot/v1/nodes/{ident}/sensors", 0, onNode(func(c *call, n *model.Node) error {
			report, found, err := store.SensorReports.Get(c.read(), n.UUID)
			if err != nil {
				return err
			} else if !found {
				return model.NotFound.Errorf("The sensors of node %s have not been read.", n.Label())
			}
			return c.ok(report)
		})),
	}
}

type explainedStep struct {
	Interface      model.InterfaceKind  `json:"interface"`
	Name           string               `json:"step"`
	Priority       int                  `json:"priority"`
	Abortable      bool                 `json:"abortable"`
	InBand         bool                 `json:"in_band"`
	Source         string               `json:"source"`
	PrioritySource string               `json:"priority_source"`
	Args           model.Object         `json:"args"`
	ArgsInfo       map[string]model.Arg `json:"argsinfo,omitempty"`
	Children       []string             `json:"limit_child_node_execution,omitempty"`
}

func explainStep(s model.Step, args map[string]model.Arg) explainedStep {
	return explainedStep{s.Interface, s.Name, s.Priority, s.Abortable, s.InBand, s.Source, s.PrioritySource, s.Args.Shown(), args, s.OnlyChildren}
}

func (a *API) listSteps(c *call, n *model.Node) error {
	reply := struct {
		Clean   []explainedStep `json:"clean"`
		Deploy  []explainedStep `json:"deploy"`
		Service []explainedStep `json:"service"`
		Notes   []string        `json:"notes"`
	}{Notes: []string{}}
	for work, steps := range map[lifecycle.Work]*[]explainedStep{
		lifecycle.CleanWork: &reply.Clean, lifecycle.DeployWork: &reply.Deploy, lifecycle.ServiceWork: &reply.Service,
	} {
		offers, notes, err := a.Flows.Offers(c.ctx(), n, work)
		if err != nil {
			return err
		}
		for _, offer := range offers {
			*steps = append(*steps, explainStep(offer.Step, offer.ArgsInfo))
		}
		reply.Notes = slices.Compact(append(reply.Notes, notes...))
	}
	return c.ok(reply)
}

func (a *API) plan(c *call, n *model.Node) error {
	order, err := c.order(n)
	if err != nil {
		return err
	}
	preview, err := a.Fleet.Provision.Preview(c.ctx(), n.UUID, order)
	if err != nil {
		return err
	}
	reply := struct {
		Verb     lifecycle.Verb  `json:"verb"`
		From     lifecycle.State `json:"from"`
		To       lifecycle.State `json:"to"`
		Steps    []explainedStep `json:"steps"`
		Complete bool            `json:"complete"`
		Notes    []string        `json:"notes"`
		Digest   string          `json:"digest"`
	}{preview.Verb, preview.From, preview.To, []explainedStep{}, preview.Complete, append([]string{}, preview.Notes...), preview.Digest}
	// The work under way may be another's, whose arguments driver_internal_info guards.
	withheld := (preview.Verb == lifecycle.Unhold || preview.Verb == lifecycle.Abort) && !c.may("node:get:driver_internal_info", c.target)
	for _, step := range preview.Steps {
		if withheld {
			step.Args, step.OnlyChildren = "", nil
		}
		reply.Steps = append(reply.Steps, explainStep(step, nil))
	}
	return c.ok(reply)
}

// runPlan is a provision request that holds only for the plan that was shown.
func (a *API) runPlan(c *call, n *model.Node) error {
	var body struct {
		provisionBody
		Digest string `json:"digest"`
	}
	if err := c.body(maxProvisionBody, &body); err != nil {
		return err
	}
	if body.Digest == "" {
		return model.Invalid.Errorf("The field digest is required. Take it from the plan.")
	}
	order, err := c.orderOf(n, body.provisionBody)
	if err != nil {
		return err
	}
	order.Digest = body.Digest
	return c.done(http.StatusAccepted, a.Fleet.Provision.Request(c.ctx(), n.UUID, order))
}

func (a *API) why(c *call, n *model.Node) error {
	why, err := a.Fleet.Provision.Why(c.ctx(), n.UUID)
	if err != nil {
		return err
	}
	type sign struct {
		What string    `json:"what"`
		At   timestamp `json:"at"`
	}
	reply := struct {
		State      lifecycle.State `json:"provision_state"`
		Summary    string          `json:"summary"`
		Operation  optional        `json:"operation"`
		Step       optional        `json:"step"`
		WaitingFor optional        `json:"waiting_for"`
		Since      timestamp       `json:"since"`
		TimesOutAt timestamp       `json:"times_out_at"`
		LastSign   *sign           `json:"last_sign"`
		LastError  optional        `json:"last_error"`
		Next       []string        `json:"next"`
	}{
		State: why.Node.State, Summary: why.Summary, Operation: optional(why.Work), Step: optional(why.Step),
		WaitingFor: optional(why.WaitingFor), Since: timestamp(why.Since), TimesOutAt: timestamp(why.Deadline),
		LastError: optional(why.Node.LastError), Next: why.Next,
	}
	if why.LastSign.What != "" {
		reply.LastSign = &sign{why.LastSign.What, timestamp(why.LastSign.At)}
	}
	return c.ok(reply)
}
