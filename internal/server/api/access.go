package api

import (
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
)

// May evaluates a rule, named without its prefix. With no logins there are no rules.
func (c *call) May(rule string, target schema.Target) bool {
	return c.caller == nil || c.api.Policy.Allows(policy.Prefix+rule, c.caller, target)
}

// Find implements schema.Caller.
func (c *call) Find(kind schema.Kind, ident string) (string, error) {
	return c.api.resourceOf(kind).uuidOf(c, ident)
}

// require returns an error unless every one of the rules allows the call.
func (c *call) require(target schema.Target, rules ...string) error {
	for _, rule := range rules {
		if !c.May(rule, target) {
			return model.Forbidden.Errorf("The rule %s%s does not allow this request.", policy.Prefix, rule)
		}
	}
	return nil
}

// authorize applies the rule that guards a route.
func (c *call) authorize(r route) error {
	switch {
	case c.caller == nil:
		return nil
	case r.subject != nil:
		return r.subject.admit(c, r.rule)
	case r.rule == byRecord:
		return nil
	}
	return c.require(schema.Target{}, r.rule)
}

// admit implements subject. It pins the path to the record's UUID, so that a
// rename cannot put another record in the place of the one that was checked.
func (r *resource[T]) admit(c *call, rule string) error {
	if r.Owner.Visible == nil {
		// The rule comes first, so that a refusal does not tell what exists.
		return c.require(schema.Target{}, rule)
	}
	ident, err := r.ident(c)
	if err != nil {
		return err
	}
	rec, target, err := r.lookUp(c, ident)
	if err != nil {
		return err
	}
	c.record, c.target = rec, target
	c.request.SetPathValue("ident", r.Record(rec).UUID)
	switch {
	case rule == byRecord:
		return nil
	case rule == r.Rules.Get.Name && r.isPublic(rec):
		return nil
	case rule == r.Rules.Delete.Name && c.May(r.Rules.DeleteOwn.Name, target):
		return nil
	}
	return c.require(target, rule)
}

func (r *resource[T]) isPublic(rec *T) bool { return r.Owner.Public != nil && r.Owner.Public(rec) }

// lookUp reads a record for a caller, to whom another project's does not exist.
func (r *resource[T]) lookUp(c *call, ident string) (*T, schema.Target, error) {
	rec, err := r.records.Get(c.ctx(), c.tx, ident)
	if err != nil || c.caller == nil || r.Owner.Visible == nil {
		return rec, schema.Target{}, err
	}
	target, err := r.targetOf(c, rec)
	if err != nil {
		return nil, target, err
	}
	if !r.mayGet(c, rec, target) {
		return nil, target, r.records.NotFound(ident)
	}
	return rec, target, nil
}

func (r *resource[T]) mayGet(c *call, rec *T, target schema.Target) bool {
	return c.May(r.Rules.Get.Name, target) || (r.isPublic(rec) && c.May(r.Rules.List.Name, target))
}

func (r *resource[T]) uuidOf(c *call, ident string) (string, error) {
	rec, _, err := r.lookUp(c, ident)
	if err != nil {
		return "", err
	}
	return r.Record(rec).UUID, nil
}

// targetOf says whose a record is.
func (r *resource[T]) targetOf(c *call, rec *T) (schema.Target, error) {
	switch {
	case r.hooks.target != nil:
		return r.hooks.target(c, rec), nil
	case r.Owner.Node == nil:
		return r.Owner.Target(rec), nil
	}
	n, err := c.api.Fleet.Nodes.Get(c.ctx(), c.tx, *r.Owner.Node(rec))
	if err != nil {
		return schema.Target{}, err
	}
	return schema.NodeTarget(n), nil
}

// visible returns what limits a list to the caller's own project.
func (r *resource[T]) visible(c *call) []schema.Match {
	if r.Owner.Visible == nil || c.May(r.Rules.ListAll.Name, schema.Target{}) {
		return nil
	}
	return []schema.Match{r.Owner.Visible(c.caller.Project)}
}
