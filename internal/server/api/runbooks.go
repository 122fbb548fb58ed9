package api

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func runbookHooks() hooks[model.Runbook] {
	return hooks[model.Runbook]{
		permitCreate:  permitNewRunbook,
		permitPatched: permitPatchedRunbook,
		aroundPatch:   aroundRunbookPatch,
		traitsRule:    "runbook:update",
	}
}

func permitNewRunbook(c *call, runbook *model.Runbook) error {
	if err := c.permitCleaningRunbook(runbook); err != nil {
		return err
	}
	if err := c.api.runbooks.permitOwner(c, runbook); err != nil {
		return err
	}
	if runbook.Public {
		if err := c.require(schema.Target{}, c.api.runbooks.patchRule("public")); err != nil {
			return err
		}
	}
	return c.permitRunbookSteps(runbook)
}

func permitPatchedRunbook(c *call, runbook *model.Runbook, p patch) error {
	if err := c.permitCleaningRunbook(runbook); err != nil {
		return err
	}
	if slices.ContainsFunc([]string{"steps", "public", "owner"}, p.touches) {
		return c.permitRunbookSteps(runbook)
	}
	return nil
}

// aroundRunbookPatch takes a runbook from its owner when it is published.
func aroundRunbookPatch(_ *call, _ *schema.Params, runbook *model.Runbook, p patch, apply func() error) error {
	err := apply()
	if runbook.Public && !p.touches("owner") {
		runbook.Owner = ""
	}
	return err
}
