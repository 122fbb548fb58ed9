package monitor

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

const (
	pageSize = 100
	// pagePatience is how long a sweep may give way to requests, for each page of nodes.
	pagePatience = 100 * time.Millisecond
	// slow is how long a reading keeps its worker. After that it goes on by
	// itself, so that dead BMCs cannot use up the workers.
	slow = time.Second
)

// A reading asks a machine's BMC one thing, and records the answer.
type reading func(context.Context, *machine.Machine) error

// watched leaves out nodes whose BMC is unproven or in use by an operation,
// and retired ones unless they still carry a workload.
func watched(n *model.Node) bool {
	return n.State != lifecycle.Enroll && !n.State.Passing() && n.TargetPowerState == "" && n.Reservation == "" && (!n.Retired || n.State.HasWorkload())
}

// sweep returns a task that starts a visit to each watched node of this
// server's share that meets cond. It passes over a node whose last visit has
// not ended.
func (w *Watcher) sweep(cond store.Cond, readings ...reading) func(context.Context) error {
	workers := semaphore.NewWeighted(int64(w.Config.Conductor.SyncWorkers))
	var underWay sync.Map
	start := func(ctx context.Context, n *model.Node) {
		underWay.Store(n.UUID, true)
		w.visits.Go(func() {
			defer underWay.Delete(n.UUID)
			release := sync.OnceFunc(func() { workers.Release(1) })
			defer release()
			defer time.AfterFunc(slow, release).Stop()
			err := w.survive(func() error { return w.visit(ctx, n, readings, release) })
			if err != nil && ctx.Err() == nil {
				w.Log.Warn("cannot watch a node", "node", n.Label(), "error", err)
			}
		})
	}
	return func(ctx context.Context) error {
		for last := (model.Record{}); ; {
			// The share is asked for each page, as servers may come and go during a sweep.
			nodes, err := store.Nodes.List(w.Store.Read(ctx), store.Query{Where: []store.Cond{cond, w.Store.Share(), store.Newer(last)}, Limit: pageSize})
			if err != nil || len(nodes) == 0 {
				return err
			}
			last = nodes[len(nodes)-1].Record
			patience := pagePatience
			for _, n := range nodes {
				if _, busy := underWay.Load(n.UUID); busy || !watched(n) {
					continue
				}
				if err := workers.Acquire(ctx, 1); err != nil {
					return err
				}
				patience = w.Store.GiveWay(ctx, patience)
				start(ctx, n)
			}
		}
	}
}

// visit takes the readings in turn. Only the first keeps its worker, so the others do not slow the sweep.
func (w *Watcher) visit(ctx context.Context, n *model.Node, readings []reading, releaseWorker func()) error {
	m, err := w.Machines.Bind(ctx, n)
	if err != nil {
		return err
	}
	var failures []error
	for _, read := range readings {
		failures = append(failures, w.survive(func() error { return read(ctx, m) }, m.Target.Info.Secrets()...))
		releaseWorker()
	}
	return errors.Join(failures...)
}
