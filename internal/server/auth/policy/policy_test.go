package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/schema"
)

func TestTheRuleLanguage(t *testing.T) {
	caller := &Caller{User: "u", Project: "p", Roles: []string{"member"}}
	for text, want := range map[string]bool{
		"": true, "@": true, "!": false, "role:member": true, "role:Reader": true, "role:admin": false, "role:service": false,
		"! and ! or @": true, "@ or ! and !": true, "(@ or !) and !": false, "not ! AND not (not @)": true,
		"project_id:%(node.owner)s": true, "(project_id:%(node.lessee)s)": false, "project_name:p and user_name:u": true,
		"system_scope:all": false, "rule:is_node_owner": true,
	} {
		p, _, err := build(map[string]string{"baremetal:node:get": text})
		if err != nil || p.Allows("baremetal:node:get", caller, schema.Target{NodeOwner: "p"}) != want {
			t.Errorf("%q is not %v: %v", text, want, err)
		}
	}
}

func TestNobodyOwnsANodeWithNoOwner(t *testing.T) {
	p, _, err := build(nil)
	if err != nil || p.Allows("is_node_owner", &Caller{}, schema.Target{}) || p.Allows("no such rule", &Caller{Roles: []string{"admin"}}, schema.Target{}) {
		t.Errorf("allowed: %v", err)
	}
}

func load(t *testing.T, text string) (*Policy, []string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestAFileOverridesRules(t *testing.T) {
	const rule = "baremetal:node:update:disable_power_off"
	for _, text := range []string{
		"# a comment\nops: role:member\n\"" + rule + "\": \"rule:ops\"\nshow_password: '!'\n",
		"\ufeffops: role:member\r\n" + rule + ": rule:ops\r\nshow_password: '!'\r\n",
		`{"ops": "role:member", "` + rule + `": "rule:ops", "show_password": "!"}`,
	} {
		p, warnings, err := load(t, text)
		if err != nil || !p.Allows(rule, &Caller{Roles: []string{"member"}}, schema.Target{}) {
			t.Errorf("%q: %v", text, err)
		}
		if len(warnings) != 1 || !strings.Contains(warnings[0], "show_password") {
			t.Errorf("%q: %q", text, warnings)
		}
	}
}

func TestABadFileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"role:a and": "ends too soon", "(role:a": "not closed", "role:a role:b": "unexpected", "rule:nothing": "not defined",
		"rule:baremetal:node:get": "refers to itself", "not http://127.0.0.1/check": "not supported",
		"project_id:%(node.name)s": "not supported", strings.Repeat("not ", 40) + "@": "nested",
	} {
		if _, _, err := load(t, "baremetal:node:get: '"+text+"'"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, _, err := load(t, "- a list"); err == nil {
		t.Error("a list passed for a policy")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("(role:admin and project_id:%(node.owner)s) or not rule:x")
	f.Fuzz(func(t *testing.T, text string) {
		plain, _, err := parse(text)
		negated, _, errNegated := parse("not ( " + text + " )")
		if err != nil || errNegated != nil {
			return
		}
		caller, target := &Caller{Project: "p", Roles: []string{"member"}}, schema.Target{NodeOwner: "p"}
		if plain(&Policy{}, caller, target) == negated(&Policy{}, caller, target) {
			t.Errorf("%q equals its negation", text)
		}
	})
}
