package store

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

func openFed(t *testing.T, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), Options{Dir: t.TempDir(), URL: url})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func addNode(t *testing.T, s *Store, name string, then func(*Tx, *model.Node) error) {
	t.Helper()
	_ = s.Write(t.Context(), func(tx *Tx) error {
		n := &model.Node{Name: name, Driver: "d", State: lifecycle.Enroll}
		if err := Nodes.Insert(tx, n); err != nil {
			t.Error(err)
		}
		if then == nil {
			return nil
		}
		return then(tx, n)
	})
}

func TestTheFeedHasCommitsOnlyAndABound(t *testing.T) {
	s := openFed(t, "")
	sub := s.Subscribe(Interest{Backlog: 2})
	defer sub.Close()
	addNode(t, s, "undone", func(*Tx, *model.Node) error { return model.Invalid })
	addNode(t, s, "a", func(tx *Tx, n *model.Node) error { return tx.Record(n, model.Event{Text: "not asked for"}) })
	if changes, missed := sub.Take(); len(changes) != 1 || changes[0].Name != "a" || missed {
		t.Fatalf("got %v, missed: %v", changes, missed)
	}
	for _, name := range []string{"b", "c", "d"} {
		addNode(t, s, name, nil)
	}
	if changes, missed := sub.Take(); len(changes) != 2 || !missed {
		t.Fatalf("got %v, missed: %v", changes, missed)
	}
}

func TestTheFeedAllocatesNothingWithoutASubscriber(t *testing.T) {
	s, tx, n := openFed(t, ""), new(Tx), new(model.Node)
	s.Subscribe(Interest{}).Close()
	if allocations := testing.AllocsPerRun(10, func() {
		tx.touched.list = nil
		tx.touched.add(touch{old: n, node: n})
		s.feed.committed(&tx.touched)
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestChangesReachAnotherServer(t *testing.T) {
	t.Parallel()
	writer := openFed(t, storetest.StartPostgres(t).NewDatabase(t))
	// The second server needs no key, since it only listens.
	listener := &Store{opts: writer.opts, db: writer.db, sql: writer.sql, feed: newFeed()}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for _, s := range []*Store{writer, listener} {
		running.Go(func() { s.RunFeed(ctx, slog.New(slog.DiscardHandler)) })
	}
	sub := listener.Subscribe(Interest{History: true, Backlog: 100})
	defer sub.Close()
	await := func(what string, wanted func(changes []*Change, missed bool) bool) {
		t.Helper()
		for !wanted(sub.Take()) {
			select {
			case <-sub.Ready:
			case <-time.After(10 * time.Millisecond):
			case <-ctx.Done():
				t.Fatalf("gave up waiting for %s", what)
			}
		}
	}
	// A subscriber that reads again whenever it is told to misses no node,
	// whether the servers have found each other yet or not.
	reaches := func(name string) {
		t.Helper()
		addNode(t, writer, name, nil)
		await(name, func(changes []*Change, missed bool) bool { return missed || len(changes) > 0 })
		await("the relay", func([]*Change, bool) bool { return writer.feed.open.Load() == 1 })
	}
	reaches("early")
	addNode(t, writer, "wordy", func(tx *Tx, n *model.Node) error {
		return tx.Record(n, model.Event{Text: strings.Repeat("<", model.MaxMessage)})
	})
	await("the entry", func(changes []*Change, _ bool) bool {
		return len(changes) > 0 && changes[len(changes)-1].Entry != nil && strings.HasPrefix(changes[len(changes)-1].Entry.Text, "<<<")
	})
	if listener.feed.open.Load() != 1 {
		t.Error("a server relays changes that nobody wants")
	}
	if _, err := writer.db.pool().ExecContext(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'`); err != nil {
		t.Fatal(err)
	}
	await("the break", func([]*Change, bool) bool { return writer.feed.open.Load() == 0 })
	reaches("late")
	addNode(t, writer, "last", nil)
	await("the last node", func(changes []*Change, _ bool) bool {
		return len(changes) > 0 && changes[len(changes)-1].Name == "last"
	})
}

func TestNoticesFitAndLoseNothingUnsaid(t *testing.T) {
	var changes []*Change
	for size := 0; size < 9000; size += 97 {
		changes = append(changes, &Change{Node: "n", Name: strings.Repeat("x", size)})
	}
	packed, missed := 0, false
	for _, n := range pack(changes, false) {
		n.From = strings.Repeat("0", 36)
		if data, _ := json.Marshal(n); len(data) >= 8000 {
			t.Errorf("a notice of %d bytes", len(data))
		}
		packed, missed = packed+len(n.Changes), missed || n.Missed
	}
	if packed != 80 || !missed {
		t.Errorf("packed %d of %d, missed: %v", packed, len(changes), missed)
	}
}
