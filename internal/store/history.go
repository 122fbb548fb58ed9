package store

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// History is the table of what happened to nodes. Always ask for one node's
// entries: only they are indexed.
var History = newTable("history", "Node history record", func(e *model.Event) *model.Record { return &e.Record },
	text("node_uuid", func(e *model.Event) *string { return &e.NodeUUID }),
	text("severity", func(e *model.Event) *model.Severity { return &e.Severity }),
	text("event_type", func(e *model.Event) *string { return &e.Type }),
	text("event", func(e *model.Event) *string { return &e.Text }),
	text("conductor", func(e *model.Event) *string { return &e.Host }),
	text("user_name", func(e *model.Event) *string { return &e.Actor.User }),
	text("project", func(e *model.Event) *string { return &e.Actor.Project }),
	text("state", func(e *model.Event) *lifecycle.State { return &e.State }),
	text("target_provision_state", func(e *model.Event) *lifecycle.State { return &e.TargetState }),
	number("duration", func(e *model.Event) *time.Duration { return &e.Duration }),
)

// Record adds an entry to a node's history, in the name of the Actor.
func (tx *Tx) Record(n *model.Node, e model.Event) error {
	e.NodeUUID, e.State, e.TargetState = n.UUID, n.State, n.TargetState
	e.Severity, e.Text = cmp.Or(e.Severity, model.Info), model.Shorten(e.Text, model.MaxMessage)
	e.Host, e.Actor = tx.store.opts.Host, tx.Actor
	tx.touched.add(touch{node: n, entry: &e})
	if err := History.Append(tx, &e); err != nil || e.Type == "transition" {
		return err
	}
	tx.Note(n, e.Text)
	switch {
	case e.Type == "alert":
		return tx.publishNode(model.NodeAlertEvent, n, model.EventData{Text: e.Text})
	case e.Severity == model.Failure:
		return tx.publishNode(model.NodeFailureEvent, n, model.EventData{Text: e.Text})
	}
	return nil
}

// recordChange is called for every update, so that no transition is missed.
func (tx *Tx) recordChange(old, n *model.Node) error {
	if err := tx.recordHardware(old, n); err != nil {
		return err
	}
	if n.State != old.State && !isWaitOrResume(old.State, n.State) {
		e := model.Event{
			Type: "transition", Text: fmt.Sprintf("%s -> %s", old.State, n.State),
			Duration: n.StateChangedAt.Sub(cmp.Or(tx.WorkBegan, old.StateChangedAt, old.CreatedAt)),
		}
		if err := tx.Record(n, e); err != nil {
			return err
		}
		if err := tx.publishNode(model.NodeStateEvent, n, model.EventData{Previous: old.State}); err != nil {
			return err
		}
	}
	if n.Fault == model.PowerFailure && old.Fault != n.Fault {
		if err := tx.publishNode(model.NodeFailureEvent, n, model.EventData{Text: n.MaintenanceReason}); err != nil {
			return err
		}
	}
	switch {
	case n.Maintenance && !old.Maintenance:
		return tx.Record(n, model.Event{Type: "maintenance", Text: "Maintenance began: " + cmp.Or(n.MaintenanceReason, "no reason given")})
	case old.Maintenance && !n.Maintenance:
		return tx.Record(n, model.Event{Type: "maintenance", Text: "Maintenance ended"})
	}
	return nil
}

func isWaitOrResume(from, to lifecycle.State) bool {
	return from.Passing() && to.Passing() && from.Work() == to.Work() && !from.Held() && !to.Held()
}

func (tx *Tx) recordHardware(old, n *model.Node) error {
	for _, a := range n.Alerts {
		if !slices.ContainsFunc(old.Alerts, a.Same) {
			if err := tx.Record(n, model.Event{Type: "alert", Severity: model.Failure, Text: "Raised the " + a.Severity + " alert " + a.String()}); err != nil {
				return err
			}
		}
	}
	for _, a := range old.Alerts {
		if !slices.ContainsFunc(n.Alerts, a.Same) {
			if err := tx.Record(n, model.Event{Type: "alert", Text: "Ended the " + a.Severity + " alert " + a.String()}); err != nil {
				return err
			}
		}
	}
	// Without a BMC, a power state is only what was asked for.
	if n.PowerState == old.PowerState || n.PowerState == "" || *n.Interfaces.Of(model.PowerInterface) == "fake" {
		return nil
	}
	return tx.AddLine(n, model.FromPower, "The machine's state is "+string(n.PowerState))
}

// NodesWithHistoryOver lists the nodes that have more than keep entries.
func (r Reader) NodesWithHistoryOver(keep int) ([]string, error) {
	return values[string](r, `SELECT node_uuid FROM history GROUP BY node_uuid HAVING COUNT(*) > ?`, int64(keep))
}

// TrimHistory drops all but the newest keep entries of a node.
func (tx *Tx) TrimHistory(nodeUUID string, keep int) error {
	return tx.exec(`DELETE FROM history WHERE node_uuid = ? AND id <=
		(SELECT id FROM history WHERE node_uuid = ? ORDER BY id DESC LIMIT 1 OFFSET ?)`, nodeUUID, nodeUUID, int64(keep))
}

// MergeHistory adds entries from elsewhere to a node's history, and returns how
// many were new. All are stored anew by their times, since their IDs order them.
func (tx *Tx) MergeHistory(nodeUUID string, entries []model.Event) (int, error) {
	ofNode := Equal("node_uuid", nodeUUID)
	all, err := History.Where(tx.Reader, ofNode)
	if err != nil {
		return 0, err
	}
	before, known := len(all), map[string]bool{}
	for _, e := range all {
		known[e.UUID] = true
	}
	for _, e := range entries {
		if !known[e.UUID] {
			known[e.UUID], e.NodeUUID = true, nodeUUID
			all = append(all, &e)
		}
	}
	if len(all) == before {
		return 0, nil
	}
	if err := History.DeleteWhere(tx, ofNode); err != nil {
		return 0, err
	}
	slices.SortStableFunc(all, func(a, b *model.Event) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, e := range all {
		at := e.CreatedAt
		if err := History.Insert(tx, e); err != nil {
			return 0, err
		}
		if err := tx.exec(`UPDATE history SET created_at = ? WHERE id = ?`, at.UnixMicro(), e.ID); err != nil {
			return 0, err
		}
	}
	return len(all) - before, nil
}
