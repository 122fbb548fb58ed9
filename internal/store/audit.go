package store

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// Audit is the table of the audit log.
var Audit = newTable("audit", "Audit entry", func(e *model.AuditEntry) *model.Record { return &e.Record },
	text("user_name", func(e *model.AuditEntry) *string { return &e.User }),
	text("project", func(e *model.AuditEntry) *string { return &e.Project }),
	text("via", func(e *model.AuditEntry) *string { return &e.Via }),
	text("address", func(e *model.AuditEntry) *string { return &e.Address }),
	text("action", func(e *model.AuditEntry) *string { return &e.Action }),
	text("refusal", func(e *model.AuditEntry) *string { return &e.Refusal }),
	text("node_uuid", func(e *model.AuditEntry) *string { return &e.NodeUUID }),
	text("node_name", func(e *model.AuditEntry) *string { return &e.NodeName }),
	text("former_name", func(e *model.AuditEntry) *string { return &e.FormerName }),
	encoded("changes", func(e *model.AuditEntry) *[]model.AuditChange { return &e.Changes }),
)

// A Trail has each transaction under its context write its changes to the audit log, in the same commit.
type Trail struct {
	model.Cause
	// ID is the UUID of its entries. If it is empty, each gets its own.
	ID      string
	written atomic.Bool
}

// Written reports whether an entry has been committed.
func (t *Trail) Written() bool { return t.written.Load() }

type trailKey struct{}

// WithTrail returns a context under which writes are audited.
func WithTrail(ctx context.Context, t *Trail) context.Context {
	return context.WithValue(ctx, trailKey{}, t)
}

// Unasked audits what Ingot does by itself.
func Unasked(ctx context.Context, action string) context.Context {
	return WithTrail(ctx, &Trail{Cause: model.Unasked(action)})
}

// TrailOf returns nil if a context has none.
func TrailOf(ctx context.Context) *Trail {
	t, _ := ctx.Value(trailKey{}).(*Trail)
	return t
}

// isRequest reports whether a caller waits for what is done under ctx. Such writes go ahead of background work.
func isRequest(ctx context.Context) bool {
	trail := TrailOf(ctx)
	return trail != nil && trail.ID != ""
}

// auditing gathers a transaction's entries, one for each node.
type auditing struct {
	trail   *Trail
	entries []*model.AuditEntry
	byNode  map[string]*model.AuditEntry
}

// maxChanges bounds an entry. A batch with more changes of no node gets several.
const maxChanges = 100

func (a *auditing) add(nodeUUID string, change model.AuditChange) *model.AuditEntry {
	e := a.byNode[nodeUUID]
	if e == nil || len(e.Changes) >= maxChanges {
		e = &model.AuditEntry{Record: model.Record{UUID: a.trail.ID}, Cause: a.trail.Cause, NodeUUID: nodeUUID}
		if a.entries = append(a.entries, e); a.byNode == nil {
			a.byNode = map[string]*model.AuditEntry{}
		}
		a.byNode[nodeUUID] = e
	}
	e.Changes = append(e.Changes, change)
	return e
}

// Note adds to the audit log something that no record shows. n may be nil.
func (tx *Tx) Note(n *model.Node, text string) {
	if tx.audit.trail == nil {
		return
	}
	n = cmp.Or(n, &model.Node{})
	e := tx.audit.add(n.UUID, model.AuditChange{Verb: "noted", Name: model.Shorten(text, 2*maxAuditValue)})
	e.NodeName = cmp.Or(e.NodeName, n.Name)
}

func (tx *Tx) writeAudit() error {
	for _, e := range tx.audit.entries {
		if err := Audit.Append(tx, e); err != nil {
			return err
		}
	}
	return nil
}

// DropAuditBefore forgets some of the entries from before a time, and reports whether more may be left.
func (tx *Tx) DropAuditBefore(t time.Time) (more bool, _ error) {
	return tx.dropSome("audit", "created_at", t)
}
