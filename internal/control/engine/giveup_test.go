package engine

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

func TestACommitThatCanNeverSucceedEndsItsOperation(t *testing.T) {
	postgres := storetest.StartPostgres(t)
	faults := map[string]struct {
		run  func(*Task) error
		want string
	}{
		"a write breaks a rule of the database": {func(task *Task) error {
			task.Write(func(tx *store.Tx, _ *model.Node) error {
				return store.Inventories.Put(tx, "no such node", model.Inventory{})
			})
			return nil
		}, "failed: its progress could not be stored"},
		"the operation cannot be stored": {func(task *Task) error {
			task.Op.Checkpoint = "\x00"
			return task.Commit(context.Background())
		}, "without NUL characters"},
		"its failure cannot be stored": {func(task *Task) error {
			task.Op.Breakdown = &model.Breakdown{Message: "\x00"}
			return nil
		}, "halted: its progress could not be stored"},
	}
	for database, url := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": postgres.NewDatabase} {
		for name, fault := range faults {
			t.Run(database+"/"+name, func(t *testing.T) {
				r := newRig(t, store.Options{URL: url(t)})
				e, _ := r.run(func(task *Task) []Phase {
					run := func(context.Context) (model.Outcome, error) { return model.Outcome{}, fault.run(task) }
					return []Phase{{Name: "work", Crash: model.Repeat, Run: run}}
				}, 0)
				if text := r.ends(r.start(e), lifecycle.CleanFailed).LastError; !strings.Contains(text, fault.want) {
					t.Errorf("the error is %q, want %q in it", text, fault.want)
				}
			})
		}
	}
}

func TestAnOutageIsOutlastedHoweverOftenTheCommitFails(t *testing.T) {
	failures := 0
	r := newRig(t, store.Options{})
	e, _ := r.run(func(task *Task) []Phase {
		return []Phase{do("work", model.Halt, func(context.Context) {
			task.Write(func(*store.Tx, *model.Node) error {
				if failures > 6 {
					return nil
				}
				failures++
				return store.ErrInDoubt
			})
		})}
	}, 0)
	r.ends(r.start(e), lifecycle.Manageable)
}

// unclaimable is a flow that makes one node unstorable once it has an owner.
type unclaimable struct {
	script
	node *string
}

func (u unclaimable) Project(n *model.Node, op *model.Operation) {
	u.script.Project(n, op)
	if n.UUID == *u.node && op.Owner != "" {
		n.Description = "\x00"
	}
}

func TestAnOperationThatCannotBeClaimedHoldsUpNoOther(t *testing.T) {
	r := newRig(t, store.Options{})
	var bad string
	flow := unclaimable{func(*Task) []Phase { return nil }, &bad}
	e := New(r.store, flow, Options{Host: "here", Log: slog.New(slog.DiscardHandler)})
	bad = r.start(e)
	good := r.start(e)
	var running sync.WaitGroup
	running.Go(func() { e.Run(t.Context()) })
	t.Cleanup(running.Wait)
	r.ends(good, lifecycle.Manageable)
}
