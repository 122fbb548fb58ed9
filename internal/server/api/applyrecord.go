package api

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

// batched is how the records of one resource take part in a batch.
type batched[T any] struct {
	*resource[T]
	// createRule and updateRule guard its single routes, where a rule does;
	// traitsRule guards its traits.
	createRule, updateRule, traitsRule string
	// unique are the fields that tell records apart, besides uuid.
	unique []string
	// match finds the stored record for one that has no UUID; nil if it is new.
	match func(*item) (*T, error)
	// tidy, if set, checks a field that was just set, and gives it its stored spelling.
	tidy func(it *item, field string, rec *T) error
	// secret are the fields that hold secrets. reveal, if set, unmasks them.
	secret []string
	reveal func(store.Reader, *T) error

	// state are the fields that only an import can set. fit, if set, prepares an
	// imported record; old is nil for a new one.
	state    []string
	fit      func(it *item, old, rec *T) error
	takeOver func(context.Context, *T) error
}

func (k *batched[T]) apply(it *item) error {
	old, err := k.find(it)
	if model.KindOf(err) != "" {
		it.problem("", err)
	} else if err != nil {
		return err
	}
	blank, rec := new(T), new(T)
	if k.blank != nil {
		k.blank(it.call, blank)
	}
	if *rec = *blank; old != nil {
		*rec = *old
		if err := k.unmask(it, rec); err != nil {
			return err
		}
	}
	before := *rec
	for _, name := range slices.Sorted(maps.Keys(it.fields)) {
		if err := k.set(it, name, old != nil, blank, rec); model.KindOf(err) != "" {
			it.problem(name, err)
		} else if err != nil {
			return err
		}
	}
	k.checkWhole(it, old == nil, rec)
	if it.failed || it.orphan || it.kept {
		return nil
	}
	switch {
	case it.importing:
		err = k.takeOverRecord(it, old, &before, rec)
	case old == nil:
		err = k.createRecord(it, rec)
	default:
		err = k.updateRecord(it, old, &before, rec)
	}
	if it.uuid = k.record(rec).UUID; err != nil || it.kept {
		return err
	}
	it.claim("uuid", it.uuid)
	return k.report(it, old, &before)
}

// find returns the stored record, if there is one that the caller may know of.
func (k *batched[T]) find(it *item) (rec *T, err error) {
	id := it.text("uuid")
	switch {
	case it.orphan:
		return nil, nil
	case id == "" && it.importing:
		return nil, model.Invalid.Errorf("An imported record needs its uuid.")
	case id == "":
		if rec, err = k.match(it); rec == nil || err != nil {
			return nil, ignoreNotFound(err)
		}
		id = k.record(rec).UUID
	}
	if _, isUUID := model.ParseUUID(id); !isUUID {
		return nil, nil // The field's parser refuses it.
	}
	rec, it.target, err = lookUp(it.call, it.read(), k.table, id)
	return rec, ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if errors.Is(err, model.NotFound) {
		return nil
	}
	return err
}

func (k *batched[T]) unmask(it *item, rec *T) error {
	if k.reveal == nil {
		return nil
	}
	return k.reveal(it.read(), rec)
}

// set gives rec one of the item's fields. null stands for the default.
func (k *batched[T]) set(it *item, name string, exists bool, blank, rec *T) error {
	raw := it.fields[name]
	f, err := k.field(it.call, name)
	settable := f.access != 0 || name == "traits" || (it.importing && slices.Contains(k.state, name))
	switch {
	case err != nil && it.importing && !isEmpty(raw):
		it.note(name, "Ingot has no field "+model.Shorten(name, 80)+".")
		return nil
	case (err != nil || !settable) && it.importing, name == "uuid" && exists:
		return nil
	case err != nil:
		return err
	case !settable || f.standsFor != "":
		return model.Invalid.Errorf("The field %s cannot be set.", name)
	case it.importing, f.access == 0:
	case !exists && f.access&onCreate == 0 && string(raw) != string(f.inClear(it.call, blank)) && string(raw) != null:
		return model.Invalid.Errorf("The field %s cannot be set at creation.", name)
	case exists && f.access&onPatch == 0:
		if !sameJSON(raw, f.inClear(it.call, rec)) {
			it.note(name, "The field "+name+" is set only at creation, so it stays as it is.")
		}
		return nil
	}
	secret := slices.Contains(k.secret, name)
	switch stored := f.inClear(it.call, rec); {
	case string(raw) == null:
		raw = f.inClear(it.call, blank)
	case raw[0] == '{' && stored[0] == '{':
		raw = it.mergeMembers(name, asObject(stored), asObject(raw), secret)
	}
	if err := f.assign(it.call, rec, raw); err != nil {
		return err
	}
	if secret && raw[0] == '[' && it.holdsMask(f.inClear(it.call, rec)) {
		// A step that ran without its password could do harm.
		if !it.importing {
			return model.Invalid.Errorf("The %s hold a mask, and there is no stored secret that it could stand for.", name)
		}
		it.kept = true
		it.note(name, "It was left out, because a secret in its "+name+" is masked. Give the "+name+" in the secrets file.")
	}
	if k.tidy == nil {
		return nil
	}
	return k.tidy(it, name, rec)
}

func (k *batched[T]) checkWhole(it *item, isNew bool, rec *T) {
	for _, f := range k.fields {
		_, given := it.fields[f.name]
		if isNew && f.required && !given && !it.orphan {
			it.problem(f.name, model.Invalid.Errorf("The field %s is required, because the %s is new.", f.name, it.Kind))
		}
		if given && (f.name == "uuid" || slices.Contains(k.unique, f.name)) {
			var value string
			_ = json.Unmarshal(f.show(nil, it.call, rec), &value) // null leaves it empty.
			it.claim(f.name, value)
		}
	}
}

func (k *batched[T]) createRecord(it *item, rec *T) error {
	if k.createRule != "" {
		if err := it.require(policy.Target{}, k.createRule); err != nil {
			return err
		}
	}
	if err := it.permitCreate(rec); err != nil {
		return err
	}
	if !isEmpty(it.fields["traits"]) {
		target, _, err := it.standing(it.read(), rec)
		if err == nil {
			err = it.require(target, k.traitsRule)
		}
		if err != nil {
			return err
		}
	}
	return k.keeper.Create(it.ctx(), rec)
}

// updateRecord patches the fields that differ. A record that does not differ
// is not touched, so it may be locked.
func (k *batched[T]) updateRecord(it *item, old, before, rec *T) error {
	var p, secrets patch
	var touched []field[T]
	var rules []string
	for _, f := range k.fields {
		if it.fields[f.name] == nil {
			continue
		}
		op := patchOp{Op: "add", Path: "/" + f.name, Value: f.inClear(it.call, rec)}
		if slices.Contains(k.secret, f.name) {
			secrets = append(secrets, op)
		}
		if sameJSON(f.inClear(it.call, before), op.Value) {
			continue
		}
		if p, touched = append(p, op), append(touched, f); f.name == "traits" {
			rules = append(rules, k.traitsRule)
		}
	}
	if k.updateRule != "" {
		rules = append(rules, k.updateRule)
	}
	if err := it.require(it.target, rules...); err != nil {
		return err
	}
	// "No change" would confirm a guessed secret to one who may not set it.
	if len(secrets) > 0 {
		if err := it.permitPatch(old, secrets); err != nil {
			return err
		}
	}
	if len(p) == 0 {
		return nil
	}
	_, err := k.update(it.call, &query{}, k.record(old).UUID, p, touched)
	return err
}

func (k *batched[T]) takeOverRecord(it *item, old, before, rec *T) error {
	if k.fit != nil {
		if err := k.fit(it, old, rec); err != nil || it.kept {
			return err
		}
	}
	if old != nil && len(k.differences(it, old, before, rec, rec)) == 0 {
		return nil
	}
	return k.takeOver(it.ctx(), rec)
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
		case string(value) == null && !it.importing:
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
