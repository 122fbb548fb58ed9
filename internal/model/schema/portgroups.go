package schema

import "github.com/ingot-metal/ingot/internal/model"

// PortGroupKind is the kind of PortGroups.
const PortGroupKind Kind = "portgroup"

func portGroupRecord(g *model.PortGroup) *model.Record { return &g.Record }
func nodeOfPortGroup(g *model.PortGroup) *string       { return &g.NodeUUID }

// PortGroups are the bonds of nodes.
var PortGroups = declare(Resource[model.PortGroup]{
	Info: Info{
		Kind: PortGroupKind, Noun: "port group", Path: "/v1/portgroups", Since: 23,
		Rules: Rules{
			List:    Rule{"portgroup:list", anyReader},
			ListAll: Rule{"portgroup:list_all", systemReader},
			Get:     Rule{"portgroup:get", holderReader},
			Create:  Rule{"portgroup:create", cabler},
			Update:  Rule{"portgroup:update", ownerManager},
			Delete:  Rule{"portgroup:delete", cabler},
		},
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "address", "name"},
		Filters:    cablingFilters(106),
		Command: Command{
			Summary: "Record bonds of ports",
			Words:   "port group", Arg: "GROUP", Sample: "bond0", Plural: "port groups", Columns: "uuid name address node_uuid mode",
			Creating: "--node web1 --name bond0 --mode 802.3ad", Setting: "--property miimon=100",
		},
		Apply: &Apply{Key: "portgroups", Order: 1, Within: map[Kind]string{NodeKind: "node_uuid"}, Unique: []string{"name", "address"}},
	},
	Owner:    ownedByNode(nodeOfPortGroup),
	Record:   portGroupRecord,
	Defaults: func(_ *View, g *model.PortGroup) { g.Mode, g.StandalonePorts = "active-backup", true },
	Fields: withRecordFields(portGroupRecord,
		nodeField(nodeOfPortGroup),
		nameField(func(g *model.PortGroup) *string { return &g.Name }),
		macField("address", func(g *model.PortGroup) *string { return &g.Address }).set(Writable).flag("the MAC `ADDRESS`"),
		textField("mode", 255, func(g *model.PortGroup) *string { return &g.Mode }).set(Writable).checked(checkBonding).
			flagged(Flag{Kept: true, About: "the bonding `MODE`"}),
		objectField("properties", func(g *model.PortGroup) *model.Object { return &g.Properties }).set(Writable).checked(checkBonding).
			flagged(Flag{Name: "property", About: "a setting of the bond"}),
		physicalNetworkField(func(g *model.PortGroup) *string { return &g.PhysicalNetwork }).from(GroupNetworks),
		textField("category", 80, func(g *model.PortGroup) *string { return &g.Category }).from(103).set(Writable).flag("the `CATEGORY`"),
		boolField("standalone_ports_supported", func(g *model.PortGroup) *bool { return &g.StandalonePorts }).set(Writable).flagged(Flag{
			Name: "support-standalone-ports", Opposite: "unsupport-standalone-ports", Kept: true, About: "let its ports also be used alone",
		}),
		extraField(func(g *model.PortGroup) *model.Object { return &g.Extra }),
		objectField("internal_info", func(g *model.PortGroup) *model.Object { return &g.InternalInfo }).set(OnImport),
		// Ingot makes no group by itself.
		derivedField("dynamic_portgroup", Boolean, func(b []byte, _ *View, _ *model.PortGroup) []byte { return append(b, "false"...) }).
			from(111).storedIn(),
		linkField("ports", "portgroups", portGroupRecord),
	),
})

// checkBonding gates only creation: Tempest reads and patches these fields at
// 1.23, though they came with 1.26.
func checkBonding(v *View, g *model.PortGroup) error {
	if g.ID != 0 {
		return nil
	}
	return v.Needs(26, "Creating a port group with it")
}
