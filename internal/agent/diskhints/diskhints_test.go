package diskhints

import (
	"encoding/json"
	"testing"
)

// The tests of the agent's choice of disk and of inspection cover the operators.
func FuzzHints(f *testing.F) {
	f.Add(`{"serial": "<or> a <or> b", "size": "> 3"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var given Raw
		if json.Unmarshal([]byte(text), &given) != nil {
			return
		}
		if hints, err := Parse(given); err == nil && (len(hints) != len(given) || given["serial"] != nil && hints.Match(Disk{Values: func(string) []string { return nil }})) {
			t.Error("a hint was dropped, or matched a disk that lacks the attribute")
		}
	})
}
