package api

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
)

// permitOrder applies the rules for what a provision request says, and has the
// rest applied once its steps are resolved.
func (c *call) permitOrder(order *fleet.Order) error {
	if c.caller == nil {
		return nil
	}
	var rules []string
	if len(order.CleanSteps) > 0 {
		rules = append(rules, "node:set_provision_state:clean_steps")
	}
	if len(order.ServiceSteps) > 0 {
		rules = append(rules, "node:set_provision_state:service_steps")
	}
	if err := c.require(c.target, rules...); err != nil {
		return err
	}
	if order.Runbook != "" {
		// This comes first, since other errors would tell of another project's runbook.
		runbook, _, err := c.api.runbooks.lookUp(c, order.Runbook)
		if err != nil {
			return err
		}
		if err := c.permitUse(runbook); err != nil {
			return err
		}
		order.Runbook = runbook.UUID
	}
	given := slices.Concat(order.CleanSteps, order.DeploySteps, order.ServiceSteps)
	order.Permit = func(resolved fleet.Resolved) error {
		// The node may have changed hands while the request waited for its lock.
		target := c.target
		target.NodeOwner, target.NodeLessee = resolved.Node.Owner, resolved.Node.Lessee
		if err := c.require(target, append(rules, "node:set_provision_state")...); err != nil {
			return err
		}
		if err := c.permitSteps(given, target); err != nil {
			return err
		}
		if err := c.permitImage(resolved.Image); err != nil {
			return err
		}
		return c.permitResolved(resolved, target)
	}
	return nil
}

func (c *call) permitUse(runbook *model.Runbook) error {
	if runbook.Public {
		return nil
	}
	return c.require(schema.Runbooks.Owner.Target(runbook), "runbook:use")
}

// approved reports whether only the system's users can have written a runbook.
// As in Ironic, its steps and a deploy template's need no rule of their own.
func approved(runbook *model.Runbook) bool { return runbook.Public || runbook.Owner == "" }

// permitResolved applies the rules for the steps that runbooks and deploy
// templates bring, and for the child nodes that any step runs on.
func (c *call) permitResolved(resolved fleet.Resolved, target schema.Target) error {
	runbook := resolved.Runbook
	switch cleaning := resolved.Cleaning; {
	case runbook != nil:
		if err := c.permitUse(runbook); err != nil {
			return err
		}
	case cleaning == nil:
	case approved(cleaning) && !resolved.NamedByNode:
		// The operator chose both the runbook and its steps.
		return nil
	default:
		runbook = cleaning
		if err := permitCleaning(resolved); err != nil {
			return err
		}
	}
	if runbook != nil && !approved(runbook) {
		if err := c.permitSteps(resolved.Steps, target); err != nil {
			return err
		}
	}
	// A node's lessee may not reach into its DPU, unless it could have asked the DPU itself.
	for _, child := range resolved.Children {
		if !c.May("node:set_provision_state", schema.NodeTarget(child)) {
			return model.Forbidden.Errorf("A step would run on a child node, for which the rule %snode:set_provision_state does not allow this request.", policy.Prefix)
		}
	}
	return nil
}

// permitCleaning keeps a project's runbook to that project's nodes. Whoever
// sets off an automated cleaning did not choose it, and must not lend it rights.
func permitCleaning(resolved fleet.Resolved) error {
	runbook := resolved.Cleaning
	if approved(runbook) {
		return nil
	}
	reached := resolved.Children
	if resolved.NamedByNode {
		reached = append(slices.Clone(reached), resolved.Node)
	}
	for _, n := range reached {
		if n.Owner != runbook.Owner && n.Lessee != runbook.Owner {
			return model.Forbidden.Errorf("The runbook for this node's automated cleaning belongs to a project that neither owns nor leases a node that it would run on.")
		}
	}
	return nil
}

// permitSteps applies the rule of each step that has one. It is enough that the
// rule holds for one of the targets.
func (c *call) permitSteps(steps []model.Step, targets ...schema.Target) error {
	for _, step := range steps {
		for _, id := range flow.StepIDs(step) {
			rule := policy.StepPrefix + id
			allows := func(target schema.Target) bool { return c.api.Policy.Allows(rule, c.caller, target) }
			if c.api.Policy.Defines(rule) && !slices.ContainsFunc(targets, allows) {
				return model.Forbidden.Errorf("The rule %s does not allow this request.", rule)
			}
		}
	}
	return nil
}

// permitRunbookSteps applies the steps' rules to the author of a runbook. A
// project's runbook is checked again at each use, so here it is enough that the
// author could run the steps on some node of that project.
func (c *call) permitRunbookSteps(runbook *model.Runbook) error {
	if approved(runbook) {
		return c.permitSteps(runbook.Steps, schema.Target{})
	}
	return c.permitSteps(runbook.Steps, schema.Target{NodeOwner: runbook.Owner}, schema.Target{NodeLessee: runbook.Owner})
}
