package api

import (
	"net/http"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *API) retirementRoutes() []route {
	return a.nodes.about([]route{{
		pattern: "GET /ingot/v1/nodes/{ident}/retirement", summary: "Show what retiring a node would do",
		rule: "node:set_provision_state", forward: schema.ToGroup, reply: wire.RetirementPlan{}, handle: a.nodes.on(a.planRetirement),
	}, {
		pattern: "POST /ingot/v1/nodes/{ident}/retirement", summary: "Retire and erase a node, unless it has a new tenant",
		rule: "node:set_provision_state", forward: schema.ToGroup, body: wire.RetirementOrder{}, reply: wire.Retirement{},
		status: http.StatusAccepted, handle: a.nodes.on(a.retire),
	}})
}

// retirement needs the rights for each request that it stands for.
func (c *call) retirement() (fleet.Retirement, error) {
	if err := c.require(c.target, "node:update:retired"); err != nil {
		return fleet.Retirement{}, err
	}
	erase := fleet.Order{CleanSteps: flow.EraseSteps()}
	if err := c.permitOrder(&erase); err != nil || erase.Permit == nil {
		return fleet.Retirement{}, err
	}
	return fleet.Retirement{Permit: func(resolved fleet.Resolved) error {
		rules := []string{"node:update:retired"}
		if resolved.Node.Maintenance {
			rules = append(rules, "node:clear_maintenance")
		}
		if err := c.require(schema.NodeTarget(resolved.Node), rules...); err != nil {
			return err
		}
		return erase.Permit(resolved)
	}}, nil
}

func (a *API) planRetirement(c *call, n *model.Node) error {
	order, err := c.retirement()
	if err != nil {
		return err
	}
	plan, err := a.Fleet.Provision.PlanRetirement(c.ctx(), n.UUID, order)
	if err != nil {
		return err
	}
	return c.ok(wire.RetirementPlan{From: plan.From, Stages: plan.Stages, Digest: plan.Digest})
}

func (a *API) retire(c *call, n *model.Node) error {
	order, err := c.retirement()
	if err != nil {
		return err
	}
	var body wire.RetirementOrder
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if body.Digest == "" {
		return model.Invalid.Errorf("The field digest is required. Take it from the plan.")
	}
	order.Reason, order.Digest = body.Reason, body.Digest
	certificate, err := a.Fleet.Provision.Retire(c.ctx(), n.UUID, order)
	if err != nil {
		return err
	}
	return c.reply(http.StatusAccepted, wire.Retirement{Certificate: certificate})
}
