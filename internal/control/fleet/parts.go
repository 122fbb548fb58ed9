package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// maxParts bounds the ports, port groups, connectors or targets of one node.
const maxParts = 4096

// parts stores records that belong to a node, under that node's lock.
type parts[T any] struct {
	Records[T]
	node func(*T) *string
	// check is given the node that rec is to belong to. old is nil at creation.
	check func(tx *store.Tx, n *model.Node, old, rec *T) error
	// mayChange and mayDelete are given the node that it has belonged to so far.
	mayChange func(n *model.Node, old, rec *T) error
	mayDelete func(tx *store.Tx, n *model.Node, rec *T) error
	// onlyLabels, if set, tells a change that need not wait for the node's lock.
	onlyLabels func(old, rec *T) bool
}

// Create adds a record, whose node may be given by name. That disturbs no
// operation, so it does not wait for the lock.
func (f parts[T]) Create(ctx context.Context, in Tx, rec *T) error {
	return f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		n, err := f.join(tx, rec)
		if err != nil {
			return err
		}
		if err := f.check(tx, n, nil, rec); err != nil {
			return err
		}
		return f.table.Append(tx, rec)
	})
}

// Update lets edit change a record, or move it to another node.
func (f parts[T]) Update(ctx context.Context, in Tx, ident string, edit func(Tx, *T) error) (rec *T, err error) {
	err = f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		n, old, err := f.fetch(tx, ident)
		if err != nil {
			return err
		}
		rec = new(*old)
		failure := edit(Tx{tx}, rec)
		if err := cmp.Or(unlockedFor(n, f.onlyLabels != nil && f.onlyLabels(old, rec)), failure); err != nil {
			return err
		}
		home := n
		if *f.node(rec) != n.UUID {
			if home, err = f.join(tx, rec); err != nil {
				return err
			}
			if err := unlocked(home); err != nil {
				return err
			}
			if err := f.mayChange(home, old, rec); err != nil {
				return err
			}
		}
		if err := f.check(tx, home, old, rec); err != nil {
			return err
		}
		if err := f.mayChange(n, old, rec); err != nil {
			return err
		}
		return f.table.Update(tx, old, rec)
	})
	return rec, err
}

// Delete removes a record.
func (f parts[T]) Delete(ctx context.Context, in Tx, ident string) error {
	return f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		n, rec, err := f.fetch(tx, ident)
		if err != nil {
			return err
		}
		if err := unlocked(n); err != nil {
			return err
		}
		if err := f.mayDelete(tx, n, rec); err != nil {
			return err
		}
		return f.table.Delete(tx, rec)
	})
}

// join returns the node that rec names, if that has room for one more.
func (f parts[T]) join(tx *store.Tx, rec *T) (*model.Node, error) {
	n, err := referenced(store.Nodes.Get(tx.Reader, *f.node(rec)))
	if err != nil {
		return nil, err
	}
	*f.node(rec) = n.UUID
	count, err := f.table.Count(tx.Reader, store.Equal("node_uuid", n.UUID))
	if err == nil && count >= maxParts {
		return nil, model.Invalid.Errorf("Node %s already has %d of these, which is the limit.", n.Label(), maxParts)
	}
	return n, err
}

// fetch takes the node before the record, as every transaction does.
func (f parts[T]) fetch(tx *store.Tx, ident string) (n *model.Node, rec *T, err error) {
	if rec, err = f.table.Get(tx.WithoutLocks(), ident); err != nil {
		return nil, nil, err
	}
	if n, err = store.Nodes.Get(tx.Reader, *f.node(rec)); err != nil {
		return nil, nil, err
	}
	if rec, err = f.table.Get(tx.Reader, ident); err != nil {
		return nil, nil, err
	}
	if *f.node(rec) != n.UUID {
		return nil, nil, model.Locked.Errorf("The record is locked by a request that moves it; please retry.")
	}
	return n, rec, nil
}

// mayRewire refuses a change of cabling once a node may be given to a tenant.
func mayRewire(n *model.Node, what string) error {
	early := []lifecycle.State{lifecycle.Enroll, lifecycle.Inspecting, lifecycle.InspectWait, lifecycle.Manageable}
	if n.Maintenance || slices.Contains(early, n.State) {
		return nil
	}
	return model.Conflict.Errorf("%s can change only while node %s is in maintenance or in one of the states %s; it is %q.", what, n.Label(), model.Join(early), n.State)
}

func checkOptionalName(name string) error {
	if name == "" {
		return nil
	}
	return model.CheckName(name)
}
