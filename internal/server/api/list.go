package api

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

// filter is a query parameter that narrows a list.
type filter struct {
	name  string
	since int
	// cond is nil for a parameter that only the resource's unfiltered reads.
	cond func(c *call, q *query) store.Cond
}

func equalFilter(name string, since int) filter {
	return filter{name, since, func(_ *call, q *query) store.Cond { return store.Equal(name, q.values[name]) }}
}

func flagFilter(name string, since int) filter {
	return filter{name, since, func(_ *call, q *query) store.Cond { return store.Flag(name, q.flag(name)) }}
}

func presenceFilter(name, column string, since int) filter {
	return filter{name, since, func(_ *call, q *query) store.Cond { return store.Set(column, q.flag(name)) }}
}

func containsFilter(column string) filter {
	name := column + "_contains"
	return filter{name, 0, func(_ *call, q *query) store.Cond { return store.Contains(column, q.values[name]) }}
}

// referenceFilter matches the records that point at one named by UUID or name.
func referenceFilter[T any](name, column string, since int, table *store.Table[T], uuid func(*T) string) filter {
	return filter{name, since, func(c *call, q *query) store.Cond {
		if !isIdent(q.values[name]) {
			q.note(model.Invalid.Errorf("The parameter %s must be a UUID or a name.", name))
		}
		rec, _, err := lookUp(c, c.read(), table, q.values[name])
		if q.note(err); err != nil {
			return store.Any()
		}
		return store.Equal(column, uuid(rec))
	}}
}

// page reads the parameters that order and cut a list.
func (r *resource[T]) page(c *call, q *query) store.Query {
	page := store.Query{Limit: c.api.Config.API.MaxLimit, After: q.values["marker"], SortKey: q.values["sort_key"]}
	if !r.keyedByName {
		page.After = q.uuid("marker")
	}
	if q.has("limit") {
		limit, err := strconv.Atoi(q.values["limit"])
		if err != nil || limit <= 0 {
			q.note(model.Invalid.Errorf("The limit must be a positive whole number."))
		}
		page.Limit = min(page.Limit, limit)
	}
	if direction := q.values["sort_dir"]; direction == "desc" {
		page.Descending = true
	} else if direction != "asc" && q.has("sort_dir") {
		q.note(model.Invalid.Errorf("The sort_dir must be asc or desc."))
	}
	if page.SortKey != "" && page.SortKey != "id" {
		f, err := r.field(c, page.SortKey)
		if q.note(err); len(f.columns) == 1 {
			page.SortKey = f.columns[0]
		}
		// The order of a list would tell what a hidden field holds.
		if f.rule != "" {
			q.note(c.require(policy.Target{}, f.rule))
		}
	}
	return page
}

func (r *resource[T]) listParameters() parameters {
	allowed := parameters{"limit": 0, "marker": 0, "sort_key": 0, "sort_dir": 0, "fields": fieldSelection, "detail": 0}
	for _, f := range r.filters {
		allowed[f.name] = f.since
	}
	return allowed
}

// list answers with a page of the records that meet the query and within.
func (r *resource[T]) list(c *call, detail bool, within ...store.Cond) error {
	q := c.query(r.listParameters())
	if err := c.needs(detailParameter, "The parameter detail"); err != nil && q.has("detail") && !r.earlyDetail {
		q.note(model.Invalid.Errorf("%s", err.Error()))
	}
	shown := r.brief
	if q.flag("detail") || detail {
		if shown = nil; q.has("fields") {
			q.note(model.Invalid.Errorf("A list cannot have both detail and fields."))
		}
	}
	page := r.page(c, q)
	page.Where = slices.Concat(within, c.visible(r.plural))
	for _, f := range r.filters {
		if f.cond != nil && q.has(f.name) {
			page.Where = append(page.Where, f.cond(c, q))
		}
	}
	if r.unfiltered != nil {
		page.Where = append(page.Where, r.unfiltered(q)...)
	}
	fields, err := r.selection(c, q, shown)
	if err != nil {
		return err
	}
	page.Columns = []string{}
	for _, f := range fields {
		if page.Columns = append(page.Columns, f.columns...); f.columns == nil {
			page.Columns = append(page.Columns, f.name)
		}
	}
	records, err := r.table.List(c.read(), page)
	if err != nil {
		return err
	}
	return c.sendBuilt(http.StatusOK, func(b []byte) []byte {
		b = append(slices.Grow(b, 64*len(fields)*len(records)), `{"`+r.plural+`":[`...)
		for i, rec := range records {
			if i > 0 {
				b = append(b, ',')
			}
			b = r.render(b, c, rec, fields)
		}
		if b = append(b, ']'); len(records) == page.Limit {
			// The next page keeps every filter.
			next := c.request.URL.Query()
			next.Set("limit", strconv.Itoa(page.Limit))
			next.Set("marker", r.record(records[len(records)-1]).UUID)
			b = appendText(append(b, `,"next":`...), c.baseURL()+c.request.URL.EscapedPath()+"?"+next.Encode())
		}
		return append(b, '}')
	})
}
