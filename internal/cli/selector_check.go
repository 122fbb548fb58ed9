package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// A slip in a negated condition chooses the very nodes that were to be spared.
// The checks in this file catch the slips that the nodes themselves give away.

// keysAt returns the keys that each node has beside the one at this depth of the path.
func (c condition) keysAt(depth int, nodes []json.RawMessage) []map[string]json.RawMessage {
	keys := make([]map[string]json.RawMessage, len(nodes))
	for i, node := range nodes {
		keys[i] = descend(model.Object(node), c.path[:depth]).Fields()
	}
	return keys
}

// unknownKey fails if no node has a key of the path. The server checks the field that starts it.
func (c condition) unknownKey(nodes []json.RawMessage) error {
	for depth := 1; depth < len(c.path); depth++ {
		known := map[string]json.RawMessage{}
		for _, keys := range c.keysAt(depth, nodes) {
			maps.Copy(known, keys)
		}
		if _, found := known[c.path[depth]]; !found {
			suggestion := model.Suggest(c.path[depth], slices.Sorted(maps.Keys(known)))
			return fmt.Errorf("no node has the key %q in %s.%s", c.path[depth], strings.Join(c.path[:depth], "."), suggestion)
		}
	}
	return nil
}

// misses fails if a negated condition takes a node for a reason that looks like a slip.
func (c condition) misses(nodes []json.RawMessage) error {
	if !c.negated {
		return nil
	}
	if err := c.keyInOtherCase(nodes); err != nil {
		return err
	}
	var present []string
	for _, node := range nodes {
		present = append(present, c.values(model.Object(node))...)
	}
	for alternative := range strings.SplitSeq(c.text, "|") {
		if err := c.checkValue(alternative, present); err != nil {
			return err
		}
	}
	return nil
}

func (c condition) keyInOtherCase(nodes []json.RawMessage) error {
	for depth := 1; depth < len(c.path); depth++ {
		key := c.path[depth]
		for _, keys := range c.keysAt(depth, nodes) {
			for other := range keys {
				if _, hasKey := keys[key]; !hasKey && strings.EqualFold(other, key) {
					return fmt.Errorf("some nodes have the key %q and some %q; spell it one way, or name the nodes", key, other)
				}
			}
		}
	}
	return nil
}

// checkValue passes a value that no node has for now, unless it cannot occur or is nearly one that does.
func (c condition) checkValue(alternative string, present []string) error {
	exact, field := regexp.MustCompile(globExpression(alternative)), strings.Join(c.path, ".")
	if slices.ContainsFunc(present, exact.MatchString) {
		return nil
	}
	if possible := possibleValues(field, present); possible != nil && !slices.ContainsFunc(possible, exact.MatchString) {
		return fmt.Errorf("%s is never %q; it is one of %s.%s", field, alternative, model.Join(possible), model.Suggest(alternative, possible))
	}
	for item := range strings.SplitSeq(alternative, ",") {
		loose := regexp.MustCompile("(?i)" + globExpression(strings.TrimSpace(item)))
		if i := slices.IndexFunc(present, loose.MatchString); i >= 0 {
			return fmt.Errorf("no node's %s is %q, so that spares none; case counts, and only | parts values. Did you mean %q?", field, alternative, present[i])
		}
	}
	return nil
}

// possibleValues is nil for a field that can hold any text.
func possibleValues(field string, present []string) []string {
	switch field {
	case "provision_state", "target_provision_state":
		var states []string
		for _, state := range lifecycle.States() {
			states = append(states, string(state))
		}
		return states
	case "power_state":
		return []string{string(model.PowerOn), string(model.PowerOff), "error"}
	}
	flags := []string{"true", "false"}
	isText := func(value string) bool { return !slices.Contains(flags, value) }
	if len(present) > 0 && !strings.Contains(field, ".") && !slices.ContainsFunc(present, isText) {
		return flags
	}
	return nil
}
