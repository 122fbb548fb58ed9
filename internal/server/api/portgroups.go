package api

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

func portGroupUUID(g *model.PortGroup) string { return g.UUID }

func (a *API) portGroups() *resource[model.PortGroup] {
	record := func(g *model.PortGroup) *model.Record { return &g.Record }
	// Tempest reads and patches these fields at 1.23, though they came with 1.26.
	bonding := func(c *call, g *model.PortGroup) error {
		if g.ID != 0 {
			return nil
		}
		return c.needs(26, "Creating a port group with it")
	}
	return &resource[model.PortGroup]{
		plural: "portgroups", since: 23, table: store.PortGroups, record: record, keeper: a.Fleet.PortGroups,
		brief: []string{"uuid", "address", "name"},
		blank: func(_ *call, g *model.PortGroup) { g.Mode, g.StandalonePorts = "active-backup", true },
		fields: append(recordFields(record),
			uuidField("node_uuid", func(g *model.PortGroup) *string { return &g.NodeUUID }).set(writable).mandatory(),
			textField("name", 255, func(g *model.PortGroup) *string { return &g.Name }).set(writable),
			textField("address", 255, func(g *model.PortGroup) *string { return &g.Address }).set(writable),
			textField("mode", 255, func(g *model.PortGroup) *string { return &g.Mode }).set(writable).checked(bonding),
			textField("physical_network", 64, func(g *model.PortGroup) *string { return &g.PhysicalNetwork }).from(groupNetworks).set(writable).filled(),
			textField("category", 80, func(g *model.PortGroup) *string { return &g.Category }).from(103).set(writable),
			flagField("standalone_ports_supported", func(g *model.PortGroup) *bool { return &g.StandalonePorts }).set(writable),
			objectField("extra", func(g *model.PortGroup) *model.Object { return &g.Extra }).set(writable),
			objectField("properties", func(g *model.PortGroup) *model.Object { return &g.Properties }).set(writable).checked(bonding),
			objectField("internal_info", func(g *model.PortGroup) *model.Object { return &g.InternalInfo }),
			// Ingot makes no group by itself.
			constantField[model.PortGroup]("dynamic_portgroup", "false").from(111),
			linkField("ports", "portgroups", record),
		),
		filters: cablingFilters(106),
	}
}

func (a *API) portGroupRoutes() []route {
	groups := a.portGroups()
	return slices.Concat(groups.routes(), []route{groups.detailRoute()}, nestedLists(a.nodes(), groups, 24, "node_uuid"))
}
