package api

import (
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

func (a *API) checkNodeField(it *item, field string, n *model.Node) error {
	kind, isInterface := strings.CutSuffix(field, "_interface")
	switch {
	case field == "name" && n.Name != "":
		return model.CheckName(n.Name)
	case field == "driver":
		_, err := a.Fleet.Servers.HardwareTypes().Type(n.Driver)
		return err
	case isInterface && !it.importing && it.text(field) != "":
		driver := n.Driver
		if it.text("driver") != "" {
			driver = it.text("driver")
		}
		if hardware, err := a.Fleet.Servers.HardwareTypes().Type(driver); err == nil {
			_, err = hardware.Interface(model.InterfaceKind(kind), it.text(field))
			return err
		}
	case field == "parent_node" && n.Parent != "" && !it.orphan:
		return it.requireOnNode(&n.Parent)
	case field == "chassis_uuid" && n.ChassisUUID != "" && !it.orphan:
		_, err := a.Fleet.Chassis.Get(it.ctx(), it.tx, n.ChassisUUID)
		return err
	case field == "traits":
		for _, trait := range n.Traits {
			if err := model.CheckTrait(trait); err != nil {
				return err
			}
		}
	}
	return nil
}

// fitNode makes a node of another service safe to hold.
func (a *API) fitNode(it *item, old, n *model.Node) error {
	if old != nil && !a.Fleet.Nodes.Follows(old, n) {
		it.kept = true
		it.dropNotes()
		it.note("", "Ingot has enrolled or worked on this node, so it and its parts stay as they are.")
		return nil
	}
	if old != nil && (n.InstanceUUID != old.InstanceUUID || !n.StateChangedAt.Equal(old.StateChangedAt)) {
		// The stored secrets may be those of the tenant before.
		n.InstanceInfo = asObject(it.mergeMembers("instance_info", "", it.Fields.Object("instance_info"), true))
	}
	a.Fleet.Nodes.FitDeployment(n, it.Fields.Object("driver_internal_info"))
	replaced, vital := a.Fleet.Nodes.Fit(n)
	for _, sentence := range replaced {
		it.note("", sentence)
	}
	var reason string
	switch {
	case slices.ContainsFunc(it.missing, func(name string) bool { return strings.HasPrefix(name, "driver_info.") }):
		reason = "Imported without a secret of its driver_info."
	case vital:
		reason = "Imported with other interfaces than it had."
	default:
		return nil
	}
	// With no fault, nothing tries the BMC, whose account wrong logins could lock.
	if n.Maintenance && n.MaintenanceReason != "" {
		reason = model.Shorten(reason+" Before that: "+n.MaintenanceReason, model.MaxMessage)
	}
	n.EnterMaintenance("", reason)
	it.note("", "It is put in maintenance. "+reason)
	return nil
}
