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
	descriptions := func(q Query) (found []string) {
		f.must(Nodes.Browse(t.Context(), f.Store, q, func(n *model.Node) { found = append(found, n.Description) }))
		return found
	}
	scans := []Query{{SortKey: "updated_at"}, {Where: []Cond{Contains("description", "a")}}}
	for _, q := range append(scans, scans...) {
		f.equal(descriptions(q), []string{"a"})
	}
	for f.scanTurns.TryAcquire(1) {
		t.Log("took a turn")
	}
	for _, q := range []Query{{}, {SortKey: "name"}, {Where: []Cond{Flag("retired", false)}}} {
		f.equal(descriptions(q), []string{"a"})
	}
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	for _, q := range scans {
		if err := Nodes.Browse(gone, f.Store, q, func(*model.Node) {}); !errors.Is(err, context.Canceled) {
			t.Errorf("%+v did not wait for a turn: %v", q, err)
		}
	}
}

func TestABrowsedRecordHasNothingOfTheOneBefore(t *testing.T) {
	f := opened(t, "")
	f.add(model.Node{Owner: "a", Traits: []string{"CUSTOM_A"}, Extra: `{"a":1}`, AutomatedClean: new(true)})
	f.add(model.Node{})
	var browsed []*model.Node
	f.must(Nodes.Browse(t.Context(), f.Store, Query{}, func(n *model.Node) { browsed = append(browsed, new(*n)) }))
	listed, err := Nodes.Where(f.read())
	f.equal([]any{browsed, len(listed), err}, []any{listed, 2, nil})
}
