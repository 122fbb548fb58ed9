package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// reader is the use cases that read a resource.
type reader[T any] interface {
	Get(ctx context.Context, in fleet.Tx, ident string) (*T, error)
	First(ctx context.Context, in fleet.Tx, where ...schema.Match) (*T, error)
	List(ctx context.Context, in fleet.Tx, page schema.Page) ([]*T, error)
	Browse(ctx context.Context, page schema.Page, visit func(*T)) error
	NotFound(ident string) error
}

// keeper is the use cases that change a resource.
type keeper[T any] interface {
	Update(ctx context.Context, in fleet.Tx, ident string, edit func(fleet.Tx, *T) error) (*T, error)
	Delete(ctx context.Context, in fleet.Tx, ident string) error
}

// creator is the use cases that make a record of its fields alone.
type creator[T any] interface {
	Create(ctx context.Context, in fleet.Tx, rec *T) error
	TakeOver(ctx context.Context, in fleet.Tx, rec *T) error
}

// resource serves one kind of record by its declaration.
type resource[T any] struct {
	*schema.Resource[T]
	records reader[T]
	// keeper is nil if clients cannot write the records.
	keeper keeper[T]
	// creator is also nil if it takes a route of its own to make one.
	creator creator[T]
	hooks   hooks[T]
}

// hooks are where a resource departs from the usual. All are optional.
type hooks[T any] struct {
	// ownRoutes leaves out the usual routes.
	ownRoutes bool

	// target says more of whose a record is than its Owner does.
	target func(*call, *T) schema.Target
	// permitCreate replaces permitOwner. patchRules and permitPatched add to
	// the checks before and after a patch. None is called without a login.
	permitCreate  func(*call, *T) error
	patchRules    func(*T, patch) []string
	permitPatched func(*call, *T, patch) error

	// complete adds to a new record what depends on the caller, with or without a login.
	complete func(*call, *T) error
	// aroundPatch takes part in a patch, which may have the patchParameters.
	patchParameters parameters
	aroundPatch     func(c *call, q *schema.Params, rec *T, p patch, apply func() error) error

	// The rest is for batches. traitsRule guards the traits.
	traitsRule string
	// match finds the stored record for one that has no UUID, or nil if it is
	// new. By default the name tells.
	match func(*item) (*T, error)
	// checkField finds early what the use case would, so that a fault is reported with its field.
	checkField func(it *item, field string, rec *T) error
	// reveal unmasks a record that is read with its secrets masked.
	reveal func(context.Context, fleet.Tx, *T) error
	// fit prepares an imported record; old is nil for a new one.
	fit func(it *item, old, rec *T) error
}

func (r *resource[T]) with(h hooks[T]) *resource[T] {
	r.hooks = h
	return r
}

func (r *resource[T]) info() *schema.Info { return &r.Info }

// about makes routes be about the record that their path names.
func (r *resource[T]) about(routes []route) []route {
	for i := range routes {
		routes[i].subject = r
	}
	return routes
}

// on makes a handler of a function that needs the record that the path names.
func (r *resource[T]) on(handle func(*call, *T) error) func(*call) error {
	return func(c *call) error {
		rec, err := r.fetch(c)
		if err != nil {
			return err
		}
		return handle(c, rec)
	}
}

func (r *resource[T]) routes() []route {
	if r.hooks.ownRoutes {
		return nil
	}
	one, record := r.Path+"/{ident}", oneRecord{&r.Info}
	routes := []route{r.listRoute(), {
		pattern: "GET " + one, since: r.Since, summary: "Get one " + r.Noun,
		rule: r.Rules.Get.Name, subject: r, reply: record, handle: r.on(r.show),
	}}
	if r.creator != nil {
		routes = append(routes, route{
			pattern: "POST " + r.Path, since: r.Since, summary: "Create one " + r.Noun,
			rule: r.createRule(), body: newRecord{&r.Info}, reply: record, status: http.StatusCreated, handle: r.create,
		})
	}
	if r.keeper == nil {
		return routes
	}
	return append(routes, []route{{
		pattern: "PATCH " + one, since: max(r.Since, r.PatchSince), summary: "Change one " + r.Noun,
		rule: r.updateRule(), subject: r, body: patch{}, reply: record, handle: r.patch,
	}, {
		pattern: "DELETE " + one, since: r.Since, summary: "Delete one " + r.Noun,
		rule: r.Rules.Delete.Name, subject: r, status: http.StatusNoContent, handle: r.delete,
	}}...)
}

// createRule is byRecord where the rule is applied to the node in the body.
func (r *resource[T]) createRule() string {
	if r.Owner.Node != nil || r.Kind == schema.NodeKind {
		return byRecord
	}
	return r.Rules.Create.Name
}

func (r *resource[T]) updateRule() string {
	if r.Rules.ByField {
		return byRecord
	}
	return r.Rules.Update.Name
}

// ident returns the name or UUID in the path.
func (r *resource[T]) ident(c *call) (string, error) {
	ident := c.path("ident")
	switch _, isUUID := model.ParseUUID(ident); {
	case isUUID || r.KeyedByName:
	case !r.Named():
		return "", model.Invalid.Errorf("Expected a UUID, not %q.", model.Shorten(ident, 80))
	case !schema.IsIdent(ident):
		return "", model.Invalid.Errorf("Expected a UUID or a name, not %q.", model.Shorten(ident, 80))
	case c.version < r.NamedSince:
		return "", model.NotFound.Errorf("%s is not a UUID, and names need API version %s.", model.Shorten(ident, 80), schema.VersionText(r.NamedSince))
	case c.jsonSuffix && strings.HasSuffix(c.request.URL.Path, "/"+ident):
		// The suffix may be a part of the name.
		if _, err := r.records.Get(c.ctx(), c.tx, ident); model.KindOf(err) == model.NotFound {
			return ident + ".json", nil
		}
	}
	return ident, nil
}

// fetch returns the record that the path names, which is read once for a request.
func (r *resource[T]) fetch(c *call) (*T, error) {
	if rec, known := c.record.(*T); known {
		return rec, nil
	}
	ident, err := r.ident(c)
	if err != nil {
		return nil, err
	}
	rec, err := r.records.Get(c.ctx(), c.tx, ident)
	if err != nil {
		return nil, err
	}
	c.record = rec
	return rec, nil
}

// node implements subject.
func (r *resource[T]) node(c *call) (*model.Node, error) {
	if r.Kind == schema.NodeKind {
		return c.api.nodes.fetch(c)
	}
	rec, err := r.fetch(c)
	if err != nil {
		return nil, err
	}
	return c.api.Fleet.Nodes.Get(c.ctx(), c.tx, *r.Owner.Node(rec))
}

func (r *resource[T]) answer(c *call, status int, rec *T, q *schema.Params) error {
	view := c.view()
	fields, err := r.Select(view, q, nil)
	if err != nil {
		return err
	}
	return c.sendBuilt(status, func(b []byte) ([]byte, error) { return r.Render(b, view, rec, fields), nil })
}

func (r *resource[T]) show(c *call, rec *T) error {
	return r.answer(c, http.StatusOK, rec, c.query(parameters{"fields": fieldSelection}))
}

func (r *resource[T]) create(c *call) error {
	var members map[string]json.RawMessage
	if err := c.body(maxBody, &members); err != nil {
		return err
	}
	rec, err := r.Parse(c.view(), members)
	if err != nil {
		return err
	}
	if err := r.permitCreate(c, rec); err != nil {
		return err
	}
	if err := r.creator.Create(c.ctx(), c.tx, rec); err != nil {
		return err
	}
	return r.created(c, rec)
}

func (r *resource[T]) created(c *call, rec *T) error {
	c.Header().Set("Location", c.baseURL()+r.Path+"/"+r.Record(rec).UUID)
	return r.answer(c, http.StatusCreated, rec, &schema.Params{})
}

func (r *resource[T]) delete(c *call) error {
	ident, err := r.ident(c)
	if err != nil {
		return err
	}
	return c.done(http.StatusNoContent, r.keeper.Delete(c.ctx(), c.tx, ident))
}
