package monitor

import (
	"context"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// readHealth leaves a BMC that does not answer to the power sync to report.
func (w *Watcher) readHealth(ctx context.Context, m *machine.Machine) error {
	reader, ok := machine.Has[driver.HealthReader](m, model.ManagementInterface)
	if !ok {
		return nil
	}
	health, err := reader.Health(ctx, m.Target)
	if err != nil || health == "" || health == m.Node.Health {
		return ctx.Err()
	}
	return w.act(store.Unasked(ctx, "health"), m.Node, func(tx *store.Tx, old, n *model.Node) error {
		n.Health = health
		if err := tx.Record(n, model.Event{Type: "monitoring", Text: "The hardware's health is " + health}); err != nil {
			return err
		}
		return store.Nodes.Update(tx, old, n)
	})
}
