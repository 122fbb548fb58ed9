package store

import (
	"database/sql"
	"encoding/json"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Operations is the table of work under way.
var Operations = newTable("operations", "Operation", func(o *model.Operation) *model.Record { return &o.Record },
	text("node_uuid", func(o *model.Operation) *string { return &o.NodeUUID }),
	text("work", func(o *model.Operation) *lifecycle.Work { return &o.Work }),
	sealed(encoded("request", func(o *model.Operation) *model.Request { return &o.Request })),
	sealed(encoded("plan", func(o *model.Operation) *[]model.Step { return &o.Plan })),
	number("step_index", func(o *model.Operation) *int { return &o.Cursor }),
	text("phase", func(o *model.Operation) *string { return &o.Phase }),
	object("checkpoint", func(o *model.Operation) *model.Object { return &o.Checkpoint }),
	sealed(encoded("journal", func(o *model.Operation) *model.Object { return &o.Journal })),
	stamp("step_started_at", func(o *model.Operation) *time.Time { return &o.StepStartedAt }),
	stamp("phase_started_at", func(o *model.Operation) *time.Time { return &o.PhaseStartedAt }),
	encoded("agent_version", func(o *model.Operation) *json.RawMessage { return &o.AgentVersion }),
	encoded("breakdown", func(o *model.Operation) **model.Breakdown { return &o.Breakdown }),
	text("owner", func(o *model.Operation) *string { return &o.Owner }),
	number("epoch", func(o *model.Operation) *int { return &o.Epoch }),
	flag("crashed", func(o *model.Operation) *bool { return &o.Crashed }),
	number("attempt", func(o *model.Operation) *int { return &o.Crashes }),
	text("pause", func(o *model.Operation) *model.Pause { return &o.Pause }),
	text("waiting_for", func(o *model.Operation) *string { return &o.WaitingFor }),
	stamp("wake_at", func(o *model.Operation) *time.Time { return &o.WakeAt }),
	stamp("deadline", func(o *model.Operation) *time.Time { return &o.Deadline }),
	flag("interruptible", func(o *model.Operation) *bool { return &o.Interruptible }),
	number("signals", func(o *model.Operation) *int { return &o.Inbox.Signals }),
	flag("abort_asked", func(o *model.Operation) *bool { return &o.Inbox.Abort }),
	encoded("next_request", func(o *model.Operation) **model.Request { return &o.Inbox.NextRequest }),
	object("report", func(o *model.Operation) *model.Object { return &o.Inbox.Report }),
)

// runnable matches the parked operations that no newer one is stacked on.
const runnable = `owner IS NULL AND wake_at IS NOT NULL AND NOT EXISTS
	(SELECT 1 FROM operations newer WHERE newer.node_uuid = operations.node_uuid AND newer.id > operations.id)`

// Operation returns the newest operation on a node, or nil if it is at rest.
func (r Reader) Operation(nodeUUID string) (*model.Operation, error) {
	ops, err := Operations.List(r, Query{Where: []Cond{Equal("node_uuid", nodeUUID)}, Descending: true, Limit: 1})
	if err != nil || len(ops) == 0 {
		return nil, err
	}
	return ops[0], nil
}

// NodeAndOperation fetches both in one round trip, the node first. They are nil if either is gone.
func (tx *Tx) NodeAndOperation(nodeUUID, operationUUID string) (*model.Node, *model.Operation, error) {
	byUUID := " WHERE uuid = ?" + tx.store.sql.forUpdate
	var nodes []*model.Node
	if err := tx.writer.eachLater(Nodes.all.text+byUUID, []any{nodeUUID}, Nodes.collect(tx.Reader, Nodes.all, &nodes)); err != nil {
		return nil, nil, err
	}
	ops, err := Operations.scan(tx.Reader, Operations.all, byUUID, []any{operationUUID})
	if err != nil || len(nodes) == 0 || len(ops) == 0 {
		return nil, nil, err
	}
	return nodes[0], ops[0], nil
}

// DueNodes lists this server's nodes whose operation should run by now, most overdue first.
func (r Reader) DueNodes(now time.Time, limit int) ([]string, error) {
	own := r.store.ownOperations()
	return values[string](r, `SELECT node_uuid FROM operations WHERE `+own.text+` AND wake_at <= ? AND `+runnable+` ORDER BY wake_at`+limitClause,
		append(own.args, now.UnixMicro(), int64(limit))...)
}

// NextWake returns when this server's next operation is due, or the zero time.
func (r Reader) NextWake() (time.Time, error) {
	own := r.store.ownOperations()
	next, err := value[sql.NullInt64](r, `SELECT wake_at FROM operations WHERE `+own.text+` AND `+runnable+` ORDER BY wake_at LIMIT 1`, own.args...)
	if !next.Valid {
		return time.Time{}, err
	}
	return time.UnixMicro(next.Int64), err
}

// Orphaned matches the operations whose owner's lease is gone.
func Orphaned() Cond {
	return Cond{text: `owner IS NOT NULL AND owner NOT IN (SELECT lease FROM servers)`}
}
