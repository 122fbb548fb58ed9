package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/model"
)

// Table reads and writes one kind of record.
type Table[T any] struct {
	name string
	// noun names a record in an error, as in "Node x could not be found".
	noun   string
	record func(*T) *model.Record
	// columns start with id, uuid, created_at and updated_at.
	columns []column[T]
	// prepare, if set, may adjust a record before it is written, and returns
	// what must be written after it. old is nil for a new record.
	prepare func(tx *Tx, old, t *T) (after func() error, err error)
	// indexedOrders, if set, are the only columns by which a page can be found without reading every row.
	indexedOrders []string

	all     selection[T]
	named   bool
	audited bool
	insert  string
}

const updatedAtColumn = 3

func newTable[T any](name, noun string, record func(*T) *model.Record, columns ...column[T]) *Table[T] {
	t := &Table[T]{name: name, noun: noun, record: record}
	t.columns = append(recordColumns(record), columns...)
	t.all = t.selecting(t.columns)
	_, t.named = t.column("name")
	for _, c := range columns {
		if c.sealed {
			sealedColumns = append(sealedColumns, sealedColumn{name, c.name, fmt.Sprintf("'%s/' || uuid || '/%s'", name, c.name), []string{"uuid"}})
		}
	}
	written := t.columns[1:]
	t.insert = fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", name, names(written), marks(len(written)))
	return t
}

func names[T any](columns []column[T]) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.name
	}
	return strings.Join(list, ", ")
}

func marks(n int) string { return strings.TrimSuffix(strings.Repeat("?, ", n), ", ") }

func (t *Table[T]) column(name string) (column[T], bool) {
	i := slices.IndexFunc(t.columns, func(c column[T]) bool { return c.name == name })
	if i < 0 {
		return column[T]{}, false
	}
	return t.columns[i], true
}

// place identifies a sealed value for its encryption.
func (t *Table[T]) place(c column[T], rec *T) string {
	return t.name + "/" + t.record(rec).UUID + "/" + c.name
}

func (t *Table[T]) stored(r Reader, c *column[T], rec *T) (any, error) {
	v := c.get(rec)
	s, isText := v.(string)
	switch {
	case isText && c.sealed:
		return r.store.sealer.seal(t.place(*c, rec), []byte(s)), nil
	case isText && !storable(s):
		return nil, model.Invalid.Errorf("%s must be UTF-8 text without NUL characters", c.name)
	}
	return v, nil
}

// Get fetches a record by UUID or, if the table has names, by name. In a
// transaction the record then stays as it is until the end.
func (t *Table[T]) Get(r Reader, ident string) (*T, error) {
	if id, ok := model.ParseUUID(ident); ok {
		return t.GetBy(r, "uuid", id)
	}
	if t.named {
		return t.GetBy(r, "name", ident)
	}
	return nil, t.NotFound(ident)
}

// GetBy is Get for any unique column.
func (t *Table[T]) GetBy(r Reader, column, value string) (*T, error) {
	if !storable(value) {
		return nil, t.NotFound(value)
	}
	text := " WHERE " + column + " = ?"
	if r.locking {
		text += r.store.sql.forUpdate
	}
	found, err := t.scan(r, t.all, text, []any{value})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, t.NotFound(value)
	}
	return found[0], nil
}

// UUID returns a record's UUID.
func (t *Table[T]) UUID(rec *T) string { return t.record(rec).UUID }

// NotFound is the error for a record that does not exist.
func (t *Table[T]) NotFound(ident string) error {
	return model.NotFound.Errorf("%s %s could not be found.", t.noun, model.Shorten(ident, 255))
}

// Insert stores a new record, and fills in its ID, creation time and, unless
// it has one, its UUID.
func (t *Table[T]) Insert(tx *Tx, rec *T) error { return t.add(tx, rec, true) }

// Append is Insert for a record whose ID is not needed before the commit. Its failure may be told as late.
func (t *Table[T]) Append(tx *Tx, rec *T) error { return t.add(tx, rec, false) }

func (t *Table[T]) add(tx *Tx, rec *T, atOnce bool) error {
	head := t.record(rec)
	if head.UUID == "" {
		head.UUID = uuid.NewString()
	}
	head.CreatedAt = model.Now()
	return t.write(tx, nil, rec, func() (err error) {
		args := make([]any, len(t.columns)-1)
		for i := range args {
			if args[i], err = t.stored(tx.Reader, &t.columns[i+1], rec); err != nil {
				return err
			}
		}
		return tx.submit(write{text: t.insert, args: args, atOnce: atOnce, id: &head.ID, explain: t.explainConflict(tx, rec)})
	})
}

// Update writes the fields in which rec differs from old, which must have
// been fetched in the same transaction.
func (t *Table[T]) Update(tx *Tx, old, rec *T) error {
	return t.write(tx, old, rec, func() error {
		changed := make([]*column[T], 0, 16)
		touched := false
		for i := updatedAtColumn + 1; i < len(t.columns); i++ {
			if c := &t.columns[i]; !c.unchanged(old, rec) {
				changed, touched = append(changed, c), touched || !c.quiet
			}
		}
		if len(changed) == 0 {
			return nil
		}
		if touched {
			t.record(rec).UpdatedAt = model.Now()
			changed = append(changed, &t.columns[updatedAtColumn])
		}
		sets, args := make([]string, len(changed)), make([]any, len(changed), len(changed)+1)
		for i, c := range changed {
			var err error
			if args[i], err = t.stored(tx.Reader, c, rec); err != nil {
				return err
			}
			sets[i] = c.name + " = ?"
		}
		text := "UPDATE " + t.name + " SET " + strings.Join(sets, ", ") + " WHERE id = ?"
		return tx.submit(write{text: text, args: append(args, t.record(old).ID), explain: t.explainConflict(tx, rec)})
	})
}

// Change fetches a record, lets edit alter it, and writes it back.
func (t *Table[T]) Change(tx *Tx, ident string, edit func(*T) error) (*T, error) {
	old, err := t.Get(tx.Reader, ident)
	if err != nil {
		return nil, err
	}
	rec := *old
	if err := edit(&rec); err != nil {
		return nil, err
	}
	return &rec, t.Update(tx, old, &rec)
}

// Delete removes a record, and what belongs to it.
func (t *Table[T]) Delete(tx *Tx, rec *T) error {
	if n, isNode := any(rec).(*model.Node); isNode {
		tx.touched.add(touch{old: n, node: n, deleted: true})
		if err := tx.publishNode(model.NodeDeletedEvent, n, model.EventData{}); err != nil {
			return err
		}
	}
	t.audit(tx, rec, nil)
	return tx.exec("DELETE FROM "+t.name+" WHERE id = ?", t.record(rec).ID)
}

// DeleteWhere removes the records that meet cond. It is not for nodes, whose
// end must be announced.
func (t *Table[T]) DeleteWhere(tx *Tx, cond Cond) error {
	return tx.exec("DELETE FROM "+t.name+" WHERE "+cond.text, cond.args...)
}

func (t *Table[T]) write(tx *Tx, old, rec *T, statement func() error) (err error) {
	// Before a node's secrets are masked.
	t.audit(tx, old, rec)
	after := func() error { return nil }
	if t.prepare != nil {
		if after, err = t.prepare(tx, old, rec); err != nil {
			return err
		}
	}
	if err := statement(); err != nil {
		return err
	}
	return after()
}

// explainConflict words the breach of a UNIQUE rule by rec.
func (t *Table[T]) explainConflict(tx *Tx, rec *T) func(error) error {
	return func(err error) error {
		rule, ok := tx.store.sql.duplicate(err)
		if !ok {
			return err
		}
		if c, ok := t.column(strings.TrimPrefix(rule, t.name+"_")); ok {
			return model.Conflict.Errorf("A %s with %s %v already exists.", strings.ToLower(t.noun), c.name, c.get(rec))
		}
		return model.Conflict.Errorf("A %s like that already exists.", strings.ToLower(t.noun))
	}
}
