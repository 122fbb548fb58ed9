package api

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

func nodeUUID(n *model.Node) string { return n.UUID }

func (a *API) ports() *resource[model.Port] {
	record := func(p *model.Port) *model.Record { return &p.Record }
	node := func(p *model.Port) *string { return &p.NodeUUID }
	return &resource[model.Port]{
		plural: "ports", table: store.Ports, record: record, keeper: a.Fleet.Ports,
		brief: []string{"uuid", "address"},
		blank: func(_ *call, p *model.Port) { p.PXEEnabled, p.ForDynamicPortGroup = true, true },
		fields: append(recordFields(record),
			textField("address", 255, func(p *model.Port) *string { return &p.Address }).set(writable).mandatory(),
			uuidField("node_uuid", node).set(writable).mandatory(),
			textField("node_ident", 255, node).from(94).insteadOf("node_uuid"),
			uuidField("portgroup_uuid", func(p *model.Port) *string { return &p.PortGroupUUID }).from(24).set(writable),
			textField("name", 255, func(p *model.Port) *string { return &p.Name }).from(88).set(writable),
			textField("description", 255, func(p *model.Port) *string { return &p.Description }).from(97).set(writable),
			textField("vendor", 32, func(p *model.Port) *string { return &p.Vendor }).from(100).set(writable),
			textField("category", 80, func(p *model.Port) *string { return &p.Category }).from(101).set(writable),
			textField("physical_network", 64, func(p *model.Port) *string { return &p.PhysicalNetwork }).from(34).set(writable).filled(),
			flagField("pxe_enabled", func(p *model.Port) *bool { return &p.PXEEnabled }).from(19).set(writable),
			flagField("is_smartnic", func(p *model.Port) *bool { return &p.SmartNIC }).from(53).set(writable),
			flagField("available_for_dynamic_portgroup", func(p *model.Port) *bool { return &p.ForDynamicPortGroup }).from(111).set(writable),
			objectField("extra", func(p *model.Port) *model.Object { return &p.Extra }).set(writable),
			objectField("internal_info", func(p *model.Port) *model.Object { return &p.InternalInfo }).from(18),
			localLinkField().from(19).set(writable),
		),
		filters: append(cablingFilters(82),
			referenceFilter("node_uuid", "node_uuid", 0, store.Nodes, nodeUUID),
			referenceFilter("portgroup", "portgroup_uuid", 24, store.PortGroups, portGroupUUID),
			containsFilter("description"),
		),
		aroundPatch: func(c *call, _ *query, _ store.Reader, p *model.Port, _ patch, apply func() error) error {
			old := *p
			if err := apply(); err != nil {
				return err
			}
			stays := old.PortGroupUUID != "" && p.PortGroupUUID == old.PortGroupUUID
			if stays && p.PhysicalNetwork != old.PhysicalNetwork && c.version >= groupNetworks {
				return model.Invalid.Errorf("The port is in a port group; change the physical_network of the group.")
			}
			return nil
		},
	}
}

// localLinkField keeps the keys of OVN's VTEP switches to the versions that have them.
func localLinkField() field[model.Port] {
	const vtep = "vtep-logical-switch"
	hasVTEP := func(c *call) bool { return c.version >= 90 && c.version < 105 }
	plain := objectField("local_link_connection", func(p *model.Port) *model.Object { return &p.LocalLinkConnection })
	f := plain
	f.show = func(b []byte, c *call, p *model.Port) []byte {
		if !hasVTEP(c) && p.LocalLinkConnection.Has(vtep) {
			return append(b, "{}"...)
		}
		return plain.show(b, c, p)
	}
	f.parse = func(c *call, p *model.Port, raw json.RawMessage) error {
		old := p.LocalLinkConnection
		if err := plain.parse(c, p, raw); err != nil {
			return err
		}
		if p.LocalLinkConnection.Has(vtep) && !hasVTEP(c) {
			return model.NotAcceptable.Errorf("The key %s needs an API version from 1.90 to 1.104.", vtep)
		}
		if p.LocalLinkConnection.Text("network_type") != old.Text("network_type") {
			return c.needs(64, "The key network_type")
		}
		return nil
	}
	return f
}

// cablingFilters are those that ports and port groups share.
func cablingFilters(shardSince int) []filter {
	return []filter{
		{"node", 0, func(c *call, q *query) store.Cond {
			if _, isUUID := model.ParseUUID(q.values["node"]); !isUUID {
				q.note(c.needs(nodeNames, "A node's name"))
			}
			return nodeFilter().cond(c, q)
		}},
		{"address", 0, func(_ *call, q *query) store.Cond {
			mac, err := model.ParseMAC(model.Shorten(q.values["address"], 80))
			q.note(err)
			return store.Equal("address", mac)
		}},
		{"shard", shardSince, func(_ *call, q *query) store.Cond { return store.OfNode(store.In("shard", q.list("shard")...)) }},
		{"conductor_groups", 99, func(_ *call, q *query) store.Cond {
			q.values["conductor_groups"] = strings.ToLower(q.values["conductor_groups"])
			groups := store.In("conductor_group", q.list("conductor_groups")...)
			// The default group has the empty name.
			if slices.Contains(strings.Split(q.values["conductor_groups"], ","), "") {
				groups = store.Any(groups, store.Set("conductor_group", false))
			}
			return store.OfNode(groups)
		}},
	}
}

func nodeFilter() filter { return referenceFilter("node", "node_uuid", 0, store.Nodes, nodeUUID) }

func (a *API) portRoutes() []route {
	ports := a.ports()
	return slices.Concat(ports.routes(), []route{ports.detailRoute()},
		nestedLists(a.nodes(), ports, 0, "node_uuid"), nestedLists(a.portGroups(), ports, 24, "portgroup_uuid"))
}
