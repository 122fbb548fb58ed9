package api

import (
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

func (a *API) runbooks() *resource[model.Runbook] {
	record := func(r *model.Runbook) *model.Record { return &r.Record }
	return &resource[model.Runbook]{
		plural: "runbooks", since: 92, table: store.Runbooks, record: record, keeper: a.Fleet.Runbooks,
		brief: []string{"uuid", "name"},
		fields: append(recordFields(record),
			textField("name", 255, func(r *model.Runbook) *string { return &r.Name }).set(writable).mandatory().checked(checkRunbookName),
			textField("description", 255, func(r *model.Runbook) *string { return &r.Description }).from(runbookTraits).set(writable),
			textField("owner", 255, func(r *model.Runbook) *string { return &r.Owner }).set(writable),
			flagField("public", func(r *model.Runbook) *bool { return &r.Public }).set(writable),
			flagField("disable_ramdisk", func(r *model.Runbook) *bool { return &r.DisableRamdisk }).set(writable),
			objectField("extra", func(r *model.Runbook) *model.Object { return &r.Extra }).set(writable),
			traitsField(traitsOfRunbook).from(runbookTraits),
			stepsField(byOrder, func(r *model.Runbook) *[]model.Step { return &r.Steps }),
		),
		filters: []filter{{"project", 0, func(_ *call, q *query) store.Cond {
			return store.Any(store.In("owner", q.values["project"]), store.Flag("public", true))
		}}},
		aroundPatch: func(_ *call, _ *query, _ store.Reader, r *model.Runbook, p patch, apply func() error) error {
			err := apply()
			// Publishing a runbook takes it from its owner.
			if r.Public && !p.touches("owner") {
				r.Owner = ""
			}
			return err
		},
	}
}

func traitsOfRunbook(r *model.Runbook) *[]string { return &r.Traits }

func (a *API) runbookRoutes() []route {
	runbooks := a.runbooks()
	return append(runbooks.routes(), traitRoutes(runbooks, runbookTraits, traitsOfRunbook)...)
}

// checkRunbookName holds for the versions in which only its name could match
// a runbook to a node.
func checkRunbookName(c *call, r *model.Runbook) error {
	if c.version < runbookTraits {
		return fleet.CheckTrait(r.Name)
	}
	return nil
}

func (a *API) templateRoutes() []route { return a.templates().routes() }

func (a *API) templates() *resource[model.DeployTemplate] {
	record := func(t *model.DeployTemplate) *model.Record { return &t.Record }
	return &resource[model.DeployTemplate]{
		plural: "deploy_templates", since: 55, table: store.DeployTemplates, record: record, keeper: a.Fleet.Templates,
		brief: []string{"uuid", "name"},
		fields: append(recordFields(record),
			textField("name", 255, func(t *model.DeployTemplate) *string { return &t.Name }).set(writable).mandatory(),
			objectField("extra", func(t *model.DeployTemplate) *model.Object { return &t.Extra }).set(writable),
			stepsField(byPriority, func(t *model.DeployTemplate) *[]model.Step { return &t.Steps }),
		),
	}
}
