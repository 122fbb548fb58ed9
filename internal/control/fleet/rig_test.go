package fleet

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/fake"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// rig is a fleet of fake hardware on a real database. Its engine does not run,
// so an operation stays as the use case has stored it.
type rig struct {
	*testing.T
	*Fleet
	services *Services
}

func newRig(t *testing.T, environment ...string) *rig {
	t.Helper()
	r := &rig{T: t}
	c, warnings, err := config.Load(nil, environment)
	if err != nil || len(warnings) > 0 {
		t.Fatal(warnings, err)
	}
	c.Ingot.LockWait = 0
	db, err := store.Open(t.Context(), store.Options{Dir: t.TempDir()})
	r.must(err)
	t.Cleanup(func() { r.must(db.Close()) })

	machines := &machine.Binder{Store: db, Registry: driver.Registry{{Name: "fake", Choices: fake.Choices(config.Fake{})}}}
	flows := &flow.Flows{Config: c, Store: db, Machines: machines}
	idle := engine.New(db, flows, engine.Options{Host: "here", Log: slog.New(slog.DiscardHandler)})
	r.services = &Services{Config: c, Store: db, Engine: idle, Flows: flows, Machines: machines}
	r.Fleet = New(r.services)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// refused expects an error of that kind, which holds the text.
func (r *rig) refused(err error, kind model.ErrorKind, text string) {
	r.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		r.Errorf("got %v, want %s with %q", err, kind, text)
	}
}

// add stores a node at rest, and returns its UUID.
func (r *rig) add(state lifecycle.State) string {
	r.Helper()
	n := &model.Node{Driver: "fake", State: state, StateChangedAt: model.Now()}
	r.must(r.services.Machines.Registry.Complete(n))
	r.must(r.services.Store.Write(r.Context(), func(tx *store.Tx) error { return store.Nodes.Insert(tx, n) }))
	return n.UUID
}

func (r *rig) change(id string, edit func(*model.Node)) {
	r.Helper()
	r.must(r.services.Store.Write(r.Context(), func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, id, func(n *model.Node) error {
			edit(n)
			return nil
		})
		return err
	}))
}

// stored returns a node, and its operation if it has one.
func (r *rig) stored(id string) (*model.Node, *model.Operation) {
	r.Helper()
	reader := r.services.Store.Read(r.Context())
	n, err := store.Nodes.Get(reader, id)
	r.must(err)
	op, err := reader.Operation(id)
	r.must(err)
	return n, op
}

// restingStates are those without an operation.
func restingStates() []lifecycle.State {
	var states []lifecycle.State
	for _, state := range lifecycle.States() {
		if !state.Passing() {
			states = append(states, state)
		}
	}
	return states
}
