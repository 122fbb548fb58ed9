package api

import (
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

// may evaluates a rule, named without its prefix. With no logins there are no rules.
func (c *call) may(rule string, target policy.Target) bool {
	return c.caller == nil || c.api.Policy.Allows(policy.Prefix+rule, c.caller, target)
}

// require returns an error unless every one of the rules allows the call.
func (c *call) require(target policy.Target, rules ...string) error {
	for _, rule := range rules {
		if !c.may(rule, target) {
			return model.Forbidden.Errorf("The rule %s%s does not allow this request.", policy.Prefix, rule)
		}
	}
	return nil
}

func nodeTarget(n *model.Node) policy.Target {
	return policy.Target{NodeOwner: n.Owner, NodeLessee: n.Lessee}
}

// standing returns whose a record is, and whether the caller may know of it.
func (c *call) standing(r store.Reader, rec any) (target policy.Target, visible bool, err error) {
	ofNode := func(ident, rule string) (policy.Target, bool, error) {
		n, err := store.Nodes.Get(r, ident)
		if err != nil {
			return policy.Target{}, false, err
		}
		return nodeTarget(n), c.may(rule, nodeTarget(n)), nil
	}
	switch rec := rec.(type) {
	case *model.Node:
		if target = nodeTarget(rec); rec.AllocationUUID != "" {
			if allocation, err := store.Allocations.Get(r, rec.AllocationUUID); err == nil {
				target.AllocationOwner = allocation.Owner
			}
		}
		return target, c.may("node:get", target), nil
	case *model.Port:
		return ofNode(rec.NodeUUID, "port:get")
	case *model.PortGroup:
		return ofNode(rec.NodeUUID, "portgroup:get")
	case *model.VolumeConnector:
		return ofNode(rec.NodeUUID, "volume:get")
	case *model.VolumeTarget:
		return ofNode(rec.NodeUUID, "volume:get")
	case *model.Allocation:
		target.AllocationOwner = rec.Owner
		return target, c.may("allocation:get", target), nil
	case *model.Certificate:
		return certificateTarget(rec), c.may("certificate:get", certificateTarget(rec)), nil
	case *model.Runbook:
		target.RunbookOwner = rec.Owner
		return target, c.may("runbook:get", target) || (rec.Public && c.may("runbook:list", target)), nil
	}
	return target, true, nil
}

// lookUp is table.Get for a caller, to whom another project's record does not exist.
func lookUp[T any](c *call, r store.Reader, table *store.Table[T], ident string) (*T, policy.Target, error) {
	rec, err := table.Get(r, ident)
	if err != nil || c.caller == nil {
		return rec, policy.Target{}, err
	}
	target, visible, err := c.standing(r, rec)
	if err == nil && !visible {
		return nil, target, table.NotFound(ident)
	}
	return rec, target, err
}

// subject finds the record in the path. It then pins the path to that record's
// UUID, so that a rename cannot put another in its place.
func subject[T any](table *store.Table[T]) func(*call) (any, policy.Target, error) {
	names := &resource[T]{table: table}
	return func(c *call) (any, policy.Target, error) {
		ident, err := names.ident(c)
		if err != nil {
			return nil, policy.Target{}, err
		}
		rec, target, err := lookUp(c, c.read(), table, ident)
		if err == nil {
			c.request.SetPathValue("ident", table.UUID(rec))
		}
		return rec, target, err
	}
}

// subjects are the records that belong to a project, by the start of their path.
var subjects = map[string]func(*call) (any, policy.Target, error){
	"/v1/nodes/":       subject(store.Nodes),
	"/ingot/v1/nodes/": subject(store.Nodes), "/v1/introspection/": subject(store.Nodes),
	"/v1/ports/": subject(store.Ports), "/v1/portgroups/": subject(store.PortGroups),
	"/v1/volume/connectors/": subject(store.VolumeConnectors), "/v1/volume/targets/": subject(store.VolumeTargets),
	"/v1/allocations/": subject(store.Allocations), "/v1/runbooks/": subject(store.Runbooks),
	certificatesPath + "/": subject(store.Certificates),
}

// authorize applies the rule that guards a route.
func (c *call) authorize(r route) (err error) {
	if c.caller == nil {
		return nil
	}
	var rec any
	start, _, _ := strings.Cut(r.path, "{ident}")
	if find := subjects[start]; find != nil {
		if rec, c.target, err = find(c); err != nil {
			return err
		}
	}
	switch runbook, _ := rec.(*model.Runbook); {
	case r.rule == byRecord:
		return nil
	case r.rule == "runbook:get" && runbook.Public:
		return nil
	case r.rule == "node:delete" && c.may("node:delete:self_owned_node", c.target):
		return nil
	}
	return c.require(c.target, r.rule)
}

// visible returns what limits a list to the caller's own project.
func (c *call) visible(plural string) []store.Cond {
	if c.caller == nil {
		return nil
	}
	owns := store.In("owner", c.caller.Project)
	holds := store.Any(owns, store.In("lessee", c.caller.Project))
	scope, scoped := map[string]struct {
		rule string
		cond store.Cond
	}{
		"nodes":        {"node:list_all", holds},
		"ports":        {"port:list_all", store.OfNode(holds)},
		"portgroups":   {"portgroup:list_all", store.OfNode(holds)},
		"connectors":   {"volume:list_all", store.OfNode(holds)},
		"targets":      {"volume:list_all", store.OfNode(holds)},
		"allocations":  {"allocation:list_all", owns},
		"certificates": {"certificate:list_all", holds},
		"runbooks":     {"runbook:list_all", store.Any(owns, store.Flag("public", true))},
	}[plural]
	if !scoped || c.may(scope.rule, policy.Target{}) {
		return nil
	}
	return []store.Cond{scope.cond}
}

// guarded shows a field only to those whom a rule allows. needs are the
// columns that target reads.
func (f field[T]) guarded(rule string, target func(*T) policy.Target, needs ...string) field[T] {
	notice := appendText(nil, "** Redacted - requires "+policy.Prefix+rule+" permission. **")
	if f.kind != "string" {
		notice = []byte(`{"content":` + string(notice) + "}")
	}
	if f.columns == nil {
		f.columns = []string{f.name}
	}
	f.columns, f.rule = append(f.columns, needs...), rule
	show := f.show
	f.show = func(b []byte, c *call, rec *T) []byte {
		if c.caller == nil || c.may(rule, target(rec)) {
			return show(b, c, rec)
		}
		return append(b, notice...)
	}
	return f
}
