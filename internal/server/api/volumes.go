package api

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

const volumes = 32

func (a *API) volumeConnectors() *resource[model.VolumeConnector] {
	record := func(v *model.VolumeConnector) *model.Record { return &v.Record }
	return &resource[model.VolumeConnector]{
		under: "/volume", plural: "connectors", since: volumes, nameless: true, earlyDetail: true,
		table: store.VolumeConnectors, record: record, keeper: a.Fleet.VolumeConnectors,
		brief: []string{"uuid", "node_uuid", "type", "connector_id"}, filters: []filter{nodeFilter()},
		fields: append(recordFields(record),
			uuidField("node_uuid", func(v *model.VolumeConnector) *string { return &v.NodeUUID }).set(writable).mandatory(),
			textField("type", 32, func(v *model.VolumeConnector) *string { return &v.Type }).set(writable).mandatory().filled(),
			textField("connector_id", 255, func(v *model.VolumeConnector) *string { return &v.ConnectorID }).set(writable).mandatory().filled(),
			objectField("extra", func(v *model.VolumeConnector) *model.Object { return &v.Extra }).set(writable),
		),
	}
}

func (a *API) volumeTargets() *resource[model.VolumeTarget] {
	record := func(v *model.VolumeTarget) *model.Record { return &v.Record }
	return &resource[model.VolumeTarget]{
		under: "/volume", plural: "targets", since: volumes, nameless: true, earlyDetail: true,
		table: store.VolumeTargets, record: record, keeper: a.Fleet.VolumeTargets,
		brief: []string{"uuid", "node_uuid", "volume_type", "boot_index", "volume_id"}, filters: []filter{nodeFilter()},
		fields: append(recordFields(record),
			uuidField("node_uuid", func(v *model.VolumeTarget) *string { return &v.NodeUUID }).set(writable).mandatory(),
			textField("volume_type", 64, func(v *model.VolumeTarget) *string { return &v.Type }).set(writable).mandatory().filled(),
			textField("volume_id", 255, func(v *model.VolumeTarget) *string { return &v.VolumeID }).set(writable).mandatory().filled(),
			objectField("extra", func(v *model.VolumeTarget) *model.Object { return &v.Extra }).set(writable),
			bootIndexField().set(writable).mandatory(),
			targetPropertiesField().set(writable),
		),
	}
}

func bootIndexField() field[model.VolumeTarget] {
	return field[model.VolumeTarget]{
		name: "boot_index",
		show: func(b []byte, _ *call, v *model.VolumeTarget) []byte {
			return strconv.AppendInt(b, int64(v.BootIndex), 10)
		},
		parse: func(_ *call, v *model.VolumeTarget, raw json.RawMessage) error {
			var index int32
			err := decode(raw, &index)
			v.BootIndex = int(index)
			return err
		},
	}
}

// targetPropertiesField shows secrets masked, and keeps one that is written back so.
func targetPropertiesField() field[model.VolumeTarget] {
	plain := objectField("properties", func(v *model.VolumeTarget) *model.Object { return &v.Properties })
	f := plain
	f.show = func(b []byte, _ *call, v *model.VolumeTarget) []byte {
		return append(b, v.Properties.Shown().JSON()...)
	}
	f.parse = func(c *call, v *model.VolumeTarget, raw json.RawMessage) error {
		before := v.Properties
		err := plain.parse(c, v, raw)
		v.Properties = v.Properties.Unmasked(before)
		return err
	}
	return f.guarded("volume:view_target_properties", func(*model.VolumeTarget) policy.Target { return policy.Target{} })
}

func (a *API) volumeRoutes() []route {
	index := func(c *call, path string) error {
		return c.ok(map[string]json.RawMessage{
			"links": c.links(path + "/"), "connectors": c.links(path + "/connectors"), "targets": c.links(path + "/targets"),
		})
	}
	nodes, connectors, targets := a.nodes(), a.volumeConnectors(), a.volumeTargets()
	return slices.Concat(connectors.routes(), targets.routes(), []route{
		get("/v1/volume", volumes, func(c *call) error { return index(c, "/volume") }),
		get("/v1/nodes/{ident}/volume", volumes, onNode(func(c *call, n *model.Node) error { return index(c, "/nodes/"+n.UUID+"/volume") })),
		nestedList(nodes, connectors, volumes, "node_uuid", false),
		nestedList(nodes, targets, volumes, "node_uuid", false),
	})
}
