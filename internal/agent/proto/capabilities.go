package proto

import (
	"encoding/json"
	"strings"
)

// Capability returns, in lower case, what the instance asks for, or else what the node has.
func (n Node) Capability(name string) string {
	for _, source := range []json.RawMessage{n.InstanceInfo, n.Properties} {
		var holder struct {
			Capabilities json.RawMessage `json:"capabilities"`
		}
		if json.Unmarshal(source, &holder) != nil {
			continue
		}
		// They are an object, its JSON in a string, or "name:value,name:value".
		text := string(holder.Capabilities)
		_ = json.Unmarshal(holder.Capabilities, &text)
		var object map[string]any
		_ = json.Unmarshal([]byte(text), &object)
		value, _ := object[name].(string)
		for pair := range strings.SplitSeq(text, ",") {
			if rest, ok := strings.CutPrefix(strings.TrimSpace(pair), name+":"); ok {
				value = rest
			}
		}
		if value != "" {
			return strings.ToLower(strings.TrimSpace(value))
		}
	}
	return ""
}
