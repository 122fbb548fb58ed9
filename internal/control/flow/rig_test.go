package flow

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/fake"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/driver/ipxe"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// rig is one stored node with the deploy interface direct, whose BMC is a testBMC.
type rig struct {
	*testing.T
	*Flows
	node *model.Node
	bmc  *testBMC
}

func newRig(t *testing.T, environment ...string) *rig {
	t.Helper()
	r := &rig{T: t, bmc: &testBMC{state: model.PowerOn}}
	c, warnings, err := config.Load(nil, environment)
	if err != nil || len(warnings) > 0 {
		t.Fatal(warnings, err)
	}
	c.Ingot.PowerPoll = time.Millisecond
	db, err := store.Open(t.Context(), store.Options{Dir: t.TempDir()})
	r.must(err)
	t.Cleanup(func() { r.must(db.Close()) })

	choices := fake.Choices(config.Fake{})
	choices[model.DeployInterface] = inband.Choices(false, nil)[model.DeployInterface]
	choices[model.BootInterface] = []driver.Choice{{Name: "ipxe", Interface: ipxe.Boot{Serving: true, Through: model.IPXE}}}
	choices[model.PowerInterface] = []driver.Choice{{Name: "test", Interface: r.bmc}}
	delete(choices, model.VendorInterface) // It has a clean step of its own.
	registry := driver.Registry{{Name: "test", Choices: choices}}
	r.Flows = &Flows{Config: c, Store: db, Machines: &machine.Binder{Store: db, Registry: registry}}

	r.node = &model.Node{Name: "n1", Driver: "test", State: lifecycle.Manageable}
	r.must(registry.Complete(r.node))
	r.write(func(tx *store.Tx) error { return store.Nodes.Insert(tx, r.node) })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(fn func(*store.Tx) error) {
	r.Helper()
	r.must(r.Store.Write(r.Context(), fn))
}

// change edits the stored node.
func (r *rig) change(edit func(*model.Node)) {
	r.Helper()
	r.write(func(tx *store.Tx) (err error) {
		r.node, err = store.Nodes.Change(tx, r.node.UUID, func(n *model.Node) error {
			edit(n)
			return nil
		})
		return err
	})
}

func (r *rig) machine() *machine.Machine {
	r.Helper()
	m, err := r.Machines.Bind(r.Context(), r.node)
	r.must(err)
	return m
}

// phasesFunc stands in for the phases of every step.
type phasesFunc func(context.Context, *job) ([]engine.Phase, error)

type stubbedFlows struct {
	*Flows
	phases phasesFunc
}

func (s stubbedFlows) Bind(ctx context.Context, t *engine.Task) (engine.Job, error) {
	bound, err := s.Flows.Bind(ctx, t)
	if err != nil {
		return nil, err
	}
	return stubbedJob{bound.(*job), s.phases}, nil
}

func (stubbedFlows) Unwind(*engine.Task) []model.Step { return nil }

type stubbedJob struct {
	job    *job
	phases phasesFunc
}

func (s stubbedJob) Phases(ctx context.Context, _ model.Step) ([]engine.Phase, error) {
	return s.phases(ctx, s.job)
}

// run has a real engine take op to its end with the given phases, and reads the node again.
func (r *rig) run(op *model.Operation, phases phasesFunc) {
	r.Helper()
	e := engine.New(r.Store, stubbedFlows{r.Flows, phases}, engine.Options{Host: "here", Log: slog.New(slog.DiscardHandler)})
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { e.Run(ctx) })
	r.write(func(tx *store.Tx) error { return e.Start(tx, r.node, new(*r.node), op) })
	for {
		n, err := store.Nodes.Get(r.Store.Read(ctx), r.node.UUID)
		r.must(err)
		if !n.State.Passing() {
			r.node = n
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// each is the phasesFunc that calls action once for each step.
func each(action func(context.Context, *job) error) phasesFunc {
	return func(_ context.Context, j *job) ([]engine.Phase, error) {
		return []engine.Phase{repeat("act", func(ctx context.Context) error { return action(ctx, j) })}, nil
	}
}

// endedWith checks the node's last_error. An empty want means none.
func (r *rig) endedWith(want string) {
	r.Helper()
	if got := r.node.LastError; !strings.Contains(got, want) || (got == "") != (want == "") {
		r.Errorf("last_error is %q, want %q", got, want)
	}
}

func (r *rig) historyHas(text string) bool {
	r.Helper()
	events, err := store.History.Where(r.Store.Read(r.Context()), store.Equal("node_uuid", r.node.UUID))
	r.must(err)
	return slices.ContainsFunc(events, func(e *model.Event) bool { return strings.Contains(e.Text, text) })
}

// testBMC obeys at once, and notes its commands.
type testBMC struct {
	state model.PowerState
	// hung is a system that ignores the request to shut down.
	hung, lacksSoftOff bool
	commands           []driver.PowerCommand
}

func (*testBMC) Validate(*driver.Target) error { return nil }

func (b *testBMC) PowerState(context.Context, *driver.Target) (model.PowerState, error) {
	return b.state, nil
}

func (b *testBMC) SetPower(_ context.Context, _ *driver.Target, command driver.PowerCommand) error {
	b.commands = append(b.commands, command)
	if command != driver.SoftOff || !b.hung {
		b.state = machine.StateAfter(command)
	}
	return nil
}

func (b *testBMC) PowerCommands() []driver.PowerCommand {
	if b.lacksSoftOff {
		return []driver.PowerCommand{driver.On, driver.Off}
	}
	return []driver.PowerCommand{driver.On, driver.Off, driver.SoftOff}
}
