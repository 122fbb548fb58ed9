package schema

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// PortKind is the kind of Ports.
const PortKind Kind = "port"

func portRecord(p *model.Port) *model.Record { return &p.Record }
func nodeOfPort(p *model.Port) *string       { return &p.NodeUUID }

// cabler may add and remove a node's ports and port groups.
var cabler = either(systemAdmin, system("service"), owner("manager"), owner("service"))

// Ports are the NICs of nodes.
var Ports = declare(Resource[model.Port]{
	Info: Info{
		Kind: PortKind, Noun: "port", Path: "/v1/ports",
		Rules: Rules{
			List:    Rule{"port:list", anyReader},
			ListAll: Rule{"port:list_all", systemReader},
			Get:     Rule{"port:get", holderReader},
			Create:  Rule{"port:create", cabler},
			Update:  Rule{"port:update", ownerManager},
			Delete:  Rule{"port:delete", cabler},
		},
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "address"},
		Filters: append(cablingFilters(82),
			referenceFilter("node_uuid", "node_uuid", NodeKind),
			referenceFilter("portgroup", "portgroup_uuid", PortGroupKind).from(24).
				flagged(Flag{Name: "port-group", About: "only those in this `GROUP`"}),
			containsFilter("description"),
		),
		Command: Command{
			Summary: "Record the NICs of nodes",
			Words:   "port", Arg: "PORT", Sample: sampleUUID, Plural: "ports", Columns: "uuid address node_uuid pxe_enabled",
			First: "address", Creating: "52:54:00:12:34:57 --node web1 --pxe-enabled false", Setting: "--pxe-disabled",
		},
		Apply: &Apply{
			Key: "ports", Order: 2, Unique: []string{"name", "address"},
			Within: map[Kind]string{NodeKind: "node_uuid", PortGroupKind: "portgroup_uuid"},
		},
	},
	Owner:    ownedByNode(nodeOfPort),
	Record:   portRecord,
	Defaults: func(_ *View, p *model.Port) { p.PXEEnabled, p.ForDynamicPortGroup = true, true },
	Fields: withRecordFields(portRecord,
		nodeField(nodeOfPort),
		textField("node_ident", 255, nodeOfPort).from(94).insteadOf("node_uuid"),
		nameField(func(p *model.Port) *string { return &p.Name }).from(88),
		macField("address", func(p *model.Port) *string { return &p.Address }).set(Writable).required().flag("the MAC `ADDRESS`"),
		boolField("pxe_enabled", func(p *model.Port) *bool { return &p.PXEEnabled }).from(19).set(Writable).flagged(
			Flag{Only: OnCreate, Input: TruthInput, About: "whether the node may boot through this NIC"},
			Flag{Only: OnPatch, Opposite: "pxe-disabled", Kept: true, About: "let the node boot through this NIC"},
		),
		uuidField("portgroup_uuid", func(p *model.Port) *string { return &p.PortGroupUUID }).from(24).set(Writable).
			flagged(Flag{Name: "port-group", Refers: PortGroupKind, About: "the `GROUP` that it is in"}),
		descriptionField(255, func(p *model.Port) *string { return &p.Description }).from(97),
		physicalNetworkField(func(p *model.Port) *string { return &p.PhysicalNetwork }).from(34),
		localLinkField().from(19).set(Writable).flag("a fact about its switch port"),
		textField("vendor", 32, func(p *model.Port) *string { return &p.Vendor }).from(100).set(Writable).flag("the `VENDOR` of the NIC"),
		textField("category", 80, func(p *model.Port) *string { return &p.Category }).from(101).set(Writable).flag("the `CATEGORY`"),
		boolField("is_smartnic", func(p *model.Port) *bool { return &p.SmartNIC }).from(53).set(Writable).flag("the mark of a smart NIC"),
		boolField("available_for_dynamic_portgroup", func(p *model.Port) *bool { return &p.ForDynamicPortGroup }).from(111).set(Writable),
		extraField(func(p *model.Port) *model.Object { return &p.Extra }),
		objectField("internal_info", func(p *model.Port) *model.Object { return &p.InternalInfo }).from(18).set(OnImport),
	),
})

func physicalNetworkField[T any](of func(*T) *string) Field[T] {
	return textField("physical_network", 64, of).set(Writable).filled().flag("the `NETWORK` that it is cabled to")
}

// localLinkField keeps the keys of OVN's VTEP switches to the versions that have them.
func localLinkField() Field[model.Port] {
	const vtep = "vtep-logical-switch"
	hasVTEP := func(v *View) bool { return v.Version >= 90 && v.Version < 105 }
	plain := objectField("local_link_connection", func(p *model.Port) *model.Object { return &p.LocalLinkConnection })
	f := plain
	f.Show = func(b []byte, v *View, p *model.Port) []byte {
		if !hasVTEP(v) && p.LocalLinkConnection.Has(vtep) {
			return append(b, "{}"...)
		}
		return plain.Show(b, v, p)
	}
	f.parse = func(v *View, p *model.Port, raw json.RawMessage) error {
		old := p.LocalLinkConnection
		if err := plain.parse(v, p, raw); err != nil {
			return err
		}
		if p.LocalLinkConnection.Has(vtep) && !hasVTEP(v) {
			return model.NotAcceptable.Errorf("The key %s needs an API version from 1.90 to 1.104.", vtep)
		}
		if p.LocalLinkConnection.Text("network_type") != old.Text("network_type") {
			return v.Needs(64, "The key network_type")
		}
		return nil
	}
	return f
}

// cablingFilters are those that ports and port groups share.
func cablingFilters(shardSince int) []Filter {
	ofNode := nodeFilter()
	match := ofNode.Match
	ofNode.Match = func(v *View, q *Params) Match {
		if _, isUUID := model.ParseUUID(q.Values["node"]); !isUUID {
			q.Note(v.Needs(NodeNames, "A node's name"))
		}
		return match(v, q)
	}
	return []Filter{
		ofNode,
		filter("address", withAddress).flagged(Flag{Input: MACInput, About: "only the one with this MAC `ADDRESS`"}),
		filter("shard", func(_ *View, q *Params) Match { return OfNode(In("shard", q.List("shard")...)) }).from(shardSince),
		filter("conductor_groups", ofConductorGroups).from(99),
	}
}

func withAddress(_ *View, q *Params) Match {
	mac, err := model.ParseMAC(model.Shorten(q.Values["address"], 80))
	q.Note(err)
	return Equal("address", mac)
}

func ofConductorGroups(_ *View, q *Params) Match {
	const name = "conductor_groups"
	q.Values[name] = strings.ToLower(q.Values[name])
	groups := In("conductor_group", q.List(name)...)
	// The default group has the empty name.
	if slices.Contains(strings.Split(q.Values[name], ","), "") {
		groups = AnyOf(groups, IsSet("conductor_group", false))
	}
	return OfNode(groups)
}
