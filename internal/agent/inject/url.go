package inject

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var reference = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)

// Expand fills in references such as {node[uuid]} and {ports[0][address]} from
// the parameters of a command, so that one template serves many nodes.
func Expand(url string, params json.RawMessage) (string, error) {
	var known struct{ Node, Ports json.RawMessage }
	if err := json.Unmarshal(params, &known); err != nil {
		return "", err
	}
	var errs []error
	expanded := reference.ReplaceAllStringFunc(url, func(match string) string {
		if match == "{{" || match == "}}" {
			return match[:1]
		}
		keys := strings.Split(strings.ReplaceAll(strings.Trim(match, "{}"), "]", ""), "[")
		value := map[string]json.RawMessage{"node": known.Node, "ports": known.Ports}[keys[0]]
		for _, key := range keys[1:] {
			value = member(value, key)
		}
		if value == nil || strings.ContainsAny(string(value[:1]), "{[n") {
			errs = append(errs, fmt.Errorf("the agent knows no text or number for %.100s", match))
		}
		var text string
		if json.Unmarshal(value, &text) != nil {
			return string(value)
		}
		return text
	})
	return expanded, errors.Join(errs...)
}

// member returns nil if an object or a list has nothing under the key.
func member(parent json.RawMessage, key string) json.RawMessage {
	var object map[string]json.RawMessage
	if json.Unmarshal(parent, &object) == nil {
		return object[key]
	}
	var list []json.RawMessage
	if i, err := strconv.Atoi(key); err == nil && json.Unmarshal(parent, &list) == nil && i >= 0 && i < len(list) {
		return list[i]
	}
	return nil
}
