package schema

import "github.com/ingot-metal/ingot/internal/model"

// ChassisKind is the kind of Chassis.
const ChassisKind Kind = "chassis"

func chassisRecord(c *model.Chassis) *model.Record { return &c.Record }

// Chassis are groups of nodes.
var Chassis = declare(Resource[model.Chassis]{
	Info: Info{
		Kind: ChassisKind, Noun: "chassis", Path: "/v1/chassis",
		Rules: Rules{
			List:   Rule{"chassis:get", systemReader},
			Get:    Rule{"chassis:get", systemReader},
			Create: Rule{"chassis:create", systemAdmin},
			Update: Rule{"chassis:update", systemMember},
			Delete: Rule{"chassis:delete", systemAdmin},
		},
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "description"},
		Command: Command{
			Summary: "Record what holds several nodes",
			Words:   "chassis", Arg: "CHASSIS", Sample: sampleUUID, Plural: "chassis", Columns: "uuid description",
			Creating: `--description "rack 4, top"`, Setting: "--extra rack=4",
		},
		Apply: &Apply{Key: "chassis", TopLevel: true, Order: 1},
	},
	Owner:  ownedBySystem[model.Chassis](),
	Record: chassisRecord,
	Fields: withRecordFields(chassisRecord,
		descriptionField(255, func(c *model.Chassis) *string { return &c.Description }),
		extraField(func(c *model.Chassis) *model.Object { return &c.Extra }),
		linkField("nodes", "chassis", chassisRecord),
	),
})
