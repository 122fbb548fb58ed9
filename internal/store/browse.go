package store

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/semaphore"
)

// newScanTurns leaves half of the cores, and most connections, to other requests.
func newScanTurns() *semaphore.Weighted {
	return semaphore.NewWeighted(int64(min(max(runtime.GOMAXPROCS(0)/2, 1), 4)))
}

// large marks a table that is too large to read for a page, and names the columns that an index has in order.
func large[T any](t *Table[T], indexed ...string) *Table[T] {
	t.indexedOrders = append(indexed, "id", "uuid")
	return t
}

// Browse is List for a query of a client's choosing. Those that may read the whole table take turns.
// It lends visit one record at a time, while it holds a connection: visit must not keep it, wait or query.
func (t *Table[T]) Browse(ctx context.Context, s *Store, q Query, visit func(*T)) error {
	if t.mayScan(q) {
		if err := s.scanTurns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.scanTurns.Release(1)
	}
	r, columns := s.Read(ctx), t.only(q.Columns)
	page, err := t.pageOf(r, q)
	if err != nil {
		return err
	}
	read := t.rowReader(r, columns)
	var rec, empty T
	return r.each(columns.text+page.text, page.args, func(next row) error {
		rec = empty
		if err := read(next, &rec); err != nil {
			return err
		}
		visit(&rec)
		return nil
	})
}

func (t *Table[T]) mayScan(q Query) bool {
	if t.indexedOrders != nil && !slices.Contains(t.indexedOrders, cmp.Or(q.SortKey, "id")) {
		return true
	}
	return slices.ContainsFunc(q.Where, func(c Cond) bool { return c.unindexed })
}
