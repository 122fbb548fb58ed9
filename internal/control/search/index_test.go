package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

func TestNamesSortAsPeopleCount(t *testing.T) {
	names := []string{"9", "a", "a-2", "a2", "A3", "a009", "a10", "a10b1", "a10b12", "ab", ""}
	if !slices.IsSortedFunc(names, func(a, b string) int {
		return compareCards(newCard(&model.Node{Name: a}), newCard(&model.Node{Name: b}))
	}) {
		t.Error("the order differs")
	}
}

func TestACardIsFoundByTheStartOfItsInstance(t *testing.T) {
	const instance = "0badcafe-0000-4000-8000-000000000001"
	leased, free := newCard(&model.Node{InstanceUUID: instance}), newCard(&model.Node{})
	if !leased.hasID(instance[:8]) || !leased.hasID(instance) || leased.hasID("0badcaff") || free.hasID("00000000") {
		t.Error("the wrong cards match")
	}
}

func TestAnIndexKeptByChangesEqualsANewOne(t *testing.T) {
	db, err := store.Open(t.Context(), store.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	random := rand.New(rand.NewPCG(1, 2))
	name := func() string { return fmt.Sprintf("n%0*d", random.IntN(3), random.IntN(15)) }
	change := func(tx *store.Tx) error {
		old, err := store.Nodes.Get(tx.Reader, name())
		if _, taken := store.Nodes.Get(tx.Reader, name()); err != nil && taken != nil {
			return store.Nodes.Insert(tx, &model.Node{Name: name(), Driver: "d", State: lifecycle.Enroll})
		} else if old == nil {
			return nil
		}
		n := *old
		switch random.IntN(4) {
		case 0:
			return store.Nodes.Delete(tx, old)
		case 1:
			n.Name = name()
		default:
			n.State, n.Owner = lifecycle.States()[random.IntN(len(lifecycle.States()))], name()
		}
		return store.Nodes.Update(tx, old, &n)
	}
	cards := func(r *Index) (all []card) {
		if err := r.consult(t.Context(), func(cards []*card) {
			for _, c := range cards {
				all = append(all, *c)
			}
		}); err != nil {
			t.Fatal(err)
		}
		return all
	}
	kept := &Index{Store: db}
	for round := range 60 {
		for range random.IntN(8) {
			// A name that is taken undoes its change.
			if err := db.Write(t.Context(), change); err != nil && model.KindOf(err) != model.Conflict {
				t.Fatal(err)
			}
		}
		fresh := &Index{Store: db}
		if got, want := cards(kept), cards(fresh); !slices.Equal(got, want) || (round > 20 && len(got) == 0) {
			t.Fatalf("round %d:\n got %v\nwant %v", round, got, want)
		}
		if fresh.drop(); round == 30 {
			kept.drop()
		}
	}
}
