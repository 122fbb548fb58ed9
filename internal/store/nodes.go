package store

import (
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Nodes is the table of nodes. Writing one seals its secrets, leaving them
// masked in the record, and puts any change of state into its history. A node
// that loses its instance loses its allocation.
var Nodes = nodeTable()

func nodeTable() *Table[model.Node] {
	columns := []column[model.Node]{
		text("name", func(n *model.Node) *string { return &n.Name }),
		text("description", func(n *model.Node) *string { return &n.Description }),
		text("resource_class", func(n *model.Node) *string { return &n.ResourceClass }),
		text("owner", func(n *model.Node) *string { return &n.Owner }),
		text("lessee", func(n *model.Node) *string { return &n.Lessee }),
		text("shard", func(n *model.Node) *string { return &n.Shard }),
		text("conductor_group", func(n *model.Node) *string { return &n.ConductorGroup }),
		text("chassis_uuid", func(n *model.Node) *string { return &n.ChassisUUID }),
		text("parent_node", func(n *model.Node) *string { return &n.Parent }),
		text("instance_uuid", func(n *model.Node) *string { return &n.InstanceUUID }),
		text("instance_name", func(n *model.Node) *string { return &n.InstanceName }),
		text("allocation_uuid", func(n *model.Node) *string { return &n.AllocationUUID }),
		encoded("traits", func(n *model.Node) *[]string { return &n.Traits }),
		quiet(encoded("vifs", func(n *model.Node) *[]string { return &n.VIFs })),
		required(text("driver", func(n *model.Node) *string { return &n.Driver })),
		required(text("provision_state", func(n *model.Node) *lifecycle.State { return &n.State })),
		text("target_provision_state", func(n *model.Node) *lifecycle.State { return &n.TargetState }),
		unaudited(stamp("provision_updated_at", func(n *model.Node) *time.Time { return &n.StateChangedAt })),
		text("power_state", func(n *model.Node) *model.PowerState { return &n.PowerState }),
		text("target_power_state", func(n *model.Node) *model.PowerState { return &n.TargetPowerState }),
		text("last_error", func(n *model.Node) *string { return &n.LastError }),
		unaudited(text("reservation", func(n *model.Node) *string { return &n.Reservation })),
		flag("maintenance", func(n *model.Node) *bool { return &n.Maintenance }),
		text("maintenance_reason", func(n *model.Node) *string { return &n.MaintenanceReason }),
		unaudited(flag("reason_by_person", func(n *model.Node) *bool { return &n.ReasonByPerson })),
		unaudited(flag("imported", func(n *model.Node) *bool { return &n.Stale.Imported })),
		flag("restored", func(n *model.Node) *bool { return &n.Stale.Restored }),
		flag("contradicted", func(n *model.Node) *bool { return &n.Stale.Contradicted }),
		text("fault", func(n *model.Node) *model.Fault { return &n.Fault }),
		quiet(stamp("fault_at", func(n *model.Node) *time.Time { return &n.FaultAt })),
		flag("protected", func(n *model.Node) *bool { return &n.Protected }),
		text("protected_reason", func(n *model.Node) *string { return &n.ProtectedReason }),
		flag("retired", func(n *model.Node) *bool { return &n.Retired }),
		text("retired_reason", func(n *model.Node) *string { return &n.RetiredReason }),
		flag("disable_power_off", func(n *model.Node) *bool { return &n.DisablePowerOff }),
		flag("console_enabled", func(n *model.Node) *bool { return &n.ConsoleEnabled }),
		optionalFlag("automated_clean", func(n *model.Node) **bool { return &n.AutomatedClean }),
		text("boot_mode", func(n *model.Node) *model.BootMode { return &n.BootMode }),
		optionalFlag("secure_boot", func(n *model.Node) **bool { return &n.SecureBoot }),
		text("health", func(n *model.Node) *string { return &n.Health }),
		unaudited(stamp("inspection_started_at", func(n *model.Node) *time.Time { return &n.InspectionStartedAt })),
		unaudited(stamp("inspection_finished_at", func(n *model.Node) *time.Time { return &n.InspectionFinishedAt })),
		quiet(encoded("deployment", func(n *model.Node) *model.Deployment { return &n.Deployment })),
		unaudited(encoded("boot", func(n *model.Node) *model.BootState { return &n.Boot })),
		quiet(encoded("network", func(n *model.Node) *model.NetworkState { return &n.Network })),
		quiet(encoded("tpm", func(n *model.Node) *model.TPM { return &n.TPM })),
		quiet(encoded("agent", func(n *model.Node) *model.AgentSession { return &n.Agent })),
		quiet(encoded("last_sign", func(n *model.Node) *model.Sign { return &n.LastSign })),
		quiet(encoded("recording", func(n *model.Node) *model.Recording { return &n.Recording })),
		derived("recorded_console", (*model.Node).RecordedConsole),
		quiet(encoded("alerts", func(n *model.Node) *[]model.Alert { return &n.Alerts })),
		derived("critical_alert", (*model.Node).CriticalAlert),
		unaudited(object("progress", func(n *model.Node) *model.Object { return &n.Progress })),
		unaudited(object("clean_step", func(n *model.Node) *model.Object { return &n.CleanStep })),
		unaudited(object("deploy_step", func(n *model.Node) *model.Object { return &n.DeployStep })),
		unaudited(object("service_step", func(n *model.Node) *model.Object { return &n.ServiceStep })),
		object("driver_info", func(n *model.Node) *model.Object { return &n.DriverInfo }),
		object("instance_info", func(n *model.Node) *model.Object { return &n.InstanceInfo }),
		object("properties", func(n *model.Node) *model.Object { return &n.Properties }),
		object("extra", func(n *model.Node) *model.Object { return &n.Extra }),
		object("network_data", func(n *model.Node) *model.Object { return &n.NetworkData }),
		object("raid_config", func(n *model.Node) *model.Object { return &n.RAIDConfig }),
		object("target_raid_config", func(n *model.Node) *model.Object { return &n.TargetRAIDConfig }),
	}
	for _, kind := range model.InterfaceKinds() {
		c := text(string(kind)+"_interface", func(n *model.Node) *string { return n.Interfaces.Of(kind) })
		c.usual = true
		columns = append(columns, c)
	}
	t := newTable("nodes", "Node", func(n *model.Node) *model.Record { return &n.Record }, columns...)
	t.prepare = prepareNode
	return audited(large(t, "created_at", "name", "driver", "provision_state", "resource_class", "shard"))
}

func prepareNode(tx *Tx, old, n *model.Node) (func() error, error) {
	tx.touched.add(touch{old: old, node: n})
	created := old == nil
	if created {
		old = &model.Node{State: n.State}
	}
	driverInfo, instanceInfo := n.DriverInfo, n.InstanceInfo
	if driverInfo != old.DriverInfo {
		n.DriverInfo = driverInfo.Masked()
	}
	if instanceInfo != old.InstanceInfo {
		n.InstanceInfo = instanceInfo.Masked()
	}
	if n.State != old.State {
		n.StateChangedAt = model.Now()
	}
	if n.Fault != old.Fault {
		n.FaultAt = model.Now()
	}
	if n.State.Passing() || n.TargetPowerState != "" {
		n.Stale.Imported = false // Ingot is at work on it.
	}
	if n.InstanceUUID == "" {
		n.AllocationUUID = ""
	}
	return func() error {
		if old.AllocationUUID != "" && n.AllocationUUID == "" {
			if err := Allocations.DeleteWhere(tx, Equal("uuid", old.AllocationUUID)); err != nil {
				return err
			}
		}
		if err := tx.sealMembers(n.UUID, DriverInfo, old.DriverInfo, driverInfo); err != nil {
			return err
		}
		if err := tx.sealMembers(n.UUID, InstanceInfo, old.InstanceInfo, instanceInfo); err != nil {
			return err
		}
		if old.Agent.TokenHash != "" && n.Agent.TokenHash == "" {
			if err := tx.dropSecret(n.UUID, agentField, tokenName); err != nil {
				return err
			}
		}
		if created {
			return nil
		}
		if !slices.Equal(old.VIFs, n.VIFs) {
			tx.Note(n, "The node's VIFs are now: "+model.Join(n.VIFs))
		}
		return tx.recordChange(old, n)
	}, nil
}

// RecordedConsoles returns, for each of this server's nodes whose console is to be recorded, under which source.
func (r Reader) RecordedConsoles() (map[string]model.Source, error) {
	share, found := r.store.Share(), map[string]model.Source{}
	return found, r.each(`SELECT uuid, recorded_console FROM nodes WHERE recorded_console IS NOT NULL AND (`+share.text+`)`, share.args, func(next row) error {
		var nodeUUID, source string
		err := next.Scan(&nodeUUID, &source)
		found[nodeUUID] = model.Source(source)
		return err
	})
}
