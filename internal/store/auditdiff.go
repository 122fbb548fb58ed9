package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// The limits on what an entry shows of one record.
const (
	maxAuditValue  = 200
	maxAuditFields = 100
)

// audited has the changes of a table's records go into the audit log.
func audited[T any](t *Table[T]) *Table[T] {
	t.audited = true
	return t
}

// unaudited is for a column that is Ingot's own bookkeeping.
func unaudited[T any](c column[T]) column[T] {
	c.unaudited = true
	return c
}

// audit notes a write. old is nil for a new record, and rec for one that is deleted.
func (t *Table[T]) audit(tx *Tx, old, rec *T) {
	if !t.audited || tx.audit.trail == nil {
		return
	}
	change, shown := model.AuditChange{Verb: "changed", Kind: strings.ToLower(t.noun)}, cmp.Or(rec, old)
	switch {
	case old == nil:
		change.Verb, old = "created", new(T)
	case rec == nil:
		change.Verb, rec = "deleted", new(T)
	}
	for i := updatedAtColumn + 1; i < len(t.columns); i++ {
		if c := &t.columns[i]; !c.quiet && !c.unaudited && !c.unchanged(old, rec) && (change.Verb == "changed" || !c.usual) {
			change.Fields = c.appendChanges(change.Fields, old, rec)
		}
	}
	if change.Fields = change.Fields[:min(len(change.Fields), maxAuditFields)]; change.Verb == "changed" && len(change.Fields) == 0 {
		return
	}
	change.Name = cmp.Or(t.textOf(shown, "name"), t.textOf(shown, "address"), t.UUID(shown))
	n, isNode := any(shown).(*model.Node)
	if !isNode {
		tx.audit.add(t.textOf(shown, "node_uuid"), change)
		return
	}
	e := tx.audit.add(n.UUID, change)
	if e.NodeName = n.Name; t.textOf(old, "name") != t.textOf(rec, "name") {
		e.FormerName = t.textOf(old, "name")
	}
}

// textOf is "" if the table has no such column.
func (t *Table[T]) textOf(rec *T, name string) string {
	c, found := t.column(name)
	if !found {
		return ""
	}
	text, _ := c.get(rec).(string)
	return text
}

func (c *column[T]) appendChanges(fields []model.FieldChange, old, rec *T) []model.FieldChange {
	from, to := c.spell(old), c.spell(rec)
	if c.sealed {
		return append(fields, model.FieldChange{Field: c.name, From: maskIfSet(from), To: maskIfSet(to)})
	}
	isObject := func(text string) bool { return text == "" || text[0] == '{' }
	if !c.opaque || !isObject(from) || !isObject(to) {
		return append(fields, model.FieldChange{Field: c.name, From: auditValue(from), To: auditValue(to)})
	}
	// Members are compared as they were given, so that a secret which changes shows, as a mask.
	had, shownBefore := membersOf(model.Object(from))
	has, shownAfter := membersOf(model.Object(to))
	keys := slices.AppendSeq(slices.Collect(maps.Keys(had)), maps.Keys(has))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if had[key] != has[key] && len(fields) < maxAuditFields {
			fields = append(fields, model.FieldChange{
				Field: c.name + "." + auditValue(key), From: auditValue(model.TextOf(shownBefore[key])), To: auditValue(model.TextOf(shownAfter[key])),
			})
		}
	}
	return fields
}

// membersOf returns an object's members as they are, and as they may be shown.
func membersOf(o model.Object) (given, shown map[string]string) {
	given = o.Members()
	if masked := o.Shown(); masked != o {
		return given, masked.Members()
	}
	return given, given
}

func maskIfSet(text string) string {
	if text == "" {
		return ""
	}
	return model.Masked
}

// auditValue masks JSON that is no object too, such as a list of objects.
func auditValue(text string) string {
	if strings.HasPrefix(text, "[{") && model.MayHoldSecret(text) {
		return model.Masked
	}
	return model.Shorten(model.Redact(text), maxAuditValue)
}

// spell writes a column's value as the API would.
func (c *column[T]) spell(rec *T) string {
	switch value := c.get(rec).(type) {
	case string:
		return value
	case int64:
		if c.spellNumber != nil {
			return c.spellNumber(value)
		}
		return fmt.Sprint(value)
	}
	return ""
}

func spellFlag(value int64) string   { return fmt.Sprint(value != 0) }
func spellStamp(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339) }
