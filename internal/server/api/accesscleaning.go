package api

import (
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

// cleaningRule guards all that decides what a cleaning erases, or which code erases it.
const cleaningRule = "node:disable_cleaning"

func errDecidesCleaning(what string) error {
	return model.Forbidden.Errorf("%s decides what a cleaning erases, so it needs the rule %s%s.", what, policy.Prefix, cleaningRule)
}

// permitCleaningChange checks a node that is about to be stored.
func (c *call) permitCleaningChange(r store.Reader, n *model.Node) error {
	if c.may(cleaningRule, nodeTarget(n)) {
		return nil
	}
	var old *model.Node
	if n.ID != 0 {
		var err error
		if old, err = store.Nodes.Get(r, n.UUID); err != nil {
			return err
		}
	}
	// Interfaces that are left out get their defaults. A wrong one is refused later.
	complete := *n
	_ = c.api.Machines.Registry.Complete(&complete)
	if setting := c.api.Flows.CleaningChange(old, &complete); setting != "" {
		return errDecidesCleaning("The node's " + setting)
	}
	return nil
}

// permitCleaningRunbook checks a runbook that is about to be stored.
func (c *call) permitCleaningRunbook(r store.Reader, runbook *model.Runbook) error {
	if c.may(cleaningRule, policy.Target{}) {
		return nil
	}
	used, err := c.api.Flows.CleansWith(r, runbook)
	if err == nil && used {
		return errDecidesCleaning("The runbook " + runbook.Name)
	}
	return err
}
