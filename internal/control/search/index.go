// Package search counts and searches the nodes, for those who watch a fleet.
package search

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

const (
	// indexIdle is how long the index is kept after its last use.
	indexIdle = 5 * time.Minute
	// indexAge bounds how long the index can lack a change whose server died
	// before it could tell this one.
	indexAge = 10 * time.Minute
	// Past indexBacklog changes, reading every node is as quick as reading those.
	indexBacklog = 50_000
	indexPage    = 500
)

// Index counts and searches the nodes in memory. Indexes in the database would
// slow every write; this one exists only while somebody uses it.
type Index struct {
	Store *store.Store

	mu      sync.Mutex
	changes *store.Subscription
	idle    *time.Timer
	// loaded is zero if the cards cannot be trusted.
	loaded time.Time
	byName []*card
}

// consult calls use with every node's card, in order of name, as of now.
func (ix *Index) consult(ctx context.Context, use func([]*card)) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.changes == nil {
		ix.changes, ix.idle = ix.Store.Subscribe(store.Interest{Backlog: indexBacklog}), time.AfterFunc(indexIdle, ix.drop)
	}
	defer ix.idle.Reset(indexIdle)
	// Others wait for the same work, so it goes on if this caller hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	var err error
	if changes, missed := ix.changes.Take(); missed || time.Since(ix.loaded) > indexAge {
		err = ix.load(ix.Store.Read(ctx))
	} else {
		err = ix.update(ix.Store.Read(ctx), changes)
	}
	if err != nil {
		ix.loaded = time.Time{}
		return err
	}
	use(ix.byName)
	return nil
}

func (ix *Index) drop() {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.changes != nil {
		ix.changes.Close()
	}
	ix.changes, ix.loaded, ix.byName = nil, time.Time{}, nil
}

func (ix *Index) load(reader store.Reader) error {
	ix.byName = nil
	for last := (model.Record{}); ; {
		nodes, err := store.Nodes.List(reader, store.Query{Where: []store.Cond{store.Newer(last)}, Columns: cardColumns, Limit: indexPage})
		if err != nil {
			return err
		} else if len(nodes) == 0 {
			break
		}
		for _, n := range nodes {
			ix.byName, last = append(ix.byName, newCard(n)), n.Record
		}
	}
	slices.SortFunc(ix.byName, compareCards)
	ix.loaded = time.Now()
	return nil
}

func (ix *Index) update(reader store.Reader, changes []*store.Change) error {
	if len(changes) == 0 {
		return nil
	}
	stale := map[string]bool{}
	for _, c := range changes {
		stale[c.Node] = true
	}
	var added []*card
	for uuids := range slices.Chunk(slices.Collect(maps.Keys(stale)), indexPage) {
		nodes, err := store.Nodes.List(reader, store.Query{Where: []store.Cond{store.In("uuid", uuids...)}, Columns: cardColumns})
		if err != nil {
			return err
		}
		for _, n := range nodes {
			added = append(added, newCard(n))
		}
	}
	kept := slices.DeleteFunc(ix.byName, func(c *card) bool { return stale[c.uuid] })
	slices.SortFunc(added, compareCards)
	ix.byName = make([]*card, 0, len(kept)+len(added))
	for _, c := range added {
		at, _ := slices.BinarySearchFunc(kept, c, compareCards)
		ix.byName, kept = append(append(ix.byName, kept[:at]...), c), kept[at:]
	}
	ix.byName = append(ix.byName, kept...)
	return nil
}
