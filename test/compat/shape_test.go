//go:build peers

package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// shape maps each path in a reply to the JSON types found there.
type shape map[string][]string

func shapeOf(r reply) shape {
	s := shape{}
	for _, name := range []string{"Location", "Openstack-Request-Id", "X-OpenStack-Ironic-API-Maximum-Version"} {
		// Ironic leaves its headers off some errors; Ingot always sends them.
		if r.header.Get(name) != "" && r.status < 400 {
			s[name] = []string{"header"}
		}
	}
	var value any
	if r.body != "" && json.Unmarshal([]byte(r.body), &value) != nil {
		s["body"] = []string{"text"}
	} else if r.body != "" {
		s.add("body", value)
	}
	return s
}

func (s shape) add(path string, value any) {
	kind := "null"
	switch value := value.(type) {
	case bool:
		kind = "boolean"
	case float64:
		kind = "number"
	case string:
		kind = "string"
	case []any:
		kind = "list"
		for _, item := range value {
			s.add(path+"[]", item)
		}
	case map[string]any:
		kind = "object"
		// Its keys are each server's own working notes.
		if !strings.HasSuffix(path, ".driver_internal_info") {
			for key, member := range value {
				s.add(path+"."+key, member)
			}
		}
	}
	s[path] = slices.Compact(slices.Sorted(slices.Values(append(s[path], kind))))
}

// differences words how Ingot's reply departs from Ironic's. Below a path that
// differs, nothing more is reported.
func differences(ironic, ingot reply) []string {
	if ironic.status != ingot.status {
		return []string{fmt.Sprintf("status: %d, %d", ironic.status, ingot.status)}
	}
	theirs, ours := shapeOf(ironic), shapeOf(ingot)
	all := maps.Clone(theirs)
	maps.Copy(all, ours)
	var found, differing []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		below := func(above string) bool {
			return strings.HasPrefix(path, above+".") || strings.HasPrefix(path, above+"[")
		}
		if !slices.Equal(theirs[path], ours[path]) && !slices.ContainsFunc(differing, below) {
			differing = append(differing, path)
			found = append(found, fmt.Sprintf("%s: %s, %s", strings.TrimPrefix(path, "body."),
				cmp.Or(strings.Join(theirs[path], " or "), "absent"), cmp.Or(strings.Join(ours[path], " or "), "absent")))
		}
	}
	return found
}
