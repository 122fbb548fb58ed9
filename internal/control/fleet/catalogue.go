package fleet

import (
	"context"

	"github.com/ingot-metal/ingot/internal/store"
)

// catalogue stores records that no lock protects and that one function checks.
type catalogue[T any] struct {
	Records[T]
	check func(*T) error
}

func newCatalogue[T any](s *Services, table *store.Table[T], check func(*T) error) catalogue[T] {
	return catalogue[T]{Records[T]{s, table}, check}
}

// Create adds a record.
func (c catalogue[T]) Create(ctx context.Context, in Tx, rec *T) error {
	if err := c.check(rec); err != nil {
		return err
	}
	return c.s.writeIn(ctx, in, func(tx *store.Tx) error { return c.table.Insert(tx, rec) })
}

// Update lets edit change a record.
func (c catalogue[T]) Update(ctx context.Context, in Tx, ident string, edit func(Tx, *T) error) (rec *T, err error) {
	err = c.s.writeIn(ctx, in, func(tx *store.Tx) error {
		rec, err = c.table.Change(tx, ident, func(rec *T) error {
			if err := edit(Tx{tx}, rec); err != nil {
				return err
			}
			return c.check(rec)
		})
		return err
	})
	return rec, err
}

// Delete removes a record.
func (c catalogue[T]) Delete(ctx context.Context, in Tx, ident string) error {
	return c.s.writeIn(ctx, in, func(tx *store.Tx) error {
		rec, err := c.table.Get(tx.Reader, ident)
		if err != nil {
			return err
		}
		return c.table.Delete(tx, rec)
	})
}
