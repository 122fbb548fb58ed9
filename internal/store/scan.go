package store

import (
	"fmt"
	"slices"
)

// selection is some columns of a table, with the statement that reads them.
type selection[T any] struct {
	columns []column[T]
	text    string
}

func (t *Table[T]) selecting(columns []column[T]) selection[T] {
	return selection[T]{columns: columns, text: "SELECT " + names(columns) + " FROM " + t.name}
}

// only selects id, uuid and the named columns; nil names all.
func (t *Table[T]) only(named []string) selection[T] {
	if named == nil {
		return t.all
	}
	columns := make([]column[T], 0, 2+len(named))
	for i := range t.columns {
		if name := t.columns[i].name; name == "id" || name == "uuid" || slices.Contains(named, name) {
			columns = append(columns, t.columns[i])
		}
	}
	return t.selecting(columns)
}

// scan reads the records that rest, which starts at WHERE, selects.
func (t *Table[T]) scan(r Reader, s selection[T], rest string, args []any) ([]*T, error) {
	var all []*T
	err := r.each(s.text+rest, args, t.collect(r, s, &all))
	return all, err
}

// collect returns a function that adds each row of a selection to all.
func (t *Table[T]) collect(r Reader, s selection[T], all *[]*T) func(row) error {
	read := t.rowReader(r, s)
	return func(next row) error {
		rec := new(T)
		if err := read(next, rec); err != nil {
			return err
		}
		*all = append(*all, rec)
		return nil
	}
}

// rowReader returns a function that fills an empty record from a row of a selection.
func (t *Table[T]) rowReader(r Reader, s selection[T]) func(row, *T) error {
	values := make([]string, len(s.columns))
	return func(next row, rec *T) error {
		if err := next.texts(values); err != nil {
			return err
		}
		for i, value := range values {
			if value == "" {
				continue
			}
			if err := t.parse(r, &s.columns[i], rec, value); err != nil {
				return fmt.Errorf("cannot read %s: %w", t.place(s.columns[i], rec), err)
			}
		}
		return nil
	}
}

func (t *Table[T]) parse(r Reader, c *column[T], rec *T, value string) error {
	if !c.sealed {
		return c.parse(rec, value)
	}
	plain, err := r.store.sealer.open(t.place(*c, rec), []byte(value))
	if err != nil {
		return err
	}
	return c.parse(rec, string(plain))
}
