package store

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ingot-metal/ingot/internal/model"
)

// Cond is one test in a WHERE clause. The column names given to the functions
// that make one come from code, never from a client.
type Cond struct {
	text string
	args []any
	// sides are those of a Cond that Any made of a few.
	sides []Cond
	// unindexed is set if no index can find the rows.
	unindexed bool
}

// limitClause hides its value from SQLite's planner, which would prepare the statement anew for each run.
const limitClause = " LIMIT CAST(? AS BIGINT)"

var never = Cond{text: "1 = 0"}

// storable reports whether both databases accept s as text.
func storable(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// Equal matches a text column; the empty string matches an unset one.
func Equal[S ~string](column string, value S) Cond {
	switch {
	case value == "":
		return Set(column, false)
	case !storable(string(value)):
		return never
	}
	return Cond{text: column + " = ?", args: []any{string(value)}}
}

// Flag matches a boolean column. The value is in the text, so that a partial index can be chosen.
func Flag(column string, value bool) Cond { return Cond{text: fmt.Sprint(column, " = ", bit(value))} }

// Set matches the rows in which a column is, or is not, set.
func Set(column string, set bool) Cond {
	if set {
		return Cond{text: column + " IS NOT NULL"}
	}
	return Cond{text: column + " IS NULL"}
}

// In matches any of the values.
func In[S ~string](column string, values ...S) Cond {
	var args []any
	for _, v := range values {
		if storable(string(v)) {
			args = append(args, string(v))
		}
	}
	if len(args) == 0 {
		return never
	}
	return Cond{text: column + " IN (" + marks(len(args)) + ")", args: args}
}

// Contains matches a part of a text column, in any letter case.
func Contains(column, part string) Cond {
	if !storable(part) {
		return never
	}
	escaped := strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`).Replace(part)
	return Cond{text: "LOWER(" + column + ") LIKE LOWER(?) ESCAPE '!'", args: []any{"%" + escaped + "%"}, unindexed: true}
}

// Between matches a time from the first up to, but without, the second. A zero one sets no bound.
func Between(column string, from, before time.Time) Cond {
	if before.IsZero() {
		return Cond{text: column + " >= ?", args: []any{from.UnixMicro()}}
	}
	return Cond{text: column + " >= ? AND " + column + " < ?", args: []any{from.UnixMicro(), before.UnixMicro()}}
}

// Newer matches the rows made after rec, which need not exist any more.
func Newer(rec model.Record) Cond { return Cond{text: "id > ?", args: []any{rec.ID}} }

// Older matches the rows made before rec.
func Older(rec model.Record) Cond { return Cond{text: "id < ?", args: []any{rec.ID}} }

// Any matches the rows that meet at least one of conds.
func Any(conds ...Cond) Cond {
	if len(conds) == 0 {
		return never
	}
	cond := join(" OR ", conds)
	if len(conds) == 2 || len(conds) == 3 {
		cond.sides = conds
	}
	return cond
}

// All matches the rows that meet every one of conds.
func All(conds ...Cond) Cond { return join(" AND ", conds) }

// OfNode matches the rows whose node meets all of conds.
func OfNode(conds ...Cond) Cond {
	inner := join(" AND ", conds)
	return Cond{text: "node_uuid IN (SELECT uuid FROM nodes WHERE " + inner.text + ")", args: inner.args}
}

func join(operator string, conds []Cond) Cond {
	if len(conds) == 0 {
		return Cond{text: "1 = 1"}
	}
	var all Cond
	parts := make([]string, len(conds))
	for i, c := range conds {
		parts[i] = "(" + c.text + ")"
		all.args = append(all.args, c.args...)
	}
	all.text = strings.Join(parts, operator)
	return all
}

// Query selects a page of records.
type Query struct {
	Where []Cond
	// Columns, if not nil, are the only ones read besides id and uuid.
	Columns []string
	// SortKey is a column; by default records come in order of creation.
	SortKey    string
	Descending bool
	// After is the UUID of the last record of the previous page.
	After string
	// Limit is the size of the page; 0 means no limit.
	Limit int
}

// Where lists all the records that meet conds, oldest first.
func (t *Table[T]) Where(r Reader, conds ...Cond) ([]*T, error) {
	return t.List(r, Query{Where: conds})
}

// Count counts the records that meet conds.
func (t *Table[T]) Count(r Reader, conds ...Cond) (int, error) {
	where := join(" AND ", conds)
	return value[int](r, "SELECT COUNT(*) FROM "+t.name+" WHERE "+where.text, where.args...)
}

// CountBy counts the records that meet conds for each value of a text column.
func (t *Table[T]) CountBy(r Reader, column string, conds ...Cond) (map[string]int, error) {
	where, counts := join(" AND ", conds), map[string]int{}
	text := "SELECT COALESCE(" + column + ", ''), COUNT(*) FROM " + t.name + " WHERE " + where.text + " GROUP BY 1"
	return counts, r.each(text, where.args, func(next row) error {
		var value string
		var count int
		err := next.Scan(&value, &count)
		counts[value] = count
		return err
	})
}

// List returns a page of records. Unset values sort before all others.
func (t *Table[T]) List(r Reader, q Query) ([]*T, error) {
	page, err := t.pageOf(r, q)
	if err != nil {
		return nil, err
	}
	return t.scan(r, t.only(q.Columns), page.text, page.args)
}

// pageOf is a query from its WHERE on.
func (t *Table[T]) pageOf(r Reader, q Query) (Cond, error) {
	key, ok := t.column(cmp.Or(q.SortKey, "id"))
	if !ok || key.opaque {
		return Cond{}, model.Invalid.Errorf("The sort_key value %s is an invalid field for sorting.", model.Shorten(q.SortKey, 80))
	}
	conds := q.Where
	if q.After != "" {
		marker, err := t.GetBy(r, "uuid", q.After)
		if err != nil {
			return Cond{}, err
		}
		conds = append(slices.Clip(conds), key.after(marker, t.record(marker).ID, q.Descending))
	}
	return t.page(conds, key.order(q.Descending), q.Limit), nil
}

// Take fetches the first record by a column that meets conds, as Get does, or nil if there is none. It prefers one
// that no other transaction has fetched, so that those who race for records do not all queue for the same.
func (t *Table[T]) Take(tx *Tx, sortKey string, conds ...Cond) (*T, error) {
	where := join(" AND ", conds)
	key, _ := t.column(sortKey)
	text := " WHERE " + where.text + " ORDER BY " + key.order(false) + " LIMIT 1" + tx.store.sql.forUpdate
	found, err := t.scan(tx.Reader, t.all, text+tx.store.sql.skipLocked, where.args)
	if err == nil && len(found) == 0 && tx.store.sql.skipLocked != "" {
		// PostgreSQL tests a row again after waiting for it.
		found, err = t.scan(tx.Reader, t.all, text, where.args)
	}
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// page is a query from its WHERE on. No index has the rows of an OR in order,
// so the page is made from one page of each of its sides.
func (t *Table[T]) page(conds []Cond, order string, limit int) Cond {
	limited := func(conds ...Cond) Cond {
		where := join(" AND ", conds)
		where.text = " WHERE " + where.text + " ORDER BY " + order
		if limit > 0 {
			where.text, where.args = where.text+limitClause, append(where.args, int64(limit))
		}
		return where
	}
	or := slices.IndexFunc(conds, func(c Cond) bool { return c.sides != nil })
	if or < 0 || limit <= 0 {
		return limited(conds...)
	}
	var pages []string
	var args []any
	for _, side := range conds[or].sides {
		narrowed := slices.Clone(conds)
		narrowed[or] = side
		page := limited(narrowed...)
		pages, args = append(pages, "SELECT id FROM (SELECT id FROM "+t.name+page.text+") side"), append(args, page.args...)
	}
	return limited(Cond{text: "id IN (" + strings.Join(pages, " UNION ALL ") + ")", args: args})
}

func (c *column[T]) order(descending bool) string {
	direction, nulls := "", " NULLS FIRST"
	if descending {
		direction, nulls = " DESC", " NULLS LAST"
	}
	if c.name == "id" {
		return "id" + direction
	}
	if c.required {
		nulls = "" // PostgreSQL reads a plain index in order only if NULLS is not named.
	}
	return c.name + direction + nulls + ", id" + direction
}

// after matches the rows that order puts behind a record with this id.
func (c *column[T]) after(rec *T, id int64, descending bool) Cond {
	key, value, beyond := c.name, c.get(rec), " > "
	if descending {
		beyond = " < "
	}
	byID := Cond{text: "id" + beyond + "?", args: []any{id}}
	switch {
	case key == "id":
		return byID
	case value == nil && descending:
		return All(Set(key, false), byID)
	case value == nil:
		return Any(All(Set(key, false), byID), Set(key, true))
	}
	// Given one comparison of both columns, SQLite would pass over every earlier row of the same value.
	same, further := All(Cond{text: key + " = ?", args: []any{value}}, byID), Cond{text: key + beyond + "?", args: []any{value}}
	if descending && !c.required {
		return Any(same, further, Set(key, false))
	}
	return Any(same, further)
}

// Pages yields the records that meet conds a hundred at a time, oldest first.
func (t *Table[T]) Pages(r Reader, conds ...Cond) iter.Seq2[[]*T, error] {
	const size = 100
	return func(yield func([]*T, error) bool) {
		for last := (model.Record{}); ; {
			page, err := t.List(r, Query{Where: append(slices.Clip(conds), Newer(last)), Limit: size})
			if !yield(page, err) || len(page) < size {
				return
			}
			last = *t.record(page[size-1])
		}
	}
}
