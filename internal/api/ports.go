package api

import (
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

func nodeUUID(n *model.Node) string { return n.UUID }

func (a *API) ports() *resource[model.Port] {
	record := func(p *model.Port) *model.Record { return &p.Record }
	return &resource[model.Port]{
		plural: "ports", namedSince: 88, table: store.Ports, record: record, keeper: a.Fleet.Ports,
		brief: []string{"uuid", "address"},
		blank: func(_ *call, p *model.Port) { p.PXEEnabled, p.ForDynamicPortGroup = true, true },
		fields: append(recordFields(record),
			textField("address", 255, func(p *model.Port) *string { return &p.Address }).set(writable).mandatory(),
			uuidField("node_uuid", func(p *model.Port) *string { return &p.NodeUUID }).set(writable).mandatory(),
			uuidField("portgroup_uuid", func(p *model.Port) *string { return &p.PortGroupUUID }).from(24),
			textField("name", 255, func(p *model.Port) *string { return &p.Name }).from(88).set(writable),
			textField("description", 255, func(p *model.Port) *string { return &p.Description }).from(97).set(writable),
			textField("vendor", 32, func(p *model.Port) *string { return &p.Vendor }).from(100).set(writable),
			textField("category", 80, func(p *model.Port) *string { return &p.Category }).from(101).set(writable),
			textField("physical_network", 64, func(p *model.Port) *string { return &p.PhysicalNetwork }).from(34).set(writable),
			flagField("pxe_enabled", func(p *model.Port) *bool { return &p.PXEEnabled }).from(19).set(writable),
			flagField("is_smartnic", func(p *model.Port) *bool { return &p.SmartNIC }).from(53).set(writable),
			flagField("available_for_dynamic_portgroup", func(p *model.Port) *bool { return &p.ForDynamicPortGroup }).from(111).set(writable),
			objectField("extra", func(p *model.Port) *model.Object { return &p.Extra }).set(writable),
			objectField("internal_info", func(p *model.Port) *model.Object { return &p.InternalInfo }).from(18),
			objectField("local_link_connection", func(p *model.Port) *model.Object { return &p.LocalLinkConnection }).from(19).set(writable),
		),
		filters: []filter{
			referenceFilter("node", "node_uuid", nodeNames, store.Nodes, nodeUUID),
			referenceFilter("node_uuid", "node_uuid", 0, store.Nodes, nodeUUID),
			{"address", 0, func(_ *call, q *query) store.Cond {
				mac, err := model.ParseMAC(q.values["address"])
				q.note(err)
				return store.Equal("address", mac)
			}},
		},
	}
}

func (a *API) portRoutes() []route {
	ports, nodes := a.ports(), a.nodes()
	ofNode := func(detail bool) func(*call) error {
		return func(c *call) error {
			n, err := nodes.fetch(c)
			if err != nil {
				return err
			}
			return ports.list(c, detail, store.Equal("node_uuid", n.UUID))
		}
	}
	return append(ports.routes(),
		get("/v1/ports/detail", 0, func(c *call) error { return ports.list(c, true) }),
		get("/v1/nodes/{ident}/ports", 0, ofNode(false)),
		get("/v1/nodes/{ident}/ports/detail", 0, ofNode(true)),
	)
}
