package api

import (
	"net/http"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

type traitList struct {
	Traits []string `json:"traits"`
}

// traits serves the traits of a node or a runbook.
type traits[T any] struct {
	resource *resource[T]
	of       func(*T) *[]string
	since    int
	// The rules to list traits, to set them and to remove them.
	listRule, setRule, removeRule string
}

func (a *API) traitRoutes() []route {
	ofNodes := traits[model.Node]{
		resource: a.nodes, of: func(n *model.Node) *[]string { return &n.Traits }, since: 37,
		listRule: "node:traits:list", setRule: a.nodes.hooks.traitsRule, removeRule: "node:traits:delete",
	}
	ofRunbooks := traits[model.Runbook]{
		resource: a.runbooks, of: func(r *model.Runbook) *[]string { return &r.Traits }, since: schema.RunbookTraits,
		listRule: "runbook:get", setRule: a.runbooks.hooks.traitsRule, removeRule: "runbook:update",
	}
	return slices.Concat(ofNodes.routes(), ofRunbooks.routes())
}

func (t traits[T]) routes() []route {
	all, noun := t.resource.Path+"/{ident}/traits", t.resource.Noun
	return t.resource.about([]route{{
		pattern: "GET " + all, since: t.since, summary: "List the traits of a " + noun,
		rule: t.listRule, reply: traitList{}, handle: t.resource.on(t.list),
	}, {
		pattern: "PUT " + all, since: t.since, summary: "Replace the traits of a " + noun,
		rule: t.setRule, body: traitList{}, status: http.StatusNoContent, handle: t.replace,
	}, {
		pattern: "DELETE " + all, since: t.since, summary: "Remove all traits of a " + noun,
		rule: t.removeRule, status: http.StatusNoContent, handle: t.removeAll,
	}, {
		pattern: "PUT " + all + "/{trait}", since: t.since, summary: "Add a trait",
		rule: t.setRule, status: http.StatusNoContent, handle: t.add,
	}, {
		pattern: "DELETE " + all + "/{trait}", since: t.since, summary: "Remove a trait",
		rule: t.removeRule, status: http.StatusNoContent, handle: t.remove,
	}})
}

func (t traits[T]) list(c *call, rec *T) error {
	return c.ok(traitList{append([]string{}, *t.of(rec)...)})
}

func (t traits[T]) change(c *call, edit func([]string) ([]string, error)) error {
	_, err := t.resource.keeper.Update(c.ctx(), c.tx, c.path("ident"), func(_ fleet.Tx, rec *T) error {
		edited, err := edit(slices.Clone(*t.of(rec)))
		*t.of(rec) = slices.Compact(slices.Sorted(slices.Values(edited)))
		return err
	})
	return c.done(http.StatusNoContent, err)
}

func (t traits[T]) replace(c *call) error {
	var body traitList
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if body.Traits == nil {
		return model.Invalid.Errorf("The body must list traits.")
	}
	return t.change(c, func([]string) ([]string, error) { return body.Traits, nil })
}

func (t traits[T]) removeAll(c *call) error {
	return t.change(c, func([]string) ([]string, error) { return nil, nil })
}

func (t traits[T]) add(c *call) error {
	data, err := c.rawBody(maxBody)
	if err != nil {
		return err
	}
	if text := string(data); text != "" && text != "{}" && text != schema.Null {
		return model.Invalid.Errorf("A request that adds one trait has no body.")
	}
	c.locate(t.resource.Plural(), c.path("ident"), "traits", c.path("trait"))
	return t.change(c, func(held []string) ([]string, error) { return append(held, c.path("trait")), nil })
}

func (t traits[T]) remove(c *call) error {
	return t.change(c, func(held []string) ([]string, error) {
		i := slices.Index(held, c.path("trait"))
		switch {
		case i >= 0:
			return slices.Delete(held, i, i+1), nil
		case t.resource.Kind == schema.NodeKind: // Ironic minds a missing trait only on a node.
			return nil, model.NotFound.Errorf("%s does not have the trait %s.", c.path("ident"), model.Shorten(c.path("trait"), 255))
		}
		return held, nil
	})
}
