package access

import (
	"net/http"
	"testing"
)

func TestTheRunbookOfAnAutomatedCleaningIsAuthorised(t *testing.T) {
	t.Parallel()
	s := startSite(t, `"baremetal:step:execute:bios.factory_reset": "role:admin"`, `[conductor]
automated_cleaning_step_source = runbook
automated_cleaning_runbook = CUSTOM_SITE
automated_cleaning_runbook_from_node = true
automated_cleaning_runbook_validate_traits = false`, nil)
	node := s.leased(`[]`)
	s.create("nodes", `{"driver": "fake-hardware", "owner": "owner", "parent_node": "`+node+`"}`)
	s.create("runbooks", `{"name": "CUSTOM_SITE", "steps": [{`+offOnChildren+`, "order": 1}]}`)
	s.create("runbooks", `{"name": "CUSTOM_LESSEE", "owner": "lessee", "steps": [{`+offOnChildren+`, "order": 1}]}`)
	s.create("runbooks", `{"name": "CUSTOM_OTHER", "owner": "other", "steps": [{`+factoryReset+`, "order": 1}]}`)
	s.create("runbooks", `{"name": "CUSTOM_OWNER", "owner": "owner", "steps": [{`+factoryReset+`, "order": 1}]}`)
	const provide = `{"target": "provide"}`
	choose := func(runbook string) {
		s.expect(http.StatusOK, "admin", "PATCH", "/v1/nodes/"+node, set("/driver_info/cleaning_runbook", `"`+runbook+`"`))
	}

	s.mayPlan("admin@lessee", node, provide)
	choose("CUSTOM_SITE")
	s.refusedAlike("admin@lessee", node, provide, "child node")
	// Not even an admin's request lends a project's runbook its rights.
	for _, runbook := range []string{"CUSTOM_LESSEE", "CUSTOM_OTHER"} {
		choose(runbook)
		s.refusedAlike("admin", node, provide, "neither owns nor leases")
	}
	choose("CUSTOM_OWNER")
	s.verb(node, `{"target": "adopt"}`)
	s.refusedAlike("member@owner", node, `{"target": "undeploy"}`, "step:execute:bios.factory_reset")
	s.mayPlan("admin@owner", node, `{"target": "undeploy"}`)
}
