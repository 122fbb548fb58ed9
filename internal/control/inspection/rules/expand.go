package rules

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// purpose is what a value is expanded for, which decides what becomes of a
// reference to something that is not there.
type purpose int

const (
	// toTest makes the value null, and keeps the type of a lone reference.
	toTest purpose = iota
	// toWrite makes it an error, and turns a scalar into text as Ironic does.
	toWrite
	// toTell leaves the reference as written, and never reads a secret.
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
			case !ok && use == toTest:
				return nil, r.spend(callCost)
			case !ok && use == toWrite:
				return nil, fmt.Errorf("%s does not exist", model.Shorten(p.text, 200))
			case !ok:
				found = p.text
			}
			spelt := text(found)
			if err := r.spend(callCost + len(spelt)*copyCost(found)); err != nil {
				return nil, err
			}
			switch lone := len(pieces) == 1; {
			case lone && depth(found) > 0:
				return decode(spelt), nil
			case lone && use == toTest:
				return found, nil
			}
			b.WriteString(spelt)
		}
		return b.String(), nil
	})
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
		shown := r.Engine.nodeFields().show(r.Subject.Node, name)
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
