package api

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (r *resource[T]) listRoute() route {
	return route{
		pattern: "GET " + r.Path, since: r.Since, summary: "List each " + r.Noun,
		rule: r.Rules.List.Name, reply: recordList{&r.Info}, handle: func(c *call) error { return r.list(c) },
	}
}

// nestedList lists the records whose column points at the parent in the path.
func nestedList[P, T any](parent *resource[P], r *resource[T], since int, column string) route {
	rule := r.Rules.List.Name
	if parent.Owner.Visible == nil {
		rule = parent.Rules.Get.Name // Nothing else keeps a project from learning of the parent.
	}
	return route{
		pattern: "GET " + parent.Path + "/{ident}" + strings.TrimPrefix(r.Path, "/v1"), since: since,
		summary: "List each " + r.Noun + " of a " + parent.Noun,
		rule:    rule, subject: parent, reply: recordList{&r.Info},
		handle: parent.on(func(c *call, holder *P) error { return r.list(c, schema.Equal(column, parent.Record(holder).UUID)) }),
	}
}

// inDetail is a list's twin under /detail, which shows every field.
func inDetail(list route) route {
	list.pattern += "/detail"
	list.summary += ", in detail"
	return list
}

func listParameters(info *schema.Info) parameters {
	allowed := parameters{"limit": 0, "marker": 0, "sort_key": 0, "sort_dir": 0, "fields": fieldSelection, "detail": 0}
	for _, f := range info.Filters {
		allowed[f.Name] = f.Since
	}
	return allowed
}

// limit reads the size of a page.
func (c *call) limit(q *schema.Params) int {
	if !q.Has("limit") {
		return c.api.Config.API.MaxLimit
	}
	limit, err := strconv.Atoi(q.Values["limit"])
	if err != nil || limit <= 0 {
		q.Note(model.Invalid.Errorf("The limit must be a positive whole number."))
	}
	return min(c.api.Config.API.MaxLimit, limit)
}

// page reads the parameters that order, cut and narrow a list.
func (r *resource[T]) page(c *call, q *schema.Params) schema.Page {
	page := schema.Page{After: q.Values["marker"], SortKey: q.Values["sort_key"], Where: r.visible(c)}
	if !r.KeyedByName {
		page.After = q.UUID("marker")
	}
	page.Limit = c.limit(q)
	page.Descending = q.Values["sort_dir"] == "desc"
	if q.Has("sort_dir") && !page.Descending && q.Values["sort_dir"] != "asc" {
		q.Note(model.Invalid.Errorf("The sort_dir must be asc or desc."))
	}
	if page.SortKey != "" && page.SortKey != "id" {
		page.SortKey = r.sortColumn(c, q, page.SortKey)
	}
	for _, f := range r.Filters {
		if f.Match != nil && q.Has(f.Name) {
			page.Where = append(page.Where, f.Match(c.view(), q))
		}
	}
	if r.Unfiltered != nil {
		page.Where = append(page.Where, r.Unfiltered(q)...)
	}
	return page
}

func (r *resource[T]) sortColumn(c *call, q *schema.Params, field string) string {
	f, err := r.Field(c.view(), field)
	if err != nil {
		q.Note(err)
		return field
	}
	// The order of a list would tell what a hidden field holds.
	if f.ShowRule.Name != "" {
		q.Note(c.require(schema.Target{}, f.ShowRule.Name))
	}
	if len(f.Columns) == 1 {
		return f.Columns[0]
	}
	return field
}

// list answers with a page of the records that meet the query and within.
func (r *resource[T]) list(c *call, within ...schema.Match) error {
	q, view := c.query(listParameters(&r.Info)), c.view()
	if err := c.needs(detailParameter, "The parameter detail"); err != nil && q.Has("detail") && !r.EarlyDetail {
		q.Note(model.Invalid.Errorf("%s", err.Error()))
	}
	shown := r.Brief
	if q.Bool("detail") || strings.HasSuffix(c.route, "/detail") {
		shown = nil
		if q.Has("fields") {
			q.Note(model.Invalid.Errorf("A list cannot have both detail and fields."))
		}
	}
	page := r.page(c, q)
	page.Where = append(page.Where, within...)
	fields, err := r.Select(view, q, shown)
	if err != nil {
		return err
	}
	page.Columns = schema.ColumnsOf(fields)
	return c.sendBuilt(http.StatusOK, func(b []byte) ([]byte, error) {
		b = append(b, `{"`+r.Plural()+`":[`...)
		count, last := 0, ""
		err := r.records.Browse(c.ctx(), page, func(rec *T) {
			if count > 0 {
				b = append(b, ',')
			}
			// Left to append, a page of megabytes would be copied thirty times.
			if cap(b)-len(b) < len(b)/8 {
				b = slices.Grow(b, len(b))
			}
			b = r.Render(b, view, rec, fields)
			count, last = count+1, r.Record(rec).UUID
		})
		b = append(b, ']')
		if count == page.Limit {
			b = append(b, `,"next":`...)
			b = schema.AppendText(b, c.nextPage(page.Limit, last))
		}
		return append(b, '}'), err
	})
}

// nextPage links to the page after a record, and keeps every filter.
func (c *call) nextPage(limit int, marker string) string {
	next := c.request.URL.Query()
	next.Set("limit", strconv.Itoa(limit))
	next.Set("marker", marker)
	return c.baseURL() + c.request.URL.EscapedPath() + "?" + next.Encode()
}
