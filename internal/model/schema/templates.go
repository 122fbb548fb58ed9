package schema

import "github.com/ingot-metal/ingot/internal/model"

func templateRecord(t *model.DeployTemplate) *model.Record { return &t.Record }

// DeployTemplates add deploy steps when an instance asks for a trait.
var DeployTemplates = declare(Resource[model.DeployTemplate]{
	Info: Info{
		Kind: "deploy_template", Noun: "deploy template", Path: "/v1/deploy_templates", Since: 55,
		Rules: Rules{
			List:   Rule{"deploy_template:get", systemReader},
			Get:    Rule{"deploy_template:get", systemReader},
			Create: Rule{"deploy_template:create", systemAdmin},
			Update: Rule{"deploy_template:update", systemAdmin},
			Delete: Rule{"deploy_template:delete", systemAdmin},
		},
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "name"},
		Command: Command{
			Summary: "Keep the deploy steps that a trait asks for",
			Words:   "deploy template", Arg: "TEMPLATE", Sample: "CUSTOM_RAID1", Plural: "deploy templates", Columns: "uuid name steps",
			First: "name", Creating: "CUSTOM_RAID1 --steps raid1.yaml", Setting: "--steps raid1.yaml",
		},
		Apply: &Apply{Key: "deploy_templates", TopLevel: true, Order: 4, Unique: []string{"name"}},
	},
	Owner:  ownedBySystem[model.DeployTemplate](),
	Record: templateRecord,
	Fields: withRecordFields(templateRecord,
		stepsField(ByPriority, func(t *model.DeployTemplate) *[]model.Step { return &t.Steps }).flag("the steps, each with a priority"),
		textField("name", 255, func(t *model.DeployTemplate) *string { return &t.Name }).set(Writable).required().
			flag("the `NAME`, which is the trait that asks for it"),
		extraField(func(t *model.DeployTemplate) *model.Object { return &t.Extra }),
	),
})
