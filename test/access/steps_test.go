package access

import (
	"net/http"
	"testing"
)

const (
	offOnChildren = `"interface": "power", "step": "power_off", "args": {}, "execute_on_child_nodes": true`
	factoryReset  = `"interface": "bios", "step": "factory_reset", "args": {}`
)

// leased makes a node of the projects owner and lessee, with the given traits.
func (s *site) leased(traits string) string {
	s.Helper()
	node := s.create("nodes", `{"driver": "fake-hardware", "owner": "owner", "lessee": "lessee"}`)
	s.expect(http.StatusNoContent, "admin", "PUT", "/v1/nodes/"+node+"/traits", `{"traits": `+traits+`}`)
	s.verb(node, `{"target": "manage"}`)
	return node
}

// refusedAlike checks that a request and its dry run are both forbidden.
func (s *site) refusedAlike(user, node, body string, parts ...string) {
	s.Helper()
	s.expect(http.StatusForbidden, user, "PUT", "/v1/nodes/"+node+"/states/provision", body, parts...)
	s.expect(http.StatusForbidden, user, "POST", "/ingot/v1/nodes/"+node+"/plan", body, parts...)
}

func (s *site) mayPlan(user, node, body string) {
	s.Helper()
	s.expect(http.StatusOK, user, "POST", "/ingot/v1/nodes/"+node+"/plan", body)
}

func TestNoStepReachesAChildThatTheCallerCouldNotAsk(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	node := s.leased(`["CUSTOM_OWN", "CUSTOM_SHARED"]`)
	s.create("nodes", `{"driver": "fake-hardware", "owner": "owner", "parent_node": "`+node+`"}`)
	shared := s.create("nodes", `{"driver": "fake-hardware", "owner": "owner", "lessee": "lessee", "parent_node": "`+node+`"}`)
	s.expect(http.StatusCreated, "admin@lessee", "POST", "/v1/runbooks", `{"name": "CUSTOM_OWN", "steps": [{`+offOnChildren+`, "order": 1}]}`)
	s.create("runbooks", `{"name": "CUSTOM_SHARED", "public": true, "steps": [{`+offOnChildren+`, "order": 1}]}`)
	s.create("deploy_templates", `{"name": "CUSTOM_SHARED", "steps": [{`+offOnChildren+`, "priority": 110}]}`)

	for _, asked := range []string{`"runbook": "CUSTOM_OWN"`, `"runbook": "CUSTOM_SHARED"`, `"clean_steps": [{` + offOnChildren + `}]`} {
		s.refusedAlike("admin@lessee", node, `{"target": "clean", `+asked+`}`, "child node")
	}
	s.mayPlan("admin@owner", node, `{"target": "clean", "runbook": "CUSTOM_SHARED"}`)
	s.mayPlan("admin@lessee", node, `{"target": "clean", "clean_steps": [{`+offOnChildren+`, "limit_child_node_execution": ["`+shared+`"]}]}`)

	s.verb(node, `{"target": "provide"}`)
	s.expect(http.StatusOK, "admin@lessee", "PATCH", "/v1/nodes/"+node, set("/instance_info/traits", `["CUSTOM_SHARED"]`))
	s.refusedAlike("admin@lessee", node, `{"target": "deploy"}`, "child node")
	s.mayPlan("admin@owner", node, `{"target": "deploy"}`)
}

func TestAStepsOwnRuleIsEnforced(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
"baremetal:step:execute:bios.factory_reset": "role:admin and (system_scope:all or project_id:%(node.owner)s)"
"baremetal:step:execute:power.power_off": "!"`, nil)
	node := s.leased(`["CUSTOM_OWN", "CUSTOM_SHARED"]`)
	const rule = "baremetal:step:execute:bios.factory_reset"
	direct := `{"target": "clean", "clean_steps": [{` + factoryReset + `}]}`
	s.refusedAlike("member@owner", node, direct, rule)
	s.refusedAlike("admin@lessee", node, direct, rule)
	s.mayPlan("admin@owner", node, direct)
	s.refusedAlike("admin", node, `{"target": "clean", "clean_steps": [{"interface": "deploy", "step": "power_off"}]}`, "power.power_off")

	// A runbook is checked when it is written and, if it is a project's, when it is used.
	own := `{"name": "CUSTOM_OWN", "steps": [{` + factoryReset + `, "order": 1}]}`
	s.expect(http.StatusForbidden, "manager@owner", "POST", "/v1/runbooks", own, rule)
	s.expect(http.StatusCreated, "admin@lessee", "POST", "/v1/runbooks", own)
	s.expect(http.StatusForbidden, "admin@lessee", "PATCH", "/v1/runbooks/CUSTOM_OWN", set("/steps/0/step", `"power_off"`), "power.power_off")
	s.expect(http.StatusForbidden, "member", "PATCH", "/v1/runbooks/CUSTOM_OWN", set("/public", "true"), rule)
	s.refusedAlike("admin@lessee", node, `{"target": "clean", "runbook": "CUSTOM_OWN"}`, rule)

	// What the system's admins have approved is trusted.
	s.create("runbooks", `{"name": "CUSTOM_SHARED", "public": true, "steps": [{`+factoryReset+`, "order": 1}]}`)
	s.create("deploy_templates", `{"name": "CUSTOM_SHARED", "steps": [{`+factoryReset+`, "priority": 110}]}`)
	s.mayPlan("member@owner", node, `{"target": "clean", "runbook": "CUSTOM_SHARED"}`)
	s.verb(node, `{"target": "provide"}`)
	s.expect(http.StatusOK, "admin", "PATCH", "/v1/nodes/"+node, set("/instance_info/traits", `["CUSTOM_SHARED"]`))
	s.mayPlan("member@owner", node, `{"target": "deploy"}`)
	s.refusedAlike("member@owner", node, `{"target": "deploy", "deploy_steps": [{`+factoryReset+`, "priority": 110}]}`, rule)
}
