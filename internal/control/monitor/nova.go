package monitor

import (
	"context"
	"errors"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// noticeBacklog is how many changes of power may wait while Nova is slow.
const noticeBacklog = 16384

// notifyNova reports each change of an instance's power that this server has
// stored. Nova would otherwise put the machine back as it last knew it.
func (w *Watcher) notifyNova(ctx context.Context) {
	changes := w.Store.Subscribe(store.Interest{OwnPowerChanges: true, Backlog: noticeBacklog})
	defer changes.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes.Ready:
		}
		batch, missed := changes.Take()
		if missed {
			w.Log.Error("Nova was not told of some changes of power, as too many were waiting")
		}
		for _, change := range batch {
			if err := w.reportPower(ctx, change.Node); err != nil && ctx.Err() == nil {
				w.Log.Error("Nova was not told of a change of power", "node", change.Node, "error", err)
			}
		}
	}
}

func (w *Watcher) reportPower(ctx context.Context, nodeUUID string) error {
	n, err := store.Nodes.Get(w.Store.Read(ctx), nodeUUID)
	if err == nil && n.HasSteadyInstance() {
		err = w.Nova.ReportPower(ctx, n.InstanceUUID, n.PowerState)
	}
	if errors.Is(err, model.NotFound) {
		return nil // The node is gone, or its instance is not Nova's.
	}
	return err
}
