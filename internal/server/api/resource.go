package api

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// keeper is the use cases that change a resource.
type keeper[T any] interface {
	Create(ctx context.Context, rec *T) error
	Update(ctx context.Context, ident string, edit func(store.Reader, *T) error) (*T, error)
	Delete(ctx context.Context, ident string) error
}

// resource serves one kind of record from its table of fields.
type resource[T any] struct {
	// plural is both the path under /v1 and the key of a list.
	plural string
	// under, if set, comes before plural in the path.
	under string
	// patchSince is set if patches came later than since.
	since, patchSince int
	// nameless records are known only by UUID; keyedByName ones have none.
	nameless, keyedByName bool
	// earlyDetail is set if lists had the parameter detail from the start.
	earlyDetail bool
	// namedSince is the first version in which a name can stand for the UUID.
	namedSince int
	table      *store.Table[T]
	record     func(*T) *model.Record
	keeper     keeper[T]
	fields     []field[T]
	// brief are the fields of a list without detail.
	brief   []string
	filters []filter
	// unfiltered, if set, adds what a list leaves out unless asked.
	unfiltered func(*query) []store.Cond
	// blank, if set, gives a new record its defaults.
	blank func(*call, *T)
	// patchParameters, and aroundPatch, let a resource take part in a patch.
	patchParameters parameters
	aroundPatch     func(c *call, q *query, r store.Reader, rec *T, p patch, apply func() error) error
	// selfLinks, if set, replaces the usual links to a record.
	selfLinks func(b []byte, c *call, rec *T) []byte
}

func (r *resource[T]) path() string { return r.under + "/" + r.plural }

func (r *resource[T]) routes() []route {
	all, one := "/v1"+r.path(), "/v1"+r.path()+"/{ident}"
	return []route{
		get(all, r.since, func(c *call) error { return r.list(c, false) }).listing(r),
		post(all, r.since, r.create).giving(r),
		get(one, r.since, r.show).giving(r),
		{method: http.MethodPatch, path: one, since: max(r.since, r.patchSince), handle: r.patch, shape: r},
		remove(one, r.since, r.delete),
	}
}

func (r *resource[T]) detailRoute() route {
	return get("/v1"+r.path()+"/detail", r.since, func(c *call) error { return r.list(c, true) }).listing(r)
}

// nestedList lists the records whose column points at the parent in the path.
func nestedList[P, T any](parent *resource[P], r *resource[T], since int, column string, detail bool) route {
	path := "/v1" + parent.path() + "/{ident}" + r.path()
	if detail {
		path += "/detail"
	}
	return get(path, since, func(c *call) error {
		owner, err := parent.fetch(c)
		if err != nil {
			return err
		}
		return r.list(c, detail, store.Equal(column, parent.record(owner).UUID))
	}).listing(r)
}

func nestedLists[P, T any](parent *resource[P], r *resource[T], since int, column string) []route {
	return []route{nestedList(parent, r, since, column, false), nestedList(parent, r, since, column, true)}
}

func isIdent(text string) bool {
	_, isUUID := model.ParseUUID(text)
	return isUUID || model.CheckName(text) == nil
}

// ident returns the name or UUID in the path.
func (r *resource[T]) ident(c *call) (string, error) {
	ident := c.path("ident")
	switch _, isUUID := model.ParseUUID(ident); {
	case isUUID:
	case r.nameless:
		return "", model.Invalid.Errorf("Expected a UUID, not %q.", model.Shorten(ident, 80))
	case !isIdent(ident):
		return "", model.Invalid.Errorf("Expected a UUID or a name, not %q.", model.Shorten(ident, 80))
	case c.version < r.namedSince:
		return "", model.NotFound.Errorf("%s is not a UUID, and names need API version %s.", model.Shorten(ident, 80), versionText(r.namedSince))
	case c.jsonSuffix && strings.HasSuffix(c.request.URL.Path, "/"+ident):
		// The suffix may be a part of the name.
		if _, err := r.table.Get(c.read(), ident); model.KindOf(err) == model.NotFound {
			return ident + ".json", nil
		}
	}
	return ident, nil
}

// fetch returns the record that the path names.
func (r *resource[T]) fetch(c *call) (*T, error) {
	ident, err := r.ident(c)
	if err != nil {
		return nil, err
	}
	return r.table.Get(c.read(), ident)
}

func (r *resource[T]) field(c *call, name string) (field[T], error) {
	for i := range r.fields {
		if f := &r.fields[i]; f.name == name && !f.fullOnly {
			if f.since <= c.version {
				return *f, nil
			}
			return *f, c.needs(f.since, "The field "+name)
		}
	}
	var names []string
	for _, f := range r.fields {
		names = append(names, f.name)
	}
	return field[T]{}, model.Invalid.Errorf("The field %q is unknown.%s", model.Shorten(name, 80), model.Suggest(name, names))
}

// selection returns the fields to show: those asked for, else those named in
// fallback that the version has, else all that it has.
func (r *resource[T]) selection(c *call, q *query, fallback []string) ([]*field[T], error) {
	chosen := make([]*field[T], 0, len(r.fields))
	if !q.has("fields") {
		for i := range r.fields {
			if f := &r.fields[i]; f.since <= c.version && f.standsFor == "" && (fallback == nil || slices.Contains(fallback, f.name)) {
				chosen = append(chosen, f)
			}
		}
		return chosen, q.err
	}
	for _, name := range q.list("fields") {
		if name == "links" {
			continue
		}
		f, err := r.field(c, name)
		if err != nil {
			return nil, err
		} else if f.standsFor != "" {
			return nil, model.Invalid.Errorf("The field %s is shown as %s.", name, f.standsFor)
		}
		chosen = append(chosen, &f)
	}
	return chosen, q.err
}

func (r *resource[T]) render(b []byte, c *call, rec *T, fields []*field[T]) []byte {
	b = append(b, '{')
	for i := range fields {
		b = append(append(append(b, '"'), fields[i].name...), `":`...)
		b = append(fields[i].show(b, c, rec), ',')
	}
	if b = append(b, `"links":`...); r.selfLinks != nil {
		return append(r.selfLinks(b, c, rec), '}')
	}
	return append(c.appendLinks(b, r.under, "/", r.plural, "/", r.record(rec).UUID), '}')
}

func (r *resource[T]) answer(c *call, status int, rec *T, q *query) error {
	fields, err := r.selection(c, q, nil)
	if err != nil {
		return err
	}
	return c.sendBuilt(status, func(b []byte) []byte { return r.render(b, c, rec, fields) })
}

func (r *resource[T]) show(c *call) error {
	rec, err := r.fetch(c)
	if err != nil {
		return err
	}
	return r.answer(c, http.StatusOK, rec, c.query(parameters{"fields": fieldSelection}))
}

func (r *resource[T]) create(c *call) error {
	var members map[string]json.RawMessage
	if err := c.body(maxBody, &members); err != nil {
		return err
	}
	if members == nil {
		return model.Invalid.Errorf("Expected an object.")
	}
	rec, given := new(T), map[string]bool{}
	if r.blank != nil {
		r.blank(c, rec)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		f, err := r.field(c, name)
		switch unset := string(members[name]) == null; {
		case unset && f.access&onCreate != 0:
			// Clients send null even for the fields that their version lacks.
		case err != nil:
			return err
		case f.access&onCreate == 0:
			return model.Invalid.Errorf("The field %s cannot be set at creation.", name)
		case f.standsFor != "" && members[f.standsFor] != nil:
			return model.Invalid.Errorf("Give either %s or %s.", name, f.standsFor)
		default:
			given[name], given[f.standsFor] = true, true
			if err := f.assign(c, rec, members[name]); err != nil {
				return err
			}
		}
	}
	for _, f := range r.fields {
		if f.required && !given[f.name] {
			return model.Invalid.Errorf("The field %s is required.", f.name)
		}
	}
	if err := c.permitCreate(rec); err != nil {
		return err
	}
	if err := r.keeper.Create(c.ctx(), rec); err != nil {
		return err
	}
	c.Header().Set("Location", c.baseURL()+"/v1"+r.path()+"/"+r.record(rec).UUID)
	return r.answer(c, http.StatusCreated, rec, &query{})
}

func (f field[T]) assign(c *call, rec *T, raw json.RawMessage) error {
	if f.required && string(raw) == null {
		return model.Invalid.Errorf("The field %s is required.", f.name)
	}
	if err := f.parse(c, rec, raw); err != nil {
		return model.KindOf(err).Errorf("Invalid input for the field %s: %w", f.name, err)
	}
	return nil
}

func (r *resource[T]) delete(c *call) error {
	ident, err := r.ident(c)
	if err != nil {
		return err
	}
	return c.done(http.StatusNoContent, r.keeper.Delete(c.ctx(), ident))
}
