package monitor

import (
	"context"
	"log/slog"
	"strings"
	"sync"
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

// buggy panics in every reading, and counts them.
type buggy struct {
	driver.Power
	power, health, sensors atomic.Int32
}

func (*buggy) Validate(*driver.Target) error { return nil }

func (b *buggy) PowerState(context.Context, *driver.Target) (model.PowerState, error) {
	b.power.Add(1)
	panic("power")
}

func (b *buggy) Health(context.Context, *driver.Target) (string, error) {
	b.health.Add(1)
	panic("health")
}

func (b *buggy) Sensors(context.Context, *driver.Target) ([]model.Sensor, error) {
	b.sensors.Add(1)
	panic("sensors")
}

func TestADriversPanicStopsNoSweep(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := store.Open(t.Context(), store.Options{Dir: t.TempDir(), Host: "here"})
	must(err)
	defer db.Close()
	bmc := &buggy{}
	choices := []driver.Choice{{Name: "buggy", Interface: bmc}}
	registry := driver.Registry{{Name: "buggy", Choices: map[model.InterfaceKind][]driver.Choice{
		model.PowerInterface: choices, model.ManagementInterface: choices,
	}}}
	n := &model.Node{Driver: "buggy", State: lifecycle.Manageable}
	*n.Interfaces.Of(model.PowerInterface), *n.Interfaces.Of(model.ManagementInterface) = "buggy", "buggy"
	must(db.Write(t.Context(), func(tx *store.Tx) error { return store.Nodes.Insert(tx, n) }))

	c, _, err := config.Load(nil, nil)
	must(err)
	const often = 5 * time.Millisecond
	c.Conductor.SyncInterval, c.Conductor.RecoveryInterval, c.SensorData.Interval = often, often, often
	c.Conductor.HealthMonitoring, c.SensorData.Enabled, c.Conductor.SyncRetries = true, true, 20
	w := &Watcher{Config: c, Store: db, Machines: &machine.Binder{Store: db, Registry: registry}, Log: slog.New(slog.DiscardHandler)}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx) })
	defer running.Wait()
	defer stop()

	// The readings past the power sync's 21 are those of the recovery.
	for bmc.power.Load() < 25 || n.Fault == "" {
		must(ctx.Err())
		time.Sleep(often)
		n, err = store.Nodes.Get(db.Read(ctx), n.UUID)
		must(err)
	}
	if bmc.health.Load() < 2 || bmc.sensors.Load() < 2 {
		t.Errorf("health was read %d times and the sensors %d times", bmc.health.Load(), bmc.sensors.Load())
	}
	if n.Fault != model.PowerFailure || !strings.Contains(n.LastError, "a bug in Ingot") {
		t.Errorf("the node has the fault %q and the error %q", n.Fault, n.LastError)
	}
}
