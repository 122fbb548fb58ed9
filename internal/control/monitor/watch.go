// Package monitor does the periodic work: it reads power states and sensors, trims
// history, and sweeps up Neutron's ports. The readings take no lock, so they never
// make a request wait. Each server watches only its share of the nodes.
package monitor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/control/neutron"
	"github.com/ingot-metal/ingot/internal/control/webhook"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/openstack"
	"github.com/ingot-metal/ingot/internal/store"
)

// Watcher runs the periodic tasks of one server.
type Watcher struct {
	Config   *config.Config
	Store    *store.Store
	Engine   *engine.Engine
	Machines *machine.Binder
	// Fabric is nil without Neutron, and Nova if it is to get no notices.
	Fabric *neutron.Fabric
	Nova   *openstack.Nova
	Log    *slog.Logger

	// strikes counts, for each node, the bad power readings in a row.
	strikes sync.Map
	// visits are the readings under way, which may outlast their sweep.
	visits sync.WaitGroup
}

// Run works until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	c := w.Config.Conductor
	var tasks sync.WaitGroup
	every := func(interval time.Duration, name string, task func(context.Context) error) {
		if interval == 0 {
			return
		}
		tasks.Go(func() {
			ctx := store.Unasked(ctx, name)
			for ticks := time.Tick(interval); ; {
				select {
				case <-ctx.Done():
					return
				case <-ticks:
				}
				err := w.survive(func() error { return task(ctx) })
				if err != nil && ctx.Err() == nil {
					w.Log.Error("a periodic task failed", "task", name, "error", err)
				}
			}
		})
	}
	inService := store.Flag("maintenance", false)
	synced := []reading{w.syncPower}
	if c.HealthMonitoring {
		synced = append(synced, w.readHealth)
	}
	every(c.SyncInterval, "power sync", w.sweep(inService, synced...))
	every(c.RecoveryInterval, "power recovery", w.sweep(store.Equal("fault", model.PowerFailure), w.recoverPower))
	if w.Config.SensorData.Enabled {
		every(w.Config.SensorData.Interval, "sensors", w.sweep(inService, w.readSensors))
		readLog := func(ctx context.Context, m *machine.Machine) error { return m.RefreshEventLog(ctx) }
		every(w.Config.SensorData.Interval, "event logs", w.sweep(inService, readLog))
	}
	// A sweep reads only the nodes whose facts are old, so a restart delays none by much.
	every(w.Config.Ingot.FactsMaxAge/24, "facts", w.sweep(store.All(inService, store.MayHaveProfile()), w.readFacts))
	if c.HistoryMaxEntries > 0 {
		every(c.HistoryCleanup, "history", w.trimHistory)
	}
	every(min(time.Hour, w.Config.Console.Keep), "recordings", w.expire((*store.Tx).DropLinesBefore, w.Config.Console.Keep))
	every(time.Hour, "audit log", w.expire((*store.Tx).DropAuditBefore, w.Config.Ingot.KeepAudit))
	every(time.Hour, "tokens", w.expire((*store.Tx).DropTokensBefore, 0))
	every(time.Hour, "undelivered events", w.expire((*store.Tx).DropNoticesBefore, webhook.Kept))
	every(time.Second, "webhooks", w.deliverEvents())
	if w.Fabric != nil {
		every(w.Config.Ingot.PortSweep, "Neutron's ports", w.sweepPorts)
	}
	if w.Nova != nil {
		tasks.Go(func() { w.notifyNova(ctx) })
	}
	tasks.Wait()
	w.visits.Wait()
}

func (w *Watcher) readSensors(ctx context.Context, m *machine.Machine) error {
	reader, ok := machine.Has[driver.SensorReader](m, model.ManagementInterface)
	if !ok {
		return nil
	}
	sensors, err := reader.Sensors(ctx, m.Target)
	if err != nil {
		return err
	}
	return w.Store.Write(ctx, func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, m.Node.UUID, func(n *model.Node) error {
			// The fans and voltages of a machine that is off are below every threshold.
			if n.PowerState == model.PowerOn && n.UpdatedAt.Equal(m.Node.UpdatedAt) {
				n.SetAlerts(model.SensorAlert, model.AlertsOfSensors(sensors))
			}
			return store.SensorReports.Put(tx, n.UUID, model.SensorReport{ReadAt: model.Now(), Sensors: sensors})
		})
		return err
	})
}

func (w *Watcher) readFacts(ctx context.Context, m *machine.Machine) error {
	facts, _, err := store.Facts.Get(w.Store.Read(ctx), m.Node.UUID)
	if err != nil || time.Since(facts.Latest()) < w.Config.Ingot.FactsMaxAge {
		return err
	}
	return m.RefreshFacts(ctx)
}

// sweepPorts runs on one server of each group, as not every group need have Neutron.
func (w *Watcher) sweepPorts(ctx context.Context) error {
	roster := w.Store.Roster()
	for _, other := range roster.Live {
		if other.Group == roster.Self.Group {
			if !roster.IsSelf(other) {
				return nil
			}
			break
		}
	}
	return w.Fabric.Sweep(ctx, roster.Self.Group)
}

// actsForAll is true on one of the servers.
func (w *Watcher) actsForAll() bool {
	roster := w.Store.Roster()
	return roster.IsSelf(roster.Live[0])
}

func (w *Watcher) trimHistory(ctx context.Context) error {
	if !w.actsForAll() {
		return nil
	}
	keep := w.Config.Conductor.HistoryMaxEntries
	nodes, err := w.Store.Read(ctx).NodesWithHistoryOver(keep)
	for _, nodeUUID := range nodes {
		if err := w.Store.Write(ctx, func(tx *store.Tx) error { return tx.TrimHistory(nodeUUID, keep) }); err != nil {
			return err
		}
	}
	return err
}

// expire returns a task that drops, a part at a time, what is older than an age.
func (w *Watcher) expire(drop func(*store.Tx, time.Time) (more bool, _ error), age time.Duration) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		for more := w.actsForAll(); more && err == nil; {
			err = w.Store.Write(ctx, func(tx *store.Tx) (err error) {
				more, err = drop(tx, time.Now().Add(-age))
				return err
			})
		}
		return err
	}
}
