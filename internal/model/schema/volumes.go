package schema

import (
	"encoding/json"

	"github.com/ingot-metal/ingot/internal/model"
)

var volumeRules = Rules{
	List:    Rule{"volume:list", anyReader},
	ListAll: Rule{"volume:list_all", systemReader},
	Get:     Rule{"volume:get", holderReader},
	Create:  Rule{"volume:create", either(operator, owner("manager"), lessee("manager"))},
	Update:  Rule{"volume:update", deployer},
	Delete:  Rule{"volume:delete", either(operator, owner("manager"), lessee("manager"))},
}

func connectorRecord(c *model.VolumeConnector) *model.Record { return &c.Record }
func nodeOfConnector(c *model.VolumeConnector) *string       { return &c.NodeUUID }

// VolumeConnectors are the names by which storage knows nodes.
var VolumeConnectors = declare(Resource[model.VolumeConnector]{
	Info: Info{
		Kind: "volume_connector", Noun: "volume connector", Path: "/v1/volume/connectors", Since: Volumes, EarlyDetail: true,
		Rules:      volumeRules,
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "node_uuid", "type", "connector_id"},
		Filters:    []Filter{nodeFilter()},
		Command: Command{
			Summary: "Record how nodes reach volumes",
			Words:   "volume connector", Arg: "CONNECTOR", Sample: sampleUUID, Plural: "volume connectors",
			Columns:  "uuid node_uuid type connector_id",
			Creating: "--node web1 --type iqn --connector-id iqn.2026-01.com.example:web1", Setting: "--extra rack=4",
		},
		Apply: &Apply{Key: "volume_connectors", Order: 3, Within: map[Kind]string{NodeKind: "node_uuid"}},
	},
	Owner:  ownedByNode(nodeOfConnector),
	Record: connectorRecord,
	Fields: withRecordFields(connectorRecord,
		nodeField(nodeOfConnector),
		textField("type", 32, func(c *model.VolumeConnector) *string { return &c.Type }).set(Writable).required().filled().
			flag("the `TYPE`, such as iqn, ip, mac, wwnn or wwpn"),
		textField("connector_id", 255, func(c *model.VolumeConnector) *string { return &c.ConnectorID }).set(Writable).required().filled().
			flag("the `ID` of that type"),
		extraField(func(c *model.VolumeConnector) *model.Object { return &c.Extra }),
	),
})

func volumeTargetRecord(t *model.VolumeTarget) *model.Record { return &t.Record }
func nodeOfVolumeTarget(t *model.VolumeTarget) *string       { return &t.NodeUUID }

// VolumeTargets are the remote volumes of instances.
var VolumeTargets = declare(Resource[model.VolumeTarget]{
	Info: Info{
		Kind: "volume_target", Noun: "volume target", Path: "/v1/volume/targets", Since: Volumes, EarlyDetail: true,
		Rules:      volumeRules,
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "node_uuid", "volume_type", "boot_index", "volume_id"},
		Filters:    []Filter{nodeFilter()},
		Command: Command{
			Summary: "Record the volumes of nodes",
			Words:   "volume target", Arg: "TARGET", Sample: sampleUUID, Plural: "volume targets",
			Columns:  "uuid node_uuid volume_type boot_index volume_id",
			Creating: "--node web1 --type iscsi --boot-index 0 --volume-id root", Setting: "--boot-index 1",
		},
		Apply: &Apply{Key: "volume_targets", Order: 4, Within: map[Kind]string{NodeKind: "node_uuid"}},
	},
	Owner:  ownedByNode(nodeOfVolumeTarget),
	Record: volumeTargetRecord,
	Fields: withRecordFields(volumeTargetRecord,
		nodeField(nodeOfVolumeTarget),
		textField("volume_type", 64, func(t *model.VolumeTarget) *string { return &t.Type }).set(Writable).required().filled().
			flagged(Flag{Name: "type", About: "the `TYPE`, such as iscsi or fibre_channel"}),
		numberField[int32]("boot_index", func(t *model.VolumeTarget) *int { return &t.BootIndex }).set(Writable).required().
			flag("the place in the boot order"),
		textField("volume_id", 255, func(t *model.VolumeTarget) *string { return &t.VolumeID }).set(Writable).required().filled().
			flag("the volume's `ID`"),
		targetPropertiesField().set(Writable).secret().flagged(Flag{Name: "property", About: "a setting for reaching the volume"}),
		extraField(func(t *model.VolumeTarget) *model.Object { return &t.Extra }),
	),
})

// targetPropertiesField shows secrets masked, and keeps one that is written back so.
func targetPropertiesField() Field[model.VolumeTarget] {
	plain := objectField("properties", func(t *model.VolumeTarget) *model.Object { return &t.Properties })
	f := plain
	f.Show = func(b []byte, _ *View, t *model.VolumeTarget) []byte {
		return append(b, t.Properties.Shown().JSON()...)
	}
	f.parse = func(v *View, t *model.VolumeTarget, raw json.RawMessage) error {
		before := t.Properties
		err := plain.parse(v, t, raw)
		t.Properties = t.Properties.Unmasked(before)
		return err
	}
	rule := Rule{"volume:view_target_properties", either(systemReader, "role:admin")}
	return f.shownUnder(rule, func(*model.VolumeTarget) Target { return Target{} })
}
