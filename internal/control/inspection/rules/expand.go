package rules

import (
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// purpose is what a value is expanded for, which decides what becomes of a
// reference to something that is not there.
type purpose int

const (
	// toTest leaves the whole string as written, as Ironic does, and keeps the
	// type of a lone reference.
	toTest purpose = iota
	// toTestPresence is toTest, but a missing key makes the value null.
	toTestPresence
	// toCompare is toTest, but the value is null, since the text has no order.
	toCompare
	// toWrite is toTest, but turns a scalar into text as Ironic does.
	toWrite
	// toTell leaves just that reference as written, and never reads a secret.
	toTell
)

// expand replaces the references in a value from a rule. What they yield is
// data, and is never searched for references in turn.
func (r *run) expand(value, item any, use purpose) (any, error) {
	return rewrite(value, func(template string) (any, error) {
		pieces, err := parseTemplate(template)
		if err != nil {
			return nil, err
		}
		var b strings.Builder
		for _, p := range pieces {
			found, ok := any(p.text), true
			if p.root != "" {
				found, ok = r.resolve(p, item, use != toTell && r.readsSecrets())
			}
			switch {
			case ok:
			case use == toTell:
				found = p.text
			case use == toCompare, use == toTestPresence && !p.dotted:
				return nil, r.spend(callCost)
			default:
				r.warnOf(p, use)
				return template, r.spend(callCost + len(template))
			}
			spelt := text(found)
			if err := r.spend(callCost + len(spelt)*copyCost(found)); err != nil {
				return nil, err
			}
			switch lone := len(pieces) == 1; {
			case lone && depth(found) > 0:
				return decode(spelt), nil
			case lone && use != toWrite && use != toTell:
				return found, nil
			}
			b.WriteString(spelt)
		}
		return b.String(), nil
	})
}

// warnOf tells, once for a rule, of a reference that is likely a mistake. A
// condition may well ask for what is missing.
func (r *run) warnOf(unresolved piece, use purpose) {
	if r.warned == r.rule || (use != toWrite && !unresolved.dotted) {
		return
	}
	r.warned = r.rule
	reference := model.Shorten(unresolved.text, 200)
	if r.rule.Sensitive {
		reference = model.Masked
	}
	r.Log.Warn("an inspection rule refers to nothing, so its text is used as written; keys go in brackets, as in {inventory[cpu][count]}",
		"rule", r.rule.UUID, "node", r.Node.UUID, "reference", reference)
}

// treeCost is the work for each byte of JSON that is decoded and encoded.
const treeCost = 10

func copyCost(value any) int {
	if _, isText := value.(string); isText {
		return 1
	}
	return treeCost
}

func (r *run) resolve(ref piece, item any, inClear bool) (any, bool) {
	if ref.dotted {
		return nil, false
	}
	var value any
	switch ref.root {
	case "item":
		// An item is the rule's own text, or was masked when it was expanded.
		value, inClear = item, true
	case "inventory":
		value = r.inventory
	case "plugin_data":
		value = r.pluginData
	default:
		name := ref.keys[0]
		shown := r.nodeFields().show(r.Node, name)
		if shown == nil {
			return nil, false
		}
		r.work += len(shown) * treeCost
		field := model.NewObject(map[string]any{name: shown})
		if inClear {
			field = field.Unmasked(r.Secrets)
		}
		value = decode(field)
	}
	for _, key := range ref.keys {
		switch parent := value.(type) {
		case map[string]any:
			var ok bool
			if value, ok = parent[key]; !ok {
				return nil, false
			}
			name, _ := parent["name"].(string)
			if !inClear && value != nil && (model.IsSecretKey(key) || (key == "value" && model.IsSecretKey(name))) {
				return model.Masked, true
			}
		case []any:
			i, err := strconv.Atoi(key)
			if err != nil || i < 0 || i >= len(parent) {
				return nil, false
			}
			value = parent[i]
		default:
			return nil, false
		}
	}
	if !inClear && depth(value) > 0 {
		r.work += len(encode(value)) * treeCost
		value = masked(value)
	}
	return value, true
}
