package api

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

func (a *API) chassis() *resource[model.Chassis] {
	record := func(ch *model.Chassis) *model.Record { return &ch.Record }
	return &resource[model.Chassis]{
		plural: "chassis", nameless: true, table: store.Chassis, record: record, keeper: a.Fleet.Chassis,
		brief: []string{"uuid", "description"},
		fields: append(recordFields(record),
			textField("description", 255, func(ch *model.Chassis) *string { return &ch.Description }).set(writable),
			objectField("extra", func(ch *model.Chassis) *model.Object { return &ch.Extra }).set(writable),
			linkField("nodes", "chassis", record),
		),
	}
}

func (a *API) chassisRoutes() []route {
	chassis := a.chassis()
	return slices.Concat(chassis.routes(), []route{chassis.detailRoute()}, nestedLists(chassis, a.nodes(), 0, "chassis_uuid"))
}
