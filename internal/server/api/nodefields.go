package api

import (
	"regexp"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func nodeRecord(n *model.Node) *model.Record { return &n.Record }

// interfaceSince returns the first version that has an interface's field.
func interfaceSince(kind model.InterfaceKind) int {
	since := map[model.InterfaceKind]int{
		model.NetworkInterface: 20, model.StorageInterface: 33, model.RescueInterface: 38,
		model.BIOSInterface: 40, model.FirmwareInterface: 86,
	}
	if version, ok := since[kind]; ok {
		return version
	}
	return 31
}

func (a *API) nodeFields() []field[model.Node] {
	fields := append(recordFields(nodeRecord),
		textField("name", 255, func(n *model.Node) *string { return &n.Name }).from(nodeNames).set(writable).filled().checked(checkNodeName),
		textField("description", 4096, func(n *model.Node) *string { return &n.Description }).from(51).set(writable),
		textField("driver", 255, func(n *model.Node) *string { return &n.Driver }).set(writable).mandatory(),
		textField("resource_class", 80, func(n *model.Node) *string { return &n.ResourceClass }).from(21).set(writable),
		textField("owner", 255, func(n *model.Node) *string { return &n.Owner }).from(50).set(writable),
		textField("lessee", 255, func(n *model.Node) *string { return &n.Lessee }).from(65).set(writable),
		textField("shard", 255, func(n *model.Node) *string { return &n.Shard }).from(82).set(writable),
		textField("parent_node", 255, func(n *model.Node) *string { return &n.Parent }).from(83).set(writable),
		uuidField("chassis_uuid", func(n *model.Node) *string { return &n.ChassisUUID }).set(writable),
		uuidField("instance_uuid", func(n *model.Node) *string { return &n.InstanceUUID }).set(writable),
		textField("instance_name", 255, func(n *model.Node) *string { return &n.InstanceName }).from(104).set(writable).filled(),
		uuidField("allocation_uuid", func(n *model.Node) *string { return &n.AllocationUUID }).from(52),
		fetchedObjectField("driver_info", func(n *model.Node) *model.Object { return &n.DriverInfo }).set(writable),
		instanceInfoField().set(writable),
		objectField("properties", func(n *model.Node) *model.Object { return &n.Properties }).set(writable),
		objectField("extra", func(n *model.Node) *model.Object { return &n.Extra }).set(writable),
		objectField("network_data", func(n *model.Node) *model.Object { return &n.NetworkData }).from(66).set(writable),
		objectField("raid_config", func(n *model.Node) *model.Object { return &n.RAIDConfig }).from(12),
		objectField("target_raid_config", func(n *model.Node) *model.Object { return &n.TargetRAIDConfig }).from(12),
		fetchedObjectField("clean_step", func(n *model.Node) *model.Object { return &n.CleanStep }).from(7),
		fetchedObjectField("deploy_step", func(n *model.Node) *model.Object { return &n.DeployStep }).from(44),
		fetchedObjectField("service_step", func(n *model.Node) *model.Object { return &n.ServiceStep }).from(87),
		textField("target_provision_state", 255, func(n *model.Node) *lifecycle.State { return &n.TargetState }),
		timeField("provision_updated_at", func(n *model.Node) time.Time { return n.StateChangedAt }),
		textField("power_state", 255, func(n *model.Node) *model.PowerState { return &n.PowerState }),
		textField("target_power_state", 255, func(n *model.Node) *model.PowerState { return &n.TargetPowerState }),
		textField("last_error", model.MaxMessage, func(n *model.Node) *string { return &n.LastError }),
		textField("reservation", 255, func(n *model.Node) *string { return &n.Reservation }),
		flagField("maintenance", func(n *model.Node) *bool { return &n.Maintenance }).set(writable),
		maintenanceReasonField(),
		textField("fault", 255, func(n *model.Node) *model.Fault { return &n.Fault }).from(42),
		flagField("protected", func(n *model.Node) *bool { return &n.Protected }).from(48).set(onPatch),
		textField("protected_reason", model.MaxMessage, func(n *model.Node) *string { return &n.ProtectedReason }).from(48).set(onPatch),
		flagField("retired", func(n *model.Node) *bool { return &n.Retired }).from(61).set(writable),
		textField("retired_reason", model.MaxMessage, func(n *model.Node) *string { return &n.RetiredReason }).from(61).set(writable),
		flagField("disable_power_off", func(n *model.Node) *bool { return &n.DisablePowerOff }).from(95).set(writable),
		flagField("console_enabled", func(n *model.Node) *bool { return &n.ConsoleEnabled }).set(onCreate).checked(checkConsoleOff),
		optionalFlagField("automated_clean", func(n *model.Node) **bool { return &n.AutomatedClean }).from(47).set(writable),
		textField("boot_mode", 255, func(n *model.Node) *model.BootMode { return &n.BootMode }).from(75).set(onCreate),
		optionalFlagField("secure_boot", func(n *model.Node) **bool { return &n.SecureBoot }).from(75).set(onCreate),
		textField("health", 255, func(n *model.Node) *string { return &n.Health }).from(109),
		timeField("inspection_started_at", func(n *model.Node) time.Time { return n.InspectionStartedAt }).from(6),
		timeField("inspection_finished_at", func(n *model.Node) time.Time { return n.InspectionFinishedAt }).from(6),
		traitsField(func(n *model.Node) *[]string { return &n.Traits }).from(37),
		conductorGroupField().from(46).set(writable),
		field[model.Node]{name: "provision_state", kind: "string", show: func(b []byte, c *call, n *model.Node) []byte {
			return appendOptional(b, string(c.shownState(n.State)))
		}},
		field[model.Node]{name: "driver_internal_info", show: func(b []byte, _ *call, n *model.Node) []byte {
			return append(b, n.InternalInfo().URLsMasked().JSON()...)
		}}.from(3).storedIn("progress", "agent"),
		field[model.Node]{name: "conductor", kind: "string", show: a.showConductor}.from(49).storedIn("conductor_group"),
		linkField("ports", "nodes", nodeRecord),
		linkField("states", "nodes", nodeRecord).from(14),
		linkField("portgroups", "nodes", nodeRecord).from(24),
		linkField("volume", "nodes", nodeRecord).from(volumes),
	)
	for _, kind := range model.InterfaceKinds() {
		choice := textField(string(kind)+"_interface", 255, func(n *model.Node) *string { return n.Interfaces.Of(kind) })
		fields = append(fields, choice.from(interfaceSince(kind)).set(writable))
	}
	for i, f := range fields {
		if slices.Contains([]string{"last_error", "reservation", "driver_info", "driver_internal_info"}, f.name) {
			fields[i] = f.guarded("node:get:"+f.name, nodeTarget, "owner", "lessee")
		}
	}
	return fields
}

// conductorGroupField is the one text that is empty, not null, when unset.
func conductorGroupField() field[model.Node] {
	f := textField("conductor_group", 255, func(n *model.Node) *string { return &n.ConductorGroup })
	f.show = func(b []byte, _ *call, n *model.Node) []byte { return appendText(b, n.ConductorGroup) }
	return f
}

// shownState hides the states that the call's version does not know.
func (c *call) shownState(state lifecycle.State) lifecycle.State {
	switch {
	case state == lifecycle.Available && c.version < availableState:
		return ""
	case state == lifecycle.InspectWait && c.version < inspectWait:
		return lifecycle.Inspecting
	}
	return state
}

var hostNamePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*\.?$`)

func checkNodeName(c *call, n *model.Node) error {
	reserved := []string{"detail", "maintenance", "management", "ports", "portgroups", "states", "validate", "vendor_passthru", "vifs", "traits", "bios", "volume", "allocation", "history", "inventory", "children", "firmware", "vmedia"}
	switch {
	case slices.Contains(reserved, n.Name):
		return model.Invalid.Errorf("The word %q is reserved, and cannot be a node's name.", n.Name)
	case c.version < 10 && n.Name != "" && !hostNamePattern.MatchString(n.Name):
		return model.Invalid.Errorf("Before API version 1.10 it must be a host name in lower case.")
	}
	return nil
}

func checkConsoleOff(_ *call, n *model.Node) error {
	if n.ConsoleEnabled {
		return model.Invalid.Errorf("Create the node first, then start its console.")
	}
	return nil
}
