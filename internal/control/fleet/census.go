package fleet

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
	// censusIdle is how long the census is kept after its last use.
	censusIdle = 5 * time.Minute
	// censusAge bounds how long the census can lack a change whose server died
	// before it could tell this one.
	censusAge = 10 * time.Minute
	// Past censusBacklog changes, reading every node is as quick as reading those.
	censusBacklog = 50_000
	censusPage    = 500
)

// Census counts and searches the nodes in memory. Indexes for that would slow
// every write; the census exists only while somebody uses it.
type Census struct {
	s *Services

	mu      sync.Mutex
	changes *store.Subscription
	idle    *time.Timer
	// loaded is zero if the cards cannot be trusted.
	loaded time.Time
	byUUID map[string]*card
	byName []*card
}

// consult calls use with every node's card, in order of name, as of now.
func (cs *Census) consult(ctx context.Context, use func([]*card)) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.changes == nil {
		cs.changes, cs.idle = cs.s.Store.Subscribe(store.Interest{Backlog: censusBacklog}), time.AfterFunc(censusIdle, cs.drop)
	}
	defer cs.idle.Reset(censusIdle)
	// Others wait for the same work, so it goes on if this caller hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	var err error
	if changes, missed := cs.changes.Take(); missed || time.Since(cs.loaded) > censusAge {
		err = cs.load(cs.s.Store.Read(ctx))
	} else {
		err = cs.update(cs.s.Store.Read(ctx), changes)
	}
	if err != nil {
		cs.loaded = time.Time{}
		return err
	}
	use(cs.byName)
	return nil
}

func (cs *Census) drop() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.changes != nil {
		cs.changes.Close()
	}
	cs.changes, cs.loaded, cs.byUUID, cs.byName = nil, time.Time{}, nil, nil
}

func (cs *Census) load(reader store.Reader) error {
	cs.byUUID, cs.byName = make(map[string]*card, len(cs.byName)), nil
	for last := (model.Record{}); ; {
		nodes, err := store.Nodes.List(reader, store.Query{Where: []store.Cond{store.Newer(last)}, Columns: cardColumns, Limit: censusPage})
		if err != nil {
			return err
		} else if len(nodes) == 0 {
			break
		}
		for _, n := range nodes {
			c := newCard(n)
			cs.byUUID[c.uuid], cs.byName, last = c, append(cs.byName, c), n.Record
		}
	}
	slices.SortFunc(cs.byName, compareCards)
	cs.loaded = time.Now()
	return nil
}

func (cs *Census) update(reader store.Reader, changes []*store.Change) error {
	stale := map[string]bool{}
	for _, c := range changes {
		stale[c.Node] = true
	}
	var added []*card
	for uuids := range slices.Chunk(slices.Collect(maps.Keys(stale)), censusPage) {
		nodes, err := store.Nodes.List(reader, store.Query{Where: []store.Cond{store.In("uuid", uuids...)}, Columns: cardColumns})
		if err != nil {
			return err
		}
		for _, n := range nodes {
			if c, old := newCard(n), cs.byUUID[n.UUID]; old != nil && old.key == c.key {
				*old = *c
				delete(stale, n.UUID)
			} else {
				added = append(added, c)
			}
		}
	}
	if len(stale) == 0 {
		return nil
	}
	// What is still stale is new, renamed or deleted.
	for id := range stale {
		if old := cs.byUUID[id]; old != nil {
			old.gone = true
			delete(cs.byUUID, id)
		}
	}
	kept := slices.DeleteFunc(cs.byName, func(c *card) bool { return c.gone })
	slices.SortFunc(added, compareCards)
	cs.byName = make([]*card, 0, len(kept)+len(added))
	for _, c := range added {
		at, _ := slices.BinarySearchFunc(kept, c, compareCards)
		cs.byUUID[c.uuid], cs.byName, kept = c, append(append(cs.byName, kept[:at]...), c), kept[at:]
	}
	cs.byName = append(cs.byName, kept...)
	return nil
}
