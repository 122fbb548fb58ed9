package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/ingot-metal/ingot/internal/model"
)

// finish concludes the operation. If not even its failure can be stored, there
// is nothing left to tidy up or leave out, and it gives the operation up.
func (t *Task) finish(ctx context.Context) error {
	lastChance := t.Op.Breakdown != nil && len(t.pending) == 0
	err := t.conclude(ctx)
	interrupted := errors.Is(err, errNotOwner) || errors.Is(err, errAbortArrived) || ctx.Err() != nil
	if err == nil || interrupted || !lastChance {
		return err
	}
	t.giveUp(ctx)
	return nil
}

// giveUp halts the operation with a fixed text, since its own may be what the
// database refuses. If that fails too, the node stays locked until this
// server's lease ends, and the operation is then recovered as after a crash.
func (t *Task) giveUp(ctx context.Context) {
	message := fmt.Sprintf("The %s operation halted: %s Check the machine before you unset maintenance.", t.Op.Work, sentence(errNotStored.Error()))
	t.Op.Breakdown = &model.Breakdown{Halted: true, Message: message}
	t.Record(model.Event{Severity: model.Failure, Text: message})
	if err := t.conclude(ctx); err != nil {
		t.engine.opts.Log.Error("cannot end the operation; its node stays locked until this server restarts", "node", t.Node.Label(), "error", err)
	}
}
