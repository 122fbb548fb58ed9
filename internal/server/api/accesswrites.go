package api

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

// permitCreate applies the rules that depend on what a new record holds, and
// gives the record to the caller's project.
func (c *call) permitCreate(rec any) error {
	if c.caller == nil {
		return nil
	}
	switch rec := rec.(type) {
	case *model.Node:
		if err := c.permitEnrolment(rec); err != nil {
			return err
		}
		return c.permitCleaningChange(c.read(), rec)
	case *model.Allocation:
		return c.permitAllocation(rec)
	case *model.Runbook:
		if err := c.permitCleaningRunbook(c.read(), rec); err != nil {
			return err
		}
		rec.Owner = cmp.Or(rec.Owner, c.caller.Project)
		if rec.Owner != c.caller.Project && !c.may("runbook:update:owner", policy.Target{}) {
			return c.require(policy.Target{}, "runbook:update:owner")
		} else if rec.Public && !c.may("runbook:update:public", policy.Target{}) {
			return c.require(policy.Target{}, "runbook:update:public")
		}
		return c.permitRunbookSteps(rec)
	}
	return c.permitOnNode(c.read(), rec, "create")
}

// named is lookUp for a node that a request's body names. It replaces a name by
// the UUID, so that the node that was checked is the one that is used.
func (c *call) named(r store.Reader, ident *string) (policy.Target, error) {
	n, target, err := lookUp(c, r, store.Nodes, *ident)
	if errors.Is(err, model.NotFound) {
		err = model.Invalid.Errorf("%s", err.Error())
	} else if err == nil {
		*ident = n.UUID
	}
	return target, err
}

// permitOnNode checks the node that a part is to belong to.
func (c *call) permitOnNode(r store.Reader, rec any, action string) error {
	var node *string
	var kind string
	switch rec := rec.(type) {
	case *model.Port:
		node, kind = &rec.NodeUUID, "port"
	case *model.PortGroup:
		node, kind = &rec.NodeUUID, "portgroup"
	case *model.VolumeConnector:
		node, kind = &rec.NodeUUID, "volume"
	case *model.VolumeTarget:
		node, kind = &rec.NodeUUID, "volume"
	default:
		return nil
	}
	target, err := c.named(r, node)
	if err != nil {
		return err
	}
	return c.require(target, kind+":"+action)
}

func (c *call) permitEnrolment(n *model.Node) error {
	var rules []string
	if n.DisablePowerOff {
		rules = append(rules, nodeFieldRules["disable_power_off"])
	}
	if namesOtherNetworks("", n.DriverInfo) {
		rules = append(rules, networksRule)
	}
	if c.may("node:create", policy.Target{}) {
		return c.require(nodeTarget(n), rules...)
	}
	// A project may enrol nodes of its own, but gains no right by doing so.
	if n.Owner = cmp.Or(n.Owner, c.caller.Project); n.Owner != c.caller.Project || n.Owner == "" {
		return c.require(policy.Target{}, "node:create")
	}
	for name, value := range map[string]string{"parent_node": n.Parent, "shard": n.Shard, "conductor_group": n.ConductorGroup, "chassis_uuid": n.ChassisUUID} {
		if value != "" {
			rules = append(rules, nodeFieldRules[name])
		}
	}
	if err := c.require(nodeTarget(n), append(rules, "node:create:self_owned_node")...); err != nil || n.Parent == "" {
		return err
	}
	_, err := c.named(c.read(), &n.Parent)
	return err
}

func (c *call) permitAllocation(a *model.Allocation) error {
	if c.may("allocation:create_restricted", policy.Target{}) {
		return nil
	}
	// An allocation with no owner could take any project's node.
	if a.Owner = cmp.Or(a.Owner, c.caller.Project); a.Owner != c.caller.Project || a.Owner == "" {
		return c.require(policy.Target{}, "allocation:create_restricted")
	}
	for i := range a.Candidates {
		if _, err := c.named(c.read(), &a.Candidates[i]); err != nil {
			return err
		}
	}
	if a.NodeUUID == "" {
		return nil
	}
	target, err := c.named(c.read(), &a.NodeUUID)
	if err != nil {
		return err
	}
	return c.require(target, nodeFieldRules["instance_uuid"])
}

// nodeFieldRules guard the fields that node:update does not.
var nodeFieldRules = map[string]string{
	"instance_info": "node:update_instance_info", "instance_name": "node:update_instance_info", "extra": "node:update_extra",
	"driver": "node:update:driver_interfaces", "driver_info": "node:update:driver_info", "properties": "node:update:properties",
	"chassis_uuid": "node:update:chassis_uuid", "instance_uuid": "node:update:instance_uuid", "lessee": "node:update:lessee",
	"owner": "node:update:owner", "network_data": "node:update:network_data", "conductor_group": "node:update:conductor_group",
	"name": "node:update:name", "retired": "node:update:retired", "retired_reason": "node:update:retired", "shard": "node:update:shard",
	"parent_node": "node:update:parent_node", "disable_power_off": "node:update:disable_power_off",
}

// permitPatch applies the rules for the fields that a patch touches. It comes
// before the patch, whose errors would tell what a hidden field holds.
func (c *call) permitPatch(rec any, p patch) error {
	if c.caller == nil {
		return nil
	}
	switch rec := rec.(type) {
	case *model.Node:
		rules := []string{"node:update"}
		if len(p) > 0 {
			rules = nil
		}
		for _, op := range p {
			name := op.field()
			if strings.HasSuffix(name, "_interface") {
				name = "driver"
			}
			rules = append(rules, cmp.Or(nodeFieldRules[name], "node:update"))
		}
		if p.touches("owner") && rec.State.HasWorkload() {
			rules = append(rules, "node:update_owner_provisioned")
		}
		return c.require(nodeTarget(rec), rules...)
	case *model.Runbook:
		for _, name := range []string{"public", "owner"} {
			if p.touches(name) && !c.may("runbook:update:"+name, c.target) {
				return c.require(c.target, "runbook:update:"+name)
			}
		}
	}
	return nil
}

// permitPatched applies the rules that depend on what a patch has made of a record.
func (c *call) permitPatched(r store.Reader, rec any, p patch) error {
	n, isNode := rec.(*model.Node)
	runbook, isRunbook := rec.(*model.Runbook)
	switch {
	case c.caller == nil:
		return nil
	case isRunbook:
		if err := c.permitCleaningRunbook(r, runbook); err != nil || !slices.ContainsFunc([]string{"steps", "public", "owner"}, p.touches) {
			return err
		}
		return c.permitRunbookSteps(runbook)
	case !isNode:
		// A part may have been moved to another node.
		return c.permitOnNode(r, rec, "update")
	case p.touches("driver_info") && !c.may(networksRule, nodeTarget(n)):
		old, err := store.Nodes.Get(r, n.UUID)
		if err != nil {
			return err
		} else if namesOtherNetworks(old.DriverInfo, n.DriverInfo) {
			return c.require(nodeTarget(n), networksRule)
		}
	}
	if p.touches("parent_node") && n.Parent != "" {
		if _, err := c.named(r, &n.Parent); err != nil {
			return err
		}
	}
	return c.permitCleaningChange(r, n)
}

// networksRule guards the keys of driver_info that name the agent's networks. Ports
// are made there with Ingot's own login, which reaches every project's.
const networksRule = "node:update:networks"

func namesOtherNetworks(before, after model.Object) bool {
	return slices.ContainsFunc(model.AgentNetworks(), func(n model.Network) bool { return before.Text(n.Setting()) != after.Text(n.Setting()) })
}
