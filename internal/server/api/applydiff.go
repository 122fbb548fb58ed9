package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// report compares what is stored now with what was, which is how defaults and
// side effects get into the diff. before is old with its secrets in clear.
func (r *resource[T]) report(it *item, old, before *T) error {
	stored, err := r.records.Get(it.ctx(), it.tx, it.uuid)
	if err != nil {
		return err
	}
	after := *stored
	if err := r.unmask(it, &after); err != nil {
		return err
	}
	change := manifest.Change{
		Record: it.number, Action: manifest.Update, Kind: it.Kind, Name: cmp.Or(it.Label(), "(no name)"),
		Fields: r.differences(it, cmp.Or(old, before), before, stored, &after),
	}
	if old == nil {
		change.Action = manifest.Create
		change.Fields = slices.DeleteFunc(change.Fields, func(d manifest.Difference) bool {
			name, _, _ := strings.Cut(d.Field, ".")
			return !it.Fields.Has(name)
		})
		for i := range change.Fields {
			change.Fields[i].From = nil
		}
	} else if len(change.Fields) == 0 {
		it.result.Unchanged++
		return nil
	}
	it.result.Changes = append(it.result.Changes, change)
	return nil
}

// differences compares the records in clear, and shows them as a GET would.
func (r *resource[T]) differences(it *item, old, oldInClear, rec, recInClear *T) []manifest.Difference {
	found := []manifest.Difference{}
	for _, f := range r.Fields {
		if f.Derived() || f.StandsFor != "" || slices.Contains([]string{"uuid", "created_at", "updated_at"}, f.Name) {
			continue
		}
		before, after := f.InClear(it.view(), oldInClear), f.InClear(it.view(), recInClear)
		if sameJSON(before, after) {
			continue
		}
		from, to := f.Show(nil, it.view(), old), f.Show(nil, it.view(), rec)
		if before[0] != '{' {
			found = append(found, manifest.Difference{Field: f.Name, From: from, To: to})
			continue
		}
		was, is := asObject(before).Fields(), asObject(after).Fields()
		shownBefore, shownAfter := asObject(from).Masked().Fields(), asObject(to).Masked().Fields()
		keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			if !sameJSON(was[key], is[key]) {
				found = append(found, manifest.Difference{Field: f.Name + "." + key, From: shownBefore[key], To: shownAfter[key]})
			}
		}
	}
	return found
}

func asObject(raw []byte) (o model.Object) {
	_ = o.UnmarshalJSON(raw) // What is not an object has no members.
	return o
}

// sameJSON ignores the order of keys and the spelling of strings.
func sameJSON(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var values [2]any
	for i, text := range [][]byte{a, b} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		if decoder.UseNumber(); decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

func isEmpty(raw json.RawMessage) bool {
	return slices.Contains([]string{"", schema.Null, `""`, "{}", "[]", "false"}, string(raw))
}
