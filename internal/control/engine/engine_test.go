package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

// script is a flow of one step with the given phases.
type script func(*Task) []Phase

type scriptJob func() []Phase

func (j scriptJob) Phases(context.Context, model.Step) ([]Phase, error) { return j(), nil }

func (s script) Bind(_ context.Context, t *Task) (Job, error) {
	return scriptJob(func() []Phase { return s(t) }), nil
}

func (script) Unwind(*Task) []model.Step                 { return nil }
func (script) Project(n *model.Node, _ *model.Operation) { n.State = lifecycle.Cleaning }

func (script) Conclude(_ *store.Tx, n *model.Node, op *model.Operation) (*model.Operation, error) {
	if n.State = lifecycle.Manageable; op.Breakdown != nil {
		n.State, n.LastError = lifecycle.CleanFailed, op.Breakdown.Message
	}
	return nil, nil
}

type rig struct {
	*testing.T
	store *store.Store
	// outage makes every write fail.
	outage atomic.Bool
}

func newRig(t *testing.T, opts store.Options) *rig {
	r := &rig{T: t}
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	opts.BeforeWrite = func() error {
		if r.outage.Load() {
			return errors.New("the disk is full")
		}
		return nil
	}
	var err error
	r.store, err = store.Open(t.Context(), opts)
	r.must(err)
	t.Cleanup(func() { _ = r.store.Close() })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// run starts an engine, and returns it with the means to stop it.
func (r *rig) run(flow script, lease time.Duration) (*Engine, func()) {
	e := New(r.store, flow, Options{Host: "here", Log: slog.New(slog.DiscardHandler), Lease: lease, Grace: time.Minute})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	stop := func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	return e, stop
}

func (r *rig) start(e *Engine) string {
	n := &model.Node{Driver: "x", State: lifecycle.Manageable}
	r.must(r.store.Write(r.Context(), func(tx *store.Tx) error {
		if err := store.Nodes.Insert(tx, n); err != nil {
			return err
		}
		return e.Start(tx, n, new(*n), &model.Operation{Work: lifecycle.CleanWork, Plan: []model.Step{{Name: "step"}}})
	}))
	return n.UUID
}

func (r *rig) until(holds func() bool) {
	r.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			r.Fatal("gave up waiting")
		}
	}
}

func (r *rig) ends(nodeUUID string, want lifecycle.State) (n *model.Node) {
	r.Helper()
	r.until(func() bool {
		var err error
		n, err = store.Nodes.Get(r.store.Read(r.Context()), nodeUUID)
		r.must(err)
		return !n.State.Passing()
	})
	if n.State != want || n.Reservation != "" {
		r.Fatalf("it ended in %q, reserved by %q: %s", n.State, n.Reservation, n.LastError)
	}
	return n
}

func do(name string, crash model.Recovery, act func(context.Context)) Phase {
	return Phase{Name: name, Crash: crash, Run: func(ctx context.Context) (model.Outcome, error) {
		act(ctx)
		return model.Outcome{}, ctx.Err()
	}}
}

func TestASignalJustBeforeParkingIsNotLost(t *testing.T) {
	r := newRig(t, store.Options{})
	e, _ := r.run(func(task *Task) []Phase {
		return []Phase{{Name: "wait", Crash: model.Repeat, Run: func(ctx context.Context) (model.Outcome, error) {
			if task.Op.Inbox.Signals > 0 {
				return model.Outcome{}, nil
			}
			err := r.store.Write(ctx, func(tx *store.Tx) error { return task.engine.Signal(tx, task.Node.UUID, func(*model.Operation) {}) })
			return model.Outcome{Pause: model.PauseCallback, Deadline: time.Now().Add(time.Hour)}, err
		}}}
	}, 0)
	r.ends(r.start(e), lifecycle.Manageable)
}

func TestAPanicFailsOnlyItsOperation(t *testing.T) {
	r := newRig(t, store.Options{})
	var inCommit atomic.Bool
	e, _ := r.run(func(task *Task) []Phase {
		return []Phase{do("bug", model.Repeat, func(context.Context) {
			if !inCommit.Swap(true) {
				panic("a secret")
			}
			task.Write(func(*store.Tx, *model.Node) error { panic("a secret") })
		})}
	}, 0)
	for range 2 {
		if text := r.ends(r.start(e), lifecycle.CleanFailed).LastError; !strings.Contains(text, "a fault in Ingot") || strings.Contains(text, "secret") {
			t.Error(text)
		}
	}
}

func TestACommitOutlastsAFullDisk(t *testing.T) {
	r := newRig(t, store.Options{})
	var runs atomic.Int32
	e, _ := r.run(func(*Task) []Phase {
		return []Phase{do("once", model.Halt, func(context.Context) {
			runs.Add(1)
			r.outage.Store(true)
			time.AfterFunc(100*time.Millisecond, func() { r.outage.Store(false) })
		})}
	}, time.Hour)
	if r.ends(r.start(e), lifecycle.Manageable); runs.Load() != 1 {
		t.Errorf("it ran %d times", runs.Load())
	}
}

func TestStoppingIsNotACrash(t *testing.T) {
	r := newRig(t, store.Options{})
	began, ran := make(chan struct{}), make(chan string, 4)
	flow := func(task *Task) []Phase {
		return []Phase{
			do("first", model.Halt, func(context.Context) {
				close(began)
				r.until(task.term.isDraining)
				ran <- "first"
			}),
			do("second", model.Halt, func(context.Context) { ran <- "second" }),
		}
	}
	e, stop := r.run(flow, 0)
	node := r.start(e)
	<-began
	if stop(); len(ran) != 1 {
		t.Fatalf("%d phases ran before the stop", len(ran))
	}
	r.run(flow, 0)
	r.ends(node, lifecycle.Manageable)
	if got := []string{<-ran, <-ran}; !slices.Equal(got, []string{"first", "second"}) || len(ran) > 0 {
		t.Error(got)
	}
}

// One server is cut off from PostgreSQL in the middle of a phase. It must stop
// by itself, another must take over, and its late result must be thrown away.
func TestALostLeaseFencesTheOldOwner(t *testing.T) {
	url := storetest.StartPostgres(t).NewDatabase(t)
	first, second := store.Options{Dir: t.TempDir(), URL: url}, store.Options{Dir: t.TempDir(), URL: url}
	a := newRig(t, first)
	key, err := os.ReadFile(filepath.Join(first.Dir, "seal.key"))
	a.must(errors.Join(err, os.WriteFile(filepath.Join(second.Dir, "seal.key"), key, 0o600)))
	b := newRig(t, second)

	stopped, late, refused := make(chan struct{}), make(chan struct{}), make(chan error)
	e, _ := a.run(func(task *Task) []Phase {
		return []Phase{do("work", model.Observe, func(ctx context.Context) {
			a.outage.Store(true)
			<-ctx.Done()
			close(stopped)
			<-late
			task.Update(func(n *model.Node) { n.Description = "old owner" })
			refused <- task.conclude(context.Background())
		})}
	}, 2*time.Second)
	node := a.start(e)
	<-stopped
	b.run(func(task *Task) []Phase {
		return []Phase{do("work", model.Observe, func(context.Context) {
			a.outage.Store(false)
			close(late)
			err, crashed := <-refused, task.Op.Crashed
			task.Update(func(n *model.Node) { n.Description += fmt.Sprint(err, ", ", crashed) })
		})}
	}, 8*time.Second)
	if got := b.ends(node, lifecycle.Manageable).Description; got != errNotOwner.Error()+", true" {
		t.Error(got)
	}
}
