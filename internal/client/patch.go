package client

import (
	"encoding/json"
	"strings"
)

// A PatchOp is one operation of a JSON Patch.
type PatchOp struct {
	Op    string
	Path  string
	Value any
}

// Set returns the operation that sets a field, or a key within it:
// Set("http://...", "instance_info", "image_source").
func Set(value any, path ...string) PatchOp {
	return PatchOp{Op: "add", Path: pointer(path), Value: value}
}

// Unset returns the operation that clears a field, or removes a key within it.
func Unset(path ...string) PatchOp { return PatchOp{Op: "remove", Path: pointer(path)} }

// MarshalJSON keeps a null value, and leaves the value out only for a removal.
func (p PatchOp) MarshalJSON() ([]byte, error) {
	wire := struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value *any   `json:"value,omitempty"`
	}{Op: p.Op, Path: p.Path}
	if p.Op != "remove" {
		wire.Value = &p.Value
	}
	return json.Marshal(wire)
}

func pointer(path []string) string {
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var b strings.Builder
	for _, key := range path {
		b.WriteString("/" + escape.Replace(key))
	}
	return b.String()
}
