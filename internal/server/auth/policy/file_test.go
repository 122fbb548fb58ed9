package policy

import (
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/schema"
)

func TestARuleThatWouldRestrictNothingIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`"baremetal:node:delet": "!"`:          `Did you mean "baremetal:node:delete"?`,
		`"node:delete": "!"`:                   "no rule node:delete",
		`"Baremetal:Node:Delete": "!"`:         "Did you mean",
		`"service_rol": "!"`:                   `Did you mean "service_role"?`,
		`"baremetal:driver:ipa_lookup": "!"`:   "cannot be enforced",
		`"baremetal:node:delete": !`:           "in quotes",
		`"baremetal:node:delete":`:             "in quotes",
		"a: '@'\n---\nbaremetal:node:get: '!'": "one YAML document",
	} {
		if _, _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestRulesThatForbidNothingStillStart(t *testing.T) {
	for _, text := range []string{"", "# all commented out\n", "---\n{}\n---\n", `
"public_api": "is_public_api:True"
"show_password": "!"
"is_member": "project_domain_id:default"
"default": "rule:is_member"
"our_operators": "role:operator"
"baremetal:node:get:filter_threshold": "role:reader and system_scope:all"
"baremetal:driver:ipa_lookup": ""
"baremetal:node:ipa_heartbeat": "rule:public_api"
`} {
		if _, _, err := load(t, text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAnOlderRuleAlsoRestrictsThoseSplitOffIt(t *testing.T) {
	p, _, err := build(map[string]string{
		Prefix + "node:set_power_state": "role:admin", Prefix + "node:set_secure_boot": "role:member", Prefix + "node:update": "@",
	})
	if err != nil {
		t.Fatal(err)
	}
	member, reader := &Caller{Roles: []string{"member"}}, &Caller{Roles: []string{"reader"}}
	if p.Allows(Prefix+"node:set_boot_mode", member, schema.Target{}) {
		t.Error("a member may reboot a node by changing its boot mode")
	}
	if !p.Allows(Prefix+"node:set_secure_boot", member, schema.Target{}) || p.Allows(Prefix+"node:update:owner", reader, schema.Target{}) {
		t.Error("a rule of the file was narrowed, or a default widened")
	}
}
