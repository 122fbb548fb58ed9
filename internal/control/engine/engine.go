// Package engine runs operations: it claims them, runs their steps, parks
// them while they wait, and recovers them after a crash. It knows no flow.
package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// Flow gives meaning to operations.
type Flow interface {
	// Bind prepares for the work of one claim on an operation.
	Bind(ctx context.Context, t *Task) (Job, error)
	// Unwind returns the steps that tidy up after t.Op.Breakdown.
	Unwind(t *Task) []model.Step
	// Project shows an operation's progress on its node, in every commit.
	Project(n *model.Node, op *model.Operation)
	// Conclude brings the node to rest in the operation's last commit, or
	// returns an operation to follow it.
	Conclude(tx *store.Tx, n *model.Node, op *model.Operation) (*model.Operation, error)
}

// A Job is what a Flow keeps for the length of one claim.
type Job interface {
	// Phases breaks a step into its phases. Their names are stored, so they
	// must be unique within the step and stay the same between releases.
	Phases(ctx context.Context, step model.Step) ([]Phase, error)
}

// A Phase is the unit of recovery: that it is about to run is committed first.
type Phase struct {
	Name  string
	Crash model.Recovery
	// Interruptible phases end at once on an abort; others are let finish.
	Interruptible bool
	// Preparatory phases, such as booting the agent, are not yet the step.
	Preparatory bool
	// When, if set, is asked once, on arrival, whether the phase is needed.
	When func() bool
	// Back, if set, names an earlier phase of the step that follows this one.
	Back string
	// Run must not sleep: it returns a Pause instead.
	Run func(ctx context.Context) (model.Outcome, error)
}

// Options tune an Engine.
type Options struct {
	Host string
	Log  *slog.Logger
	// Lease is how long a silent server keeps its work.
	Lease time.Duration
	// Grace is how long a stopping server lets running phases finish.
	Grace time.Duration
	// Admit, if set, starts the operations that are queued behind a limit. It is
	// called when a turn of a rollout ends, and otherwise once a second.
	Admit func(context.Context) error
}

const (
	defaultLease = 20 * time.Second
	// maxTasks bounds the goroutines that act at once; more work waits its turn.
	maxTasks = 2000
	// maxIdle bounds how long due work goes unseen if the notice of it is lost.
	maxIdle = time.Second
)

// Engine runs the operations of one server.
type Engine struct {
	store *store.Store
	flow  Flow
	opts  Options
	// wakeup makes the scheduler look for due work.
	wakeup chan struct{}
	// vacancy makes it call Options.Admit.
	vacancy chan struct{}
	// term is nil while the server holds no lease.
	term atomic.Pointer[term]
	// fence is that of the latest term, even if it has ended.
	fence atomic.Pointer[fence]
}

// term is the time for which the server holds one lease.
type term struct {
	lease string
	// ctx ends when the lease is lost or given up.
	ctx     context.Context
	cancel  context.CancelFunc
	running atomic.Int64

	mu       sync.Mutex
	draining bool
	tasks    sync.WaitGroup
}

// New returns an Engine, which does nothing until Run is called.
func New(s *store.Store, flow Flow, opts Options) *Engine {
	if opts.Lease == 0 {
		opts.Lease = defaultLease
	}
	return &Engine{store: s, flow: flow, opts: opts, wakeup: make(chan struct{}, 1), vacancy: make(chan struct{}, 1)}
}

// Start stores a new operation with its node, which was old when tx fetched
// it. The work begins as soon as tx is committed.
func (e *Engine) Start(tx *store.Tx, old, n *model.Node, op *model.Operation) error {
	op.NodeUUID = n.UUID
	op.StepStartedAt = model.Now()
	if steps := op.Request.Steps; len(steps) > 0 {
		names := make([]string, len(steps))
		for i, step := range steps {
			names[i] = step.ID()
		}
		tx.Note(n, "Asked for the steps "+model.Join(names))
	}
	current := e.term.Load()
	runsHere := current != nil && e.hasRoom(current) && e.store.Roster().Mine(n)
	if runsHere {
		op.Owner = current.lease
		op.Epoch = 1
	} else {
		op.WakeAt = model.Now()
	}
	if err := store.Operations.Append(tx, op); err != nil {
		return err
	}
	if err := e.saveNode(tx, old, n, op); err != nil {
		return err
	}
	if !runsHere {
		return e.announceDueWork(tx)
	}
	// The task gets copies, since the caller goes on using its own.
	taskNode, taskOp := *n, *op
	tx.AfterCommit(func() {
		taskOp.ID = op.ID
		e.spawn(current, &taskNode, &taskOp)
	})
	return nil
}

// Signal lets edit change the operations of a node, which tx has fetched, and
// makes them look again at what they wait for.
func (e *Engine) Signal(tx *store.Tx, nodeUUID string, edit func(*model.Operation)) error {
	ops, err := store.Operations.Where(tx.Reader, store.Equal("node_uuid", nodeUUID))
	if err != nil {
		return err
	}
	for _, old := range ops {
		op := *old
		edit(&op)
		op.Inbox.Signals++
		parked := op.Owner == ""
		staysHeld := op.Pause == model.PauseHold && !op.Inbox.Abort
		if parked && !staysHeld {
			op.WakeAt = model.Now()
			if err := e.announceDueWork(tx); err != nil {
				return err
			}
		}
		if err := store.Operations.Update(tx, old, &op); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) wake() {
	select {
	case e.wakeup <- struct{}{}:
	default:
	}
}

// saveNode stores a node with the progress of its operation. It is reserved while a server acts on it.
func (e *Engine) saveNode(tx *store.Tx, old, n *model.Node, op *model.Operation) error {
	n.Reservation = ""
	if op.Owner != "" {
		n.Reservation = e.opts.Host
	}
	e.flow.Project(n, op)
	return store.Nodes.Update(tx, old, n)
}

// spawn runs a claimed operation. If the term is ending it does not, and the
// next holder of a lease recovers the operation.
func (e *Engine) spawn(current *term, n *model.Node, op *model.Operation) {
	current.mu.Lock()
	defer current.mu.Unlock()
	if current.draining {
		return
	}
	current.running.Add(1)
	current.tasks.Go(func() {
		defer current.running.Add(-1)
		task := &Task{Node: n, committed: *n, Op: op, engine: e, term: current}
		task.run(current.ctx)
	})
}

func (t *term) isDraining() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.draining
}
