package store

import (
	"context"
	"errors"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
)

func TestOnlyListsThatReadTheFleetTakeTurns(t *testing.T) {
	f := opened(t, "")
	f.add(model.Node{Description: "a"})
	scans := []Query{{SortKey: "updated_at"}, {Where: []Cond{Contains("description", "a")}}}
	for _, q := range append(scans, scans...) {
		found, err := Nodes.Browse(t.Context(), f.Store, q)
		f.equal([]any{len(found), err}, []any{1, nil})
	}
	for f.scanTurns.TryAcquire(1) {
		t.Log("took a turn")
	}
	for _, q := range []Query{{}, {SortKey: "name"}, {Where: []Cond{Flag("retired", false)}}} {
		found, err := Nodes.Browse(t.Context(), f.Store, q)
		f.equal([]any{len(found), err}, []any{1, nil})
	}
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	for _, q := range scans {
		if _, err := Nodes.Browse(gone, f.Store, q); !errors.Is(err, context.Canceled) {
			t.Errorf("%+v did not wait for a turn: %v", q, err)
		}
	}
}
