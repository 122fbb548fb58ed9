package api

import (
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func TestARouteWithNoAccessRuleCannotBeRegistered(t *testing.T) {
	a, err := New(Parts{Fleet: fleet.New(&fleet.Services{})})
	if err != nil {
		t.Fatal(err)
	}
	registered := len(a.routes)
	for want, r := range map[string]route{
		"has no access rule":        {pattern: "GET /v1/things"},
		"no resource declares":      {pattern: "GET /v1/things", rule: "node:delet"},
		"not of which resource":     {pattern: "GET /v1/nodes/{ident}/thing", rule: "node:get"},
		"is about no node":          {pattern: "GET /v1/things", rule: "node:list", forward: schema.ToGroup},
		"does not say what it repl": {pattern: "GET /ingot/v1/things", rule: "node:list"},
		"declared twice":            {pattern: "GET /v1/nodes", rule: public},
	} {
		r.summary, r.handle = "Get a thing", func(*call) error { return nil }
		if err := a.register(r); err == nil || !strings.Contains(err.Error(), want) || len(a.routes) != registered {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
