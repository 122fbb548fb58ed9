package api

import (
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
	"github.com/ingot-metal/ingot/internal/store"
)

func (a *API) batchKinds() map[manifest.Kind]batchKind {
	return map[manifest.Kind]batchKind{
		manifest.Chassis: &batched[model.Chassis]{
			resource: a.chassis(), createRule: "chassis:create", updateRule: "chassis:update",
			match: matchChassis, takeOver: a.Fleet.Chassis.TakeOver,
		},
		manifest.Node: &batched[model.Node]{
			resource: a.importedNodes(), traitsRule: "node:traits:set", unique: []string{"name"},
			match: matchNode, tidy: a.tidyNode, secret: []string{"driver_info", "instance_info"}, reveal: revealNode,
			state: strings.Fields(`provision_state target_provision_state provision_updated_at power_state last_error maintenance_reason
				fault health raid_config target_raid_config inspection_started_at inspection_finished_at`),
			fit: a.fitNode, takeOver: a.Fleet.Nodes.TakeOver,
		},
		manifest.PortGroup: &batched[model.PortGroup]{
			resource: a.portGroups(), updateRule: "portgroup:update", unique: []string{"name", "address"},
			match: matchPortGroup, state: []string{"internal_info"}, takeOver: a.Fleet.PortGroups.TakeOver,
			tidy: func(_ *item, field string, g *model.PortGroup) error { return tidyAddress(field, &g.Address) },
		},
		manifest.Port: &batched[model.Port]{
			resource: a.ports(), updateRule: "port:update", unique: []string{"name", "address"},
			match: matchPort, state: []string{"internal_info"}, takeOver: a.Fleet.Ports.TakeOver,
			tidy: func(_ *item, field string, p *model.Port) error { return tidyAddress(field, &p.Address) },
		},
		manifest.VolumeConnector: &batched[model.VolumeConnector]{
			resource: a.volumeConnectors(), updateRule: "volume:update",
			match: matchPart(store.VolumeConnectors, "connector_id"), takeOver: a.Fleet.VolumeConnectors.TakeOver,
		},
		manifest.VolumeTarget: &batched[model.VolumeTarget]{
			resource: a.volumeTargets(), updateRule: "volume:update", secret: []string{"properties"},
			match: matchPart(store.VolumeTargets, "volume_id"), takeOver: a.Fleet.VolumeTargets.TakeOver,
		},
		manifest.Runbook: &batched[model.Runbook]{
			resource: a.runbooks(), createRule: "runbook:create", updateRule: "runbook:update", traitsRule: "runbook:update",
			unique: []string{"name"}, secret: []string{"steps"}, match: matchName(store.Runbooks), takeOver: a.Fleet.Runbooks.TakeOver,
		},
		manifest.DeployTemplate: &batched[model.DeployTemplate]{
			resource: a.templates(), createRule: "deploy_template:create", updateRule: "deploy_template:update",
			unique: []string{"name"}, secret: []string{"steps"}, match: matchName(store.DeployTemplates), takeOver: a.Fleet.Templates.TakeOver,
		},
		manifest.Allocation: &batched[model.Allocation]{
			resource: a.allocations(), unique: []string{"name"},
			state: []string{"state", "node_uuid", "last_error"}, takeOver: a.Fleet.Allocations.TakeOver,
		},
	}
}

func errUnknowable(it *item, what string) error {
	return model.Invalid.Errorf("A %s needs %s, by which a second run can find it.", it.Kind, what)
}

func matchName[T any](table *store.Table[T]) func(*item) (*T, error) {
	return func(it *item) (*T, error) { return table.GetBy(it.read(), "name", it.text("name")) }
}

func matchPart[T any](table *store.Table[T], column string) func(*item) (*T, error) {
	return func(it *item) (*T, error) {
		found, err := table.Where(it.read(), store.Equal("node_uuid", it.text("node_uuid")), store.Equal(column, it.text(column)))
		if len(found) == 0 {
			return nil, err
		}
		return found[0], err
	}
}

func matchChassis(it *item) (*model.Chassis, error) {
	if it.text("description") == "" {
		return nil, errUnknowable(it, "a uuid or a description")
	}
	found, err := store.Chassis.Where(it.read(), store.Equal("description", it.text("description")))
	switch {
	case len(found) == 0:
		return nil, err
	case len(found) > 1:
		return nil, model.Conflict.Errorf("Several chassis have this description. Give the uuid.")
	}
	return found[0], nil
}

func matchNode(it *item) (*model.Node, error) {
	if it.text("name") != "" {
		return matchName(store.Nodes)(it)
	}
	port, err := it.storedPort("a name, a uuid or a port")
	if port == nil {
		return nil, err
	}
	return store.Nodes.Get(it.read(), port.NodeUUID)
}

func matchPortGroup(it *item) (group *model.PortGroup, err error) {
	var port *model.Port
	switch mac, _ := model.ParseMAC(it.text("address")); {
	case it.text("name") != "":
		group, err = matchName(store.PortGroups)(it)
	case it.text("address") != "":
		group, err = store.PortGroups.GetBy(it.read(), "address", mac)
	default:
		if port, err = it.storedPort("a name, a uuid, an address or a port"); port != nil {
			group, err = store.PortGroups.Get(it.read(), port.PortGroupUUID)
		}
	}
	if group == nil {
		return nil, err
	}
	return group, it.stays(group.NodeUUID)
}

func matchPort(it *item) (*model.Port, error) {
	mac, _ := model.ParseMAC(it.text("address"))
	port, err := store.Ports.GetBy(it.tx.WithoutLocks(), "address", mac)
	if err != nil {
		return nil, err
	}
	return port, it.stays(port.NodeUUID)
}

// stays keeps a mistyped address or name from taking another node's part.
func (it *item) stays(nodeUUID string) error {
	if nodeUUID == it.text("node_uuid") {
		return nil
	}
	label := model.Shorten(it.Label(), 80)
	if first := it.claimed[string(it.Kind)+"/address/"+label]; first != nil {
		it.claim("address", label)
		return model.NotFound.Errorf("It has been reported.")
	}
	n, _, err := lookUp(it.call, it.read(), store.Nodes, nodeUUID)
	if err != nil {
		return err
	}
	return model.Conflict.Errorf("The %s %s belongs to node %s. To move it, give its uuid.", it.Kind, label, n.Label())
}

// storedPort returns the first of the ports inside the item that exists.
func (it *item) storedPort(needs string) (*model.Port, error) {
	inside, hasPorts := slices.Clone(it.inside), false
	for _, part := range it.inside {
		inside = append(inside, part.inside...)
	}
	for _, part := range inside {
		if part.Kind != manifest.Port {
			continue
		}
		mac, _ := model.ParseMAC(part.text("address"))
		port, err := store.Ports.GetBy(it.tx.WithoutLocks(), "address", mac)
		if hasPorts = true; model.KindOf(err) != model.NotFound {
			return port, err
		}
	}
	if !hasPorts {
		return nil, errUnknowable(it, needs)
	}
	return nil, nil
}

func tidyAddress(field string, address *string) error {
	if field != "address" || *address == "" {
		return nil
	}
	mac, err := model.ParseMAC(model.Shorten(*address, 80))
	if err == nil {
		*address = mac
	}
	return err
}

// tidyNode finds early what the use case would, so that each fault is reported
// with its field.
func (a *API) tidyNode(it *item, field string, n *model.Node) error {
	kind, isInterface := strings.CutSuffix(field, "_interface")
	switch {
	case field == "name" && n.Name != "":
		return model.CheckName(n.Name)
	case field == "driver":
		_, err := a.Machines.Registry.Type(n.Driver)
		return err
	case isInterface && !it.importing && it.text(field) != "":
		driver := n.Driver
		if it.text("driver") != "" {
			driver = it.text("driver")
		}
		if hardware, err := a.Machines.Registry.Type(driver); err == nil {
			_, err = hardware.Interface(model.InterfaceKind(kind), it.text(field))
			return err
		}
	case field == "conductor_group":
		n.ConductorGroup = strings.ToLower(n.ConductorGroup)
	case field == "parent_node" && n.Parent != "" && !it.orphan:
		_, err := it.named(it.read(), &n.Parent)
		return err
	case field == "chassis_uuid" && n.ChassisUUID != "" && !it.orphan:
		_, err := store.Chassis.Get(it.read(), n.ChassisUUID)
		return err
	case field == "traits":
		for _, trait := range n.Traits {
			if err := fleet.CheckTrait(trait); err != nil {
				return err
			}
		}
	}
	return nil
}

func revealNode(r store.Reader, n *model.Node) (err error) {
	if n.DriverInfo, err = r.Reveal(n.UUID, store.DriverInfo, n.DriverInfo); err == nil {
		n.InstanceInfo, err = r.Reveal(n.UUID, store.InstanceInfo, n.InstanceInfo)
	}
	return err
}
