package schema

import "github.com/ingot-metal/ingot/internal/model"

// RunbookKind is the kind of Runbooks.
const RunbookKind Kind = "runbook"

func runbookRecord(r *model.Runbook) *model.Record { return &r.Record }
func ownerOfRunbook(r *model.Runbook) *string      { return &r.Owner }

var runbookManager = either(systemMember, "role:service", ownerOf(RunbookKind, "manager"))

// Runbooks are named lists of clean or service steps.
var Runbooks = declare(Resource[model.Runbook]{
	Info: Info{
		Kind: RunbookKind, Noun: "runbook", Path: "/v1/runbooks", Since: 92,
		Rules: Rules{
			List:    Rule{"runbook:list", anyReader},
			ListAll: Rule{"runbook:list_all", systemReader},
			Get:     Rule{"runbook:get", either(systemReader, "role:service", ownerOf(RunbookKind, "reader"))},
			Create:  Rule{"runbook:create", either(systemMember, "role:service", "role:manager")},
			Update:  Rule{"runbook:update", runbookManager},
			Delete:  Rule{"runbook:delete", runbookManager},
			Assign:  Rule{"runbook:update:owner", systemMember},
			More:    []Rule{{"runbook:use", runbookManager}},
		},
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "name"},
		Filters: []Filter{filter("project", func(_ *View, q *Params) Match {
			return AnyOf(In("owner", q.Values["project"]), IsTrue("public", true))
		})},
		Command: Command{
			Summary: "Keep named lists of steps for cleaning and servicing",
			Words:   "runbook", Arg: "RUNBOOK", Sample: "CUSTOM_WIPE", Plural: "runbooks", Columns: "uuid name steps",
			Creating: `--name CUSTOM_WIPE --steps '[{"interface": "deploy", "step": "erase_devices"}]'`, Setting: "--steps wipe.yaml",
		},
		Apply: &Apply{Key: "runbooks", TopLevel: true, Order: 3, Unique: []string{"name"}},
	},
	Owner:  ownedByProject(RunbookKind, ownerOfRunbook).unlessPublic(func(r *model.Runbook) bool { return r.Public }),
	Record: runbookRecord,
	Fields: withRecordFields(runbookRecord,
		nameField(func(r *model.Runbook) *string { return &r.Name }).required().checked(checkRunbookName),
		stepsField(ByOrder, func(r *model.Runbook) *[]model.Step { return &r.Steps }).
			flagged(Flag{Input: OrderedInput, About: "the steps, which run as listed unless they have an order"}),
		boolField("public", func(r *model.Runbook) *bool { return &r.Public }).set(Writable).
			patchedUnder(Rule{"runbook:update:public", systemMember}).flag("the mark that lets every project use it"),
		boolField("disable_ramdisk", func(r *model.Runbook) *bool { return &r.DisableRamdisk }).set(Writable).
			flag("the mark that its steps need no agent"),
		textField("owner", 255, ownerOfRunbook).set(Writable).flag("the `PROJECT` that owns it"),
		descriptionField(255, func(r *model.Runbook) *string { return &r.Description }).from(RunbookTraits),
		extraField(func(r *model.Runbook) *model.Object { return &r.Extra }),
		traitsField(func(r *model.Runbook) *[]string { return &r.Traits }).from(RunbookTraits),
	),
})

// checkRunbookName holds for the versions in which only its name could match
// a runbook to a node.
func checkRunbookName(v *View, r *model.Runbook) error {
	if v.Version < RunbookTraits {
		return model.CheckTrait(r.Name)
	}
	return nil
}
