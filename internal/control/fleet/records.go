package fleet

import (
	"context"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
	"github.com/ingot-metal/ingot/internal/store"
)

// Records reads one kind of record. It knows nothing of who may see which.
type Records[T any] struct {
	s     *Services
	table *store.Table[T]
}

// Get returns a record by UUID or name. In a transaction it then stays as it is.
func (r Records[T]) Get(ctx context.Context, in Tx, ident string) (*T, error) {
	return r.table.Get(r.s.read(ctx, in), ident)
}

// NotFound is the error of Get for a record that does not exist.
func (r Records[T]) NotFound(ident string) error { return r.table.NotFound(ident) }

// List returns a page of records, and locks none.
func (r Records[T]) List(ctx context.Context, in Tx, page schema.Page) ([]*T, error) {
	return r.table.List(r.s.read(ctx, in), r.s.query(page))
}

// Browse lends visit each record of a page that a client has asked for. visit must not keep it, wait or read others.
func (r Records[T]) Browse(ctx context.Context, page schema.Page, visit func(*T)) error {
	return r.table.Browse(ctx, r.s.Store, r.s.query(page), visit)
}

// First returns the oldest record that matches, or nil.
func (r Records[T]) First(ctx context.Context, in Tx, where ...schema.Match) (*T, error) {
	found, err := r.List(ctx, in, schema.Page{Where: where, Limit: 1})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

func (s *Services) query(page schema.Page) store.Query {
	return store.Query{
		Where: s.conditions(page.Where), Columns: page.Columns,
		SortKey: page.SortKey, Descending: page.Descending, After: page.After, Limit: page.Limit,
	}
}

func (s *Services) conditions(matches []schema.Match) []store.Cond {
	conds := make([]store.Cond, len(matches))
	for i, m := range matches {
		conds[i] = s.condition(m)
	}
	return conds
}

func (s *Services) condition(m schema.Match) store.Cond {
	switch m.Test {
	case schema.TestEqual:
		return store.Equal(m.Column, m.Values[0])
	case schema.TestIn:
		return store.In(m.Column, m.Values...)
	case schema.TestTrue:
		return store.Flag(m.Column, m.Want)
	case schema.TestSet:
		return store.Set(m.Column, m.Want)
	case schema.TestContains:
		return store.Contains(m.Column, m.Values[0])
	case schema.TestBetween:
		return store.Between(m.Column, m.From, m.Before)
	case schema.TestAnyOf:
		return store.Any(s.conditions(m.Parts)...)
	case schema.TestOfNode:
		return store.OfNode(s.conditions(m.Parts)...)
	case schema.TestConductor:
		return store.ShareOf(s.Store.Roster(), func(server model.Server) bool { return server.Host == m.Values[0] })
	}
	return store.Any()
}
