package api

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// apply stores one record of a batch.
func (r *resource[T]) apply(it *item) error {
	old, err := r.find(it)
	if model.KindOf(err) != "" {
		it.problem("", err)
	} else if err != nil {
		return err
	}
	blank, rec := r.New(it.view()), r.New(it.view())
	if old != nil {
		*rec = *old
		if err := r.unmask(it, rec); err != nil {
			return err
		}
	}
	before := *rec
	for _, name := range slices.Sorted(maps.Keys(it.fields)) {
		if err := r.set(it, name, old != nil, blank, rec); model.KindOf(err) != "" {
			it.problem(name, err)
		} else if err != nil {
			return err
		}
	}
	r.checkWhole(it, old == nil, rec)
	if it.failed || it.orphan || it.kept {
		return nil
	}
	switch {
	case it.importing:
		err = r.takeOverRecord(it, old, &before, rec)
	case old == nil:
		err = r.createRecord(it, rec)
	default:
		err = r.updateRecord(it, old, &before, rec)
	}
	if it.uuid = r.Record(rec).UUID; err != nil || it.kept {
		return err
	}
	it.claim("uuid", it.uuid)
	return r.report(it, old, &before)
}

// find returns the stored record, if there is one that the caller may know of.
func (r *resource[T]) find(it *item) (rec *T, err error) {
	id := it.text("uuid")
	switch {
	case it.orphan:
		return nil, nil
	case id == "" && it.importing:
		return nil, model.Invalid.Errorf("An imported record needs its uuid.")
	case id == "":
		if rec, err = r.match(it); rec == nil || err != nil {
			return nil, ignoreNotFound(err)
		}
		id = r.Record(rec).UUID
	}
	if _, isUUID := model.ParseUUID(id); !isUUID {
		return nil, nil // The field's parser refuses it.
	}
	rec, it.target, err = r.lookUp(it.call, id)
	return rec, ignoreNotFound(err)
}

func (r *resource[T]) match(it *item) (*T, error) {
	if r.hooks.match != nil {
		return r.hooks.match(it)
	}
	return withName(it, r.records)
}

func ignoreNotFound(err error) error {
	if errors.Is(err, model.NotFound) {
		return nil
	}
	return err
}

func (r *resource[T]) unmask(it *item, rec *T) error {
	if r.hooks.reveal == nil {
		return nil
	}
	return r.hooks.reveal(it.ctx(), it.tx, rec)
}

// set gives rec one of the item's fields. null stands for the default.
func (r *resource[T]) set(it *item, name string, exists bool, blank, rec *T) error {
	raw := it.fields[name]
	f, err := r.Field(it.view(), name)
	writable := f != nil && f.Access&schema.Writable != 0
	settable := writable || name == "traits" || (it.importing && f != nil && f.Access&schema.OnImport != 0)
	switch {
	case err != nil && it.importing && !isEmpty(raw):
		it.note(name, "Ingot has no field "+model.Shorten(name, 80)+".")
		return nil
	case (err != nil || !settable) && it.importing, name == "uuid" && exists:
		return nil
	case err != nil:
		return err
	case !settable || f.StandsFor != "":
		return model.Invalid.Errorf("The field %s cannot be set.", name)
	case it.importing, !writable:
	case !exists && f.Access&schema.OnCreate == 0 && string(raw) != string(f.InClear(it.view(), blank)) && string(raw) != schema.Null:
		return model.Invalid.Errorf("The field %s cannot be set at creation.", name)
	case exists && f.Access&schema.OnPatch == 0:
		if !sameJSON(raw, f.InClear(it.view(), rec)) {
			it.note(name, "The field "+name+" is set only at creation, so it stays as it is.")
		}
		return nil
	}
	secret := f.Secret
	switch stored := f.InClear(it.view(), rec); {
	case string(raw) == schema.Null:
		raw = f.InClear(it.view(), blank)
	case raw[0] == '{' && stored[0] == '{':
		raw = it.mergeMembers(name, asObject(stored), asObject(raw), secret)
	}
	if err := f.Set(it.view(), rec, raw); err != nil {
		return err
	}
	if secret && raw[0] == '[' && it.holdsMask(f.InClear(it.view(), rec)) {
		// A step that ran without its password could do harm.
		if !it.importing {
			return model.Invalid.Errorf("The %s hold a mask, and there is no stored secret that it could stand for.", name)
		}
		it.kept = true
		it.note(name, "It was left out, because a secret in its "+name+" is masked. Give the "+name+" in the secrets file.")
	}
	if r.hooks.checkField == nil {
		return nil
	}
	return r.hooks.checkField(it, name, rec)
}

func (r *resource[T]) checkWhole(it *item, isNew bool, rec *T) {
	for _, f := range r.Fields {
		_, given := it.fields[f.Name]
		if isNew && f.Required && !given && !it.orphan {
			it.problem(f.Name, model.Invalid.Errorf("The field %s is required, because the %s is new.", f.Name, it.Kind))
		}
		if given && (f.Name == "uuid" || slices.Contains(r.Apply.Unique, f.Name)) {
			var value string
			_ = json.Unmarshal(f.Show(nil, it.view(), rec), &value) // null leaves it empty.
			it.claim(f.Name, value)
		}
	}
}

func (r *resource[T]) createRecord(it *item, rec *T) error {
	if rule := r.createRule(); rule != byRecord {
		if err := it.require(schema.Target{}, rule); err != nil {
			return err
		}
	}
	if err := r.permitCreate(it.call, rec); err != nil {
		return err
	}
	if !isEmpty(it.fields["traits"]) {
		target, err := r.targetOf(it.call, rec)
		if err == nil {
			err = it.require(target, r.hooks.traitsRule)
		}
		if err != nil {
			return err
		}
	}
	return r.creator.Create(it.ctx(), it.tx, rec)
}

// updateRecord patches the fields that differ. A record that does not differ
// is not touched, so it may be locked.
func (r *resource[T]) updateRecord(it *item, old, before, rec *T) error {
	var p, secrets patch
	var touched []*schema.Field[T]
	var rules []string
	for _, f := range r.Fields {
		if it.fields[f.Name] == nil {
			continue
		}
		op := patchOp{Op: "add", Path: "/" + f.Name, Value: f.InClear(it.view(), rec)}
		if f.Secret {
			secrets = append(secrets, op)
		}
		if sameJSON(f.InClear(it.view(), before), op.Value) {
			continue
		}
		p = append(p, op)
		touched = append(touched, &f)
		if f.Name == "traits" {
			rules = append(rules, r.hooks.traitsRule)
		}
	}
	if rule := r.updateRule(); rule != byRecord {
		rules = append(rules, rule)
	}
	if err := it.require(it.target, rules...); err != nil {
		return err
	}
	// "No change" would confirm a guessed secret to one who may not set it.
	if len(secrets) > 0 {
		if err := r.permitPatch(it.call, old, secrets); err != nil {
			return err
		}
	}
	if len(p) == 0 {
		return nil
	}
	_, err := r.update(it.call, &schema.Params{}, r.Record(old).UUID, p, touched)
	return err
}

func (r *resource[T]) takeOverRecord(it *item, old, before, rec *T) error {
	if r.hooks.fit != nil {
		if err := r.hooks.fit(it, old, rec); err != nil || it.kept {
			return err
		}
	}
	if old != nil && len(r.differences(it, old, before, rec, rec)) == 0 {
		return nil
	}
	return r.creator.TakeOver(it.ctx(), it.tx, rec)
}

// mergeMembers lays given over stored; an import replaces it. null removes a
// member, and a mask stands for the stored secret and is never stored itself.
func (it *item) mergeMembers(field string, stored, given model.Object, secret bool) json.RawMessage {
	old, members := stored.Fields(), stored.Fields()
	if it.importing {
		clear(members)
	}
	var misdirected map[string]error
	if secret {
		misdirected = it.misdirected(field, stored, given)
		given = given.Unmasked(stored)
	}
	wanted := given.Fields()
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		switch value := wanted[key]; {
		case string(value) == schema.Null && !it.importing:
			delete(members, key)
		case !secret || !it.holdsMask(value):
			members[key] = value
		case !it.importing:
			it.problem(field+"."+key, model.Invalid.Errorf("The value of %s.%s is a mask, and there is no stored secret that it could stand for.", field, model.Shorten(key, 80)))
		case old[key] != nil:
			members[key] = old[key]
		case !slices.Contains(it.missing, field+"."+key):
			it.missing = append(it.missing, field+"."+key)
			it.note(field+"."+key, "The secret "+field+"."+key+" is masked, and was left out. Give it in the secrets file.")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(misdirected)) {
		if !it.importing {
			it.problem(field+"."+key, misdirected[key])
			continue
		}
		delete(members, key)
		it.missing = append(it.missing, field+"."+key)
		it.note(field+"."+key, "The stored secret "+field+"."+key+" was dropped, because the settings for sending it have changed. Give it in the secrets file.")
	}
	return json.RawMessage(model.NewObject(members).JSON())
}

// misdirected returns the stored secrets that a record would send elsewhere
// without giving them again.
func (it *item) misdirected(field string, stored, given model.Object) map[string]error {
	before := stored.Masked()
	if it.importing {
		return model.Misdirected(field, before, given.URLsUnmasked(stored))
	}
	return model.Misdirected(field, before, before.Merge(given.URLsUnmasked(stored)))
}

// holdsMask knows that Ironic also masks a password in the middle of a text.
func (it *item) holdsMask(value json.RawMessage) bool {
	return strings.Contains(string(value), `"`+model.Masked+`"`) || (it.importing && strings.Contains(string(value), model.Masked))
}
