package api

import (
	"cmp"
	"net/http"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *API) allocationRoutes() []route {
	return a.nodes.about([]route{{
		pattern: "GET /v1/nodes/{ident}/allocation", since: a.allocations.Since, summary: "Get a node's allocation",
		rule: "allocation:get", reply: oneRecord{a.allocations.info()}, handle: a.nodes.on(a.showAllocation),
	}, {
		pattern: "DELETE /v1/nodes/{ident}/allocation", since: a.allocations.Since, summary: "Delete a node's allocation",
		rule: "allocation:delete", status: http.StatusNoContent, handle: a.nodes.on(a.deleteAllocation),
	}})
}

func errNoAllocation(n *model.Node) error {
	return model.NotFound.Errorf("Node %s has no allocation.", n.Label())
}

func (a *API) showAllocation(c *call, n *model.Node) error {
	if n.AllocationUUID == "" {
		return errNoAllocation(n)
	}
	allocation, err := a.Fleet.Allocations.Get(c.ctx(), c.tx, n.AllocationUUID)
	if err != nil {
		return err
	}
	return a.allocations.show(c, allocation)
}

func (a *API) deleteAllocation(c *call, n *model.Node) error {
	if n.AllocationUUID == "" {
		return errNoAllocation(n)
	}
	return c.done(http.StatusNoContent, a.Fleet.Allocations.Delete(c.ctx(), c.tx, n.AllocationUUID))
}

func permitAllocation(c *call, a *model.Allocation) error {
	assign := schema.Allocations.Rules.Assign.Name
	if c.May(assign, schema.Target{}) {
		return nil
	}
	// An allocation with no owner could take any project's node.
	a.Owner = cmp.Or(a.Owner, c.caller.Project)
	if a.Owner != c.caller.Project || a.Owner == "" {
		return c.require(schema.Target{}, assign)
	}
	for i := range a.Candidates {
		if err := c.requireOnNode(&a.Candidates[i]); err != nil {
			return err
		}
	}
	if a.NodeUUID == "" {
		return nil
	}
	return c.requireOnNode(&a.NodeUUID, c.api.nodes.patchRule("instance_uuid"))
}
