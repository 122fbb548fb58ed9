package schema

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/firstboot"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// The rules that several fields of a node share.
var (
	seeLastError       = Rule{"node:get:last_error", ownerReader}
	updateDriverInfo   = Rule{"node:update:driver_info", ownerMember}
	updateInterfaces   = Rule{"node:update:driver_interfaces", ownerManager}
	updateInstanceInfo = Rule{"node:update_instance_info", deployer}
	updateRetired      = Rule{"node:update:retired", ownerMember}
)

// nodeFields are in the order of the flags, and of the columns of an export.
func nodeFields() []Field[model.Node] {
	return withRecordFields(nodeRecord, slices.Concat(nodeSettings(), nodeInterfaces(), nodeState())...)
}

// nodeSettings are what a client chooses.
func nodeSettings() []Field[model.Node] {
	return []Field[model.Node]{
		nameField(func(n *model.Node) *string { return &n.Name }).from(NodeNames).filled().checked(checkNodeName).
			patchedUnder(Rule{"node:update:name", ownerMember}),
		textField("driver", 255, func(n *model.Node) *string { return &n.Driver }).set(Writable).required().
			patchedUnder(updateInterfaces).flag("the hardware type, a `DRIVER` such as redfish or ipmi"),
		withheld(fetchedObjectField("driver_info", func(n *model.Node) *model.Object { return &n.DriverInfo }), Rule{"node:get:driver_info", ownerReader}).
			set(Writable).secret().patchedUnder(updateDriverInfo).flag("a setting for reaching the BMC"),
		objectField("properties", func(n *model.Node) *model.Object { return &n.Properties }).set(Writable).
			patchedUnder(Rule{"node:update:properties", ownerMember}).flagged(Flag{Name: "property", About: "a property of the hardware"}),
		extraField(func(n *model.Node) *model.Object { return &n.Extra }).patchedUnder(Rule{"node:update_extra", holderMember}),
		instanceInfoField().set(Writable).secret().patchedUnder(updateInstanceInfo).flag("a setting of the deployment"),
		textField("resource_class", 80, func(n *model.Node) *string { return &n.ResourceClass }).from(21).set(Writable).
			flag("the resource `CLASS`"),
		descriptionField(4096, func(n *model.Node) *string { return &n.Description }).from(51),
		textField("owner", 255, func(n *model.Node) *string { return &n.Owner }).from(50).set(Writable).
			patchedUnder(Rule{"node:update:owner", systemMember}).flag("the `PROJECT` that owns it"),
		textField("lessee", 255, func(n *model.Node) *string { return &n.Lessee }).from(65).set(Writable).
			patchedUnder(Rule{"node:update:lessee", ownerMember}).flag("the `PROJECT` that leases it"),
		textField("shard", 255, func(n *model.Node) *string { return &n.Shard }).from(82).set(Writable).
			patchedUnder(Rule{"node:update:shard", systemAdmin}).flag("the `SHARD`"),
		conductorGroupField().from(46).set(Writable).
			patchedUnder(Rule{"node:update:conductor_group", systemMember}).flag("the `NAME` of the group of servers that manages it"),
		textField("parent_node", 255, func(n *model.Node) *string { return &n.Parent }).from(83).set(Writable).
			patchedUnder(Rule{"node:update:parent_node", systemMember}).flag("the `NODE` that this one is part of"),
		uuidField("chassis_uuid", func(n *model.Node) *string { return &n.ChassisUUID }).set(Writable).
			patchedUnder(Rule{"node:update:chassis_uuid", systemAdmin}).flag("the `CHASSIS` that it is in"),
		uuidField("instance_uuid", func(n *model.Node) *string { return &n.InstanceUUID }).set(Writable).
			patchedUnder(Rule{"node:update:instance_uuid", ownerMember}).flag("the `UUID` of its workload"),
		textField("instance_name", 255, func(n *model.Node) *string { return &n.InstanceName }).from(104).set(Writable).filled().
			patchedUnder(updateInstanceInfo).flag("the `NAME` of its workload"),
		boolField("maintenance", func(n *model.Node) *bool { return &n.Maintenance }).set(Writable),
		boolField("retired", func(n *model.Node) *bool { return &n.Retired }).from(61).set(Writable).
			patchedUnder(updateRetired).flag("the mark that keeps the node from becoming available"),
		textField("retired_reason", model.MaxMessage, func(n *model.Node) *string { return &n.RetiredReason }).from(61).set(Writable).
			patchedUnder(updateRetired).flag("the `REASON` for retiring it"),
		boolField("protected", func(n *model.Node) *bool { return &n.Protected }).from(48).set(OnPatch).
			flag("the mark that forbids undeploy, rebuild and delete"),
		textField("protected_reason", model.MaxMessage, func(n *model.Node) *string { return &n.ProtectedReason }).from(48).set(OnPatch).
			flag("the `REASON` for protecting it"),
		boolField("disable_power_off", func(n *model.Node) *bool { return &n.DisablePowerOff }).from(95).set(Writable).
			patchedUnder(Rule{"node:update:disable_power_off", systemAdmin}).
			flagged(Flag{Opposite: "enable-power-off", About: "the rule that the machine is never powered off"}),
		optionalBoolField("automated_clean", func(n *model.Node) **bool { return &n.AutomatedClean }).from(47).set(Writable).
			flagged(Flag{Opposite: "no-automated-clean", About: "automated cleaning, in place of the server's default"}),
		objectField("network_data", func(n *model.Node) *model.Object { return &n.NetworkData }).from(66).set(Writable).
			patchedUnder(Rule{"node:update:network_data", ownerMember}).
			flagged(Flag{Input: DocumentInput, About: "the static network settings of its ramdisk"}),
		traitsField(func(n *model.Node) *[]string { return &n.Traits }).from(37),
	}
}

func nodeInterfaces() []Field[model.Node] {
	var fields []Field[model.Node]
	for _, kind := range model.InterfaceKinds() {
		f := textField(string(kind)+"_interface", 255, func(n *model.Node) *string { return n.Interfaces.Of(kind) })
		f = f.from(InterfaceSince(kind)).set(Writable).patchedUnder(updateInterfaces)
		fields = append(fields, f.flag("the `CHOICE` of "+string(kind)+" interface"))
	}
	return fields
}

// nodeState is what Ingot reports.
func nodeState() []Field[model.Node] {
	return []Field[model.Node]{
		provisionStateField().set(OnImport),
		textField("target_provision_state", 255, func(n *model.Node) *lifecycle.State { return &n.TargetState }).set(OnImport),
		timeField("provision_updated_at", func(n *model.Node) *time.Time { return &n.StateChangedAt }).set(OnImport),
		textField("power_state", 255, func(n *model.Node) *model.PowerState { return &n.PowerState }).set(OnImport),
		textField("target_power_state", 255, func(n *model.Node) *model.PowerState { return &n.TargetPowerState }),
		withheld(textField("last_error", model.MaxMessage, func(n *model.Node) *string { return &n.LastError }), seeLastError).set(OnImport),
		withheld(textField("reservation", 255, func(n *model.Node) *string { return &n.Reservation }), Rule{"node:get:reservation", ownerReader}),
		maintenanceReasonField().set(OnImport),
		textField("fault", 255, func(n *model.Node) *model.Fault { return &n.Fault }).from(42).set(OnImport),
		textField("health", 255, func(n *model.Node) *string { return &n.Health }).from(109).set(OnImport),
		uuidField("allocation_uuid", func(n *model.Node) *string { return &n.AllocationUUID }).from(52),
		objectField("raid_config", func(n *model.Node) *model.Object { return &n.RAIDConfig }).from(12).set(OnImport),
		objectField("target_raid_config", func(n *model.Node) *model.Object { return &n.TargetRAIDConfig }).from(12).set(OnImport),
		fetchedObjectField("clean_step", func(n *model.Node) *model.Object { return &n.CleanStep }).from(7),
		fetchedObjectField("deploy_step", func(n *model.Node) *model.Object { return &n.DeployStep }).from(44),
		fetchedObjectField("service_step", func(n *model.Node) *model.Object { return &n.ServiceStep }).from(87),
		boolField("console_enabled", func(n *model.Node) *bool { return &n.ConsoleEnabled }).set(OnCreate).checked(checkConsoleOff),
		textField("boot_mode", 255, func(n *model.Node) *model.BootMode { return &n.BootMode }).from(75).set(OnCreate),
		optionalBoolField("secure_boot", func(n *model.Node) **bool { return &n.SecureBoot }).from(75).set(OnCreate),
		timeField("inspection_started_at", func(n *model.Node) *time.Time { return &n.InspectionStartedAt }).from(6).set(OnImport),
		timeField("inspection_finished_at", func(n *model.Node) *time.Time { return &n.InspectionFinishedAt }).from(6).set(OnImport),
		withheld(derivedField("driver_internal_info", Object, showInternalInfo).from(3).storedIn("progress", "agent"),
			Rule{"node:get:driver_internal_info", ownerReader}),
		derivedField("conductor", String, showConductor).from(49).storedIn("conductor_group"),
		linkField("ports", "nodes", nodeRecord),
		linkField("states", "nodes", nodeRecord).from(14),
		linkField("portgroups", "nodes", nodeRecord).from(24),
		linkField("volume", "nodes", nodeRecord).from(Volumes),
	}
}

// InterfaceSince returns the first version that has an interface's field.
func InterfaceSince(kind model.InterfaceKind) int {
	since := map[model.InterfaceKind]int{
		model.NetworkInterface: 20, model.StorageInterface: 33, model.RescueInterface: 38,
		model.BIOSInterface: 40, model.FirmwareInterface: 86,
	}
	if version, ok := since[kind]; ok {
		return version
	}
	return 31
}

func withheld(f Field[model.Node], rule Rule) Field[model.Node] {
	return f.shownUnder(rule, NodeTarget, "owner", "lessee")
}

func showInternalInfo(b []byte, _ *View, n *model.Node) []byte {
	return append(b, n.InternalInfo().URLsMasked().JSON()...)
}

func showConductor(b []byte, v *View, n *model.Node) []byte {
	if v.Conductor == nil {
		return append(b, Null...)
	}
	return AppendOptional(b, v.Conductor(n))
}

// conductorGroupField is the one text that is empty, not null, when unset.
func conductorGroupField() Field[model.Node] {
	f := textField("conductor_group", 255, func(n *model.Node) *string { return &n.ConductorGroup })
	f.Show = func(b []byte, _ *View, n *model.Node) []byte { return AppendText(b, n.ConductorGroup) }
	return f.checked(func(_ *View, n *model.Node) error {
		n.ConductorGroup = strings.ToLower(n.ConductorGroup)
		return nil
	})
}

// provisionStateField hides the states that the view's version does not know.
func provisionStateField() Field[model.Node] {
	f := textField("provision_state", 255, func(n *model.Node) *lifecycle.State { return &n.State })
	f.Show = func(b []byte, v *View, n *model.Node) []byte {
		switch {
		case n.State == lifecycle.Available && v.Version < availableState:
			return append(b, Null...)
		case n.State == lifecycle.InspectWait && v.Version < inspectWait:
			return AppendText(b, string(lifecycle.Inspecting))
		}
		return AppendOptional(b, string(n.State))
	}
	return f
}

// imageKeys are the members of instance_info that Metal3 compares with its own copy.
var imageKeys = []string{"image_source", "boot_iso", "image_checksum", "image_os_hash_value"}

// instanceInfoField masks URLs, with one exception. After a failed deploy
// Metal3 reports the error only if the image is the one that it asked for;
// otherwise it deploys again, for ever. So in that state the image is shown to
// those who may change driver_info, who could learn it through a proxy anyway.
func instanceInfoField() Field[model.Node] {
	f := fetchedObjectField("instance_info", func(n *model.Node) *model.Object { return &n.InstanceInfo })
	f.Show = func(b []byte, v *View, n *model.Node) []byte {
		shown := n.InstanceInfo.URLsMasked()
		if shown == n.InstanceInfo || n.State != lifecycle.DeployFailed || !v.may(updateDriverInfo, NodeTarget(n)) {
			return append(b, shown.JSON()...)
		}
		for _, key := range imageKeys {
			if n.InstanceInfo.Has(key) {
				shown = shown.With(key, n.InstanceInfo.Raw(key))
			}
		}
		return append(b, shown.JSON()...)
	}
	f = f.checked(func(_ *View, n *model.Node) error {
		_, err := firstboot.Read(n.InstanceInfo)
		return err
	})
	return f.storedIn("instance_info", "provision_state", "owner", "lessee")
}

// maintenanceReasonField withholds a reason that Ingot wrote from those who may
// not read last_error, since it is the text of an error too.
func maintenanceReasonField() Field[model.Node] {
	open := textField("maintenance_reason", model.MaxMessage, func(n *model.Node) *string { return &n.MaintenanceReason })
	guarded := open.shownUnder(seeLastError, NodeTarget, "owner", "lessee", "reason_by_person")
	f := guarded
	f.Show = func(b []byte, v *View, n *model.Node) []byte {
		if n.MaintenanceReason == "" || n.ReasonByPerson {
			return open.Show(b, v, n)
		}
		return guarded.Show(b, v, n)
	}
	return f
}

var hostNamePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*\.?$`)

// reservedNames would be taken for routes.
var reservedNames = strings.Fields(`detail maintenance management ports portgroups states validate vendor_passthru vifs traits
	bios volume allocation history inventory children firmware vmedia`)

func checkNodeName(v *View, n *model.Node) error {
	switch {
	case slices.Contains(reservedNames, n.Name):
		return model.Invalid.Errorf("The word %q is reserved, and cannot be a node's name.", n.Name)
	case v.Version < 10 && n.Name != "" && !hostNamePattern.MatchString(n.Name):
		return model.Invalid.Errorf("Before API version 1.10 it must be a host name in lower case.")
	}
	return nil
}

func checkConsoleOff(_ *View, n *model.Node) error {
	if n.ConsoleEnabled {
		return model.Invalid.Errorf("Create the node first, then start its console.")
	}
	return nil
}
