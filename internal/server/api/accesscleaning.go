package api

import (
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
)

// cleaningRule guards all that decides what a cleaning erases, or which code erases it.
const cleaningRule = "node:disable_cleaning"

func errDecidesCleaning(what string) error {
	return model.Forbidden.Errorf("%s decides what a cleaning erases, so it needs the rule %s%s.", what, policy.Prefix, cleaningRule)
}

// permitCleaningChange checks a node that is about to be stored.
func (c *call) permitCleaningChange(n *model.Node) error {
	if c.May(cleaningRule, schema.NodeTarget(n)) {
		return nil
	}
	setting, err := c.api.Fleet.Nodes.CleaningChange(c.ctx(), c.tx, n)
	if err == nil && setting != "" {
		return errDecidesCleaning("The node's " + setting)
	}
	return err
}

// permitCleaningRunbook checks a runbook that is about to be stored.
func (c *call) permitCleaningRunbook(runbook *model.Runbook) error {
	if c.May(cleaningRule, schema.Target{}) {
		return nil
	}
	used, err := c.api.Fleet.Runbooks.UsedForCleaning(c.ctx(), c.tx, runbook)
	if err == nil && used {
		return errDecidesCleaning("The runbook " + runbook.Name)
	}
	return err
}
