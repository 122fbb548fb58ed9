package monitor

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

func TestALaterReadingThatHangsHoldsUpNoSweep(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := store.Open(t.Context(), store.Options{Dir: t.TempDir(), Host: "here"})
	must(err)
	defer db.Close()
	// These are several pages, and too many to wait out one by one.
	const nodes = 250
	must(db.Write(t.Context(), func(tx *store.Tx) error {
		for range nodes {
			if err := store.Nodes.Insert(tx, &model.Node{Driver: "plain", State: lifecycle.Manageable}); err != nil {
				return err
			}
		}
		return nil
	}))
	c := &config.Config{}
	c.Conductor.SyncWorkers = 1
	w := &Watcher{Config: c, Store: db, Machines: &machine.Binder{Store: db, Registry: driver.Registry{{Name: "plain"}}}, Log: slog.New(slog.DiscardHandler)}

	var first, later atomic.Int32
	sweep := w.sweep(store.All(), func(context.Context, *machine.Machine) error {
		first.Add(1)
		return nil
	}, func(ctx context.Context, _ *machine.Machine) error {
		later.Add(1)
		<-ctx.Done()
		return nil
	})
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	must(sweep(ctx))
	// The second finds every visit still under way.
	must(sweep(ctx))
	for later.Load() < nodes && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	stop()
	w.visits.Wait()
	if first.Load() != nodes || later.Load() != nodes {
		t.Errorf("%d nodes got %d first readings and %d later ones", nodes, first.Load(), later.Load())
	}
}
