package api

import (
	"cmp"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *API) nodeHooks() hooks[model.Node] {
	return hooks[model.Node]{
		target:          targetWithAllocation,
		permitCreate:    permitEnrolment,
		patchRules:      nodePatchRules,
		permitPatched:   permitPatchedNode,
		patchParameters: parameters{"reset_interfaces": 45},
		aroundPatch:     aroundNodePatch,
		traitsRule:      "node:traits:set",
		match:           matchNode,
		checkField:      a.checkNodeField,
		reveal:          a.Fleet.Nodes.Reveal,
		fit:             a.fitNode,
	}
}

// targetWithAllocation lets the rules for a node's allocation see whose that is.
func targetWithAllocation(c *call, n *model.Node) schema.Target {
	target := schema.NodeTarget(n)
	if n.AllocationUUID == "" {
		return target
	}
	if allocation, err := c.api.Fleet.Allocations.Get(c.ctx(), c.tx, n.AllocationUUID); err == nil {
		target.Kind, target.Owner = schema.AllocationKind, allocation.Owner
	}
	return target
}

func permitEnrolment(c *call, n *model.Node) error {
	var rules []string
	if n.DisablePowerOff {
		rules = append(rules, c.api.nodes.patchRule("disable_power_off"))
	}
	if namesOtherNetworks("", n.DriverInfo) {
		rules = append(rules, networksRule)
	}
	if !c.May("node:create", schema.Target{}) {
		if err := permitOwnEnrolment(c, n); err != nil {
			return err
		}
	}
	if err := c.require(schema.NodeTarget(n), rules...); err != nil {
		return err
	}
	return c.permitCleaningChange(n)
}

// permitOwnEnrolment lets a project enrol nodes of its own, but gain no right by doing so.
func permitOwnEnrolment(c *call, n *model.Node) error {
	n.Owner = cmp.Or(n.Owner, c.caller.Project)
	if n.Owner != c.caller.Project || n.Owner == "" {
		return c.require(schema.Target{}, "node:create")
	}
	var rules []string
	for name, value := range map[string]string{"parent_node": n.Parent, "shard": n.Shard, "conductor_group": n.ConductorGroup, "chassis_uuid": n.ChassisUUID} {
		if value != "" {
			rules = append(rules, c.api.nodes.patchRule(name))
		}
	}
	rules = append(rules, "node:create:self_owned_node")
	if err := c.require(schema.NodeTarget(n), rules...); err != nil || n.Parent == "" {
		return err
	}
	return c.requireOnNode(&n.Parent)
}

func nodePatchRules(n *model.Node, p patch) []string {
	if p.touches("owner") && n.State.HasWorkload() {
		return []string{"node:update_owner_provisioned"}
	}
	return nil
}

func permitPatchedNode(c *call, n *model.Node, p patch) error {
	if p.touches("driver_info") && !c.May(networksRule, schema.NodeTarget(n)) {
		old, err := c.api.Fleet.Nodes.Get(c.ctx(), c.tx, n.UUID)
		if err != nil {
			return err
		}
		if namesOtherNetworks(old.DriverInfo, n.DriverInfo) {
			return c.require(schema.NodeTarget(n), networksRule)
		}
	}
	if p.touches("parent_node") && n.Parent != "" {
		if err := c.requireOnNode(&n.Parent); err != nil {
			return err
		}
	}
	return c.permitCleaningChange(n)
}

// networksRule guards the keys of driver_info that name the agent's networks. Ports
// are made there with Ingot's own login, which reaches every project's.
const networksRule = "node:update:networks"

func namesOtherNetworks(before, after model.Object) bool {
	return slices.ContainsFunc(model.AgentNetworks(), func(n model.Network) bool { return before.Text(n.Setting()) != after.Text(n.Setting()) })
}

func aroundNodePatch(c *call, q *schema.Params, n *model.Node, p patch, apply func() error) error {
	if q.Bool("reset_interfaces") {
		if !p.touches("driver") {
			return model.Invalid.Errorf("The parameter reset_interfaces needs a patch that changes the driver.")
		}
		n.Interfaces = model.Interfaces{}
	}
	if q.Err != nil {
		return q.Err
	}
	if err := revealPatchedMembers(c, n, p); err != nil {
		return err
	}
	hadChassis := n.ChassisUUID != ""
	if err := apply(); err != nil {
		return err
	}
	if hadChassis && n.ChassisUUID == "" {
		return c.needs(25, "Removing the chassis_uuid")
	}
	return nil
}

// revealPatchedMembers unmasks each member that a patch reaches into, since a
// mask stands for the secret in its place and a patch inside a list can move
// it. The others stay masked: a secret in clear counts as given by the caller.
func revealPatchedMembers(c *call, n *model.Node, p patch) error {
	reached := model.Node{
		Record:       n.Record,
		DriverInfo:   p.reachedMembers("driver_info", n.DriverInfo),
		InstanceInfo: p.reachedMembers("instance_info", n.InstanceInfo),
	}
	if err := c.api.Fleet.Nodes.Reveal(c.ctx(), c.tx, &reached); err != nil {
		return err
	}
	n.DriverInfo = n.DriverInfo.Merge(reached.DriverInfo)
	n.InstanceInfo = n.InstanceInfo.Merge(reached.InstanceInfo)
	return nil
}
