package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

var errAborted = errors.New("aborted")

// breakDown replaces the rest of the plan by the flow's way of tidying up. A
// failure while tidying up is noted, and the next such step is tried.
func (t *Task) breakDown(cause error) {
	op := t.Op
	reason := model.Redact(cause.Error(), t.secrets...)
	if op.Breakdown != nil {
		b := *op.Breakdown
		b.Message = model.Shorten(fmt.Sprintf("%s While tidying up, %s failed too: %s", b.Message, op.Step().ID(), sentence(reason)), model.MaxMessage)
		b.Halted = b.Halted || errors.Is(cause, ErrHalt)
		op.Breakdown = &b
		t.moveToStep(op.Cursor + 1)
		return
	}

	step := op.Step()
	b := model.Breakdown{
		Aborted: errors.Is(cause, errAborted), Halted: errors.Is(cause, ErrHalt),
		InStep: step.Interface != "" && (t.begun || slices.ContainsFunc(op.Plan[:op.Cursor], isVisible)),
	}
	where := ""
	if isVisible(step) {
		where = " in step " + step.ID()
	}
	switch {
	case b.Aborted && op.Phase == "" && isVisible(step):
		b.Message = fmt.Sprintf("The %s operation was aborted by request before step %s.", op.Work, step.ID())
	case b.Aborted:
		b.Message = fmt.Sprintf("The %s operation was aborted by request%s.", op.Work, where)
	case b.Halted:
		b.Message = fmt.Sprintf("The %s operation halted%s (%s): %s Check the machine before you unset maintenance.", op.Work, where, op.Phase, sentence(reason))
	case op.Inbox.Abort:
		b.Message = fmt.Sprintf("The %s operation was aborted by request, and failed%s: %s", op.Work, where, sentence(reason))
	default:
		b.Message = fmt.Sprintf("The %s operation failed%s: %s", op.Work, where, sentence(reason))
	}
	b.Message = model.Shorten(b.Message, model.MaxMessage)
	op.Breakdown = &b
	t.engine.opts.Log.Warn("operation failed", "node", t.Node.Label(), "error", b.Message)
	t.Record(model.Event{Severity: model.Failure, Text: b.Message, Duration: time.Since(op.StepStartedAt)})

	// The node goes on showing the step that failed.
	shown := *op
	shown.Breakdown = nil
	t.Update(func(n *model.Node) { t.engine.flow.Project(n, &shown) })
	op.Plan = t.engine.flow.Unwind(t)
	t.moveToStep(0)
}

// isVisible is false for the steps that Ingot adds itself.
func isVisible(step model.Step) bool { return step.Interface != "" }

func sentence(text string) string {
	if text = strings.TrimSpace(text); strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
