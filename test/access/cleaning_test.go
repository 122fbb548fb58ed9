package access

import (
	"fmt"
	"net/http"
	"testing"
)

func TestAllThatDecidesAnEraseNeedsTheRightToTurnCleaningOff(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	const rule = "baremetal:node:disable_cleaning"
	for _, c := range []struct{ field, key, value string }{
		{"properties", "skip_block_devices", `[{"name": "/dev/sda"}]`},
		{"properties", "machine_serial", `""`},
		{"driver_info", "deploy_kernel", `"http://files.invalid/kernel"`},
		{"driver_info", "deploy_ramdisk", `"http://files.invalid/ramdisk"`},
		{"driver_info", "deploy_iso", `"http://files.invalid/agent.iso"`},
		{"driver_info", "kernel_append_params", `"rdinit=/bin/sh"`},
		{"driver_info", "external_http_url", `"http://files.invalid"`},
		{"driver_info", "cleaning_runbook", `"CUSTOM_NOTHING"`},
	} {
		path := "/v1/nodes/" + s.create("nodes", `{"driver": "fake-hardware", "name": "NAME", "owner": "owner"}`)
		whole := fmt.Sprintf(`{%q: %s}`, c.key, c.value)
		for _, user := range []string{"member@owner", "admin@owner", "member"} {
			s.expect(http.StatusForbidden, user, "PATCH", path, set("/"+c.field+"/"+c.key, c.value), rule, c.key)
			s.expect(http.StatusForbidden, user, "PATCH", path, set("/"+c.field, whole), rule)
		}
		for _, user := range []string{"admin@owner", "service"} {
			s.expect(http.StatusForbidden, user, "POST", "/v1/nodes", fmt.Sprintf(`{"driver": "fake-hardware", %q: %s}`, c.field, whole), rule)
		}
		record := fmt.Sprintf(`{"records": [{"kind": "node", "fields": {"uuid": %q, %q: %s}}]}`, path[len("/v1/nodes/"):], c.field, whole)
		s.expect(http.StatusOK, "member@owner", "POST", "/ingot/v1/apply", record, rule)

		// What an admin has set does not stand in the way of other changes, and stays.
		s.expect(http.StatusOK, "admin", "PATCH", path, set("/"+c.field, whole))
		s.expect(http.StatusOK, "member@owner", "PATCH", path, set("/"+c.field+"/other", "1"))
		s.expect(http.StatusForbidden, "member@owner", "PATCH", path, set("/"+c.field, "{}"), rule)
	}

	path := "/v1/nodes/" + s.create("nodes", `{"driver": "redfish", "owner": "owner"}`)
	s.expect(http.StatusForbidden, "admin@owner", "PATCH", path+"?reset_interfaces=true", set("/driver", `"fake-hardware"`), rule)
	s.expect(http.StatusOK, "admin@owner", "PATCH", path, set("/deploy_interface", `"ramdisk"`))

	const manual = `{"driver": "manual-management", "owner": "owner", "deploy_interface": %q}`
	s.expect(http.StatusForbidden, "admin@owner", "POST", "/v1/nodes", fmt.Sprintf(manual, "noop"), rule)
	path = "/v1/nodes/" + s.create("nodes", fmt.Sprintf(manual, "direct"))
	s.expect(http.StatusForbidden, "admin@owner", "PATCH", path, set("/deploy_interface", `"noop"`), rule)
}

func TestTheRunbookOfAutomatedCleaningNeedsThatRightToo(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, "[conductor]\nautomated_cleaning_step_source = hybrid\nautomated_cleaning_runbook_by_resource_class = quick:CUSTOM_QUICK")
	const runbook = `{"name": %q, "steps": [{"interface": "deploy", "step": "wait", "order": 1}]}`
	s.expect(http.StatusForbidden, "admin@owner", "POST", "/v1/runbooks", fmt.Sprintf(runbook, "CUSTOM_QUICK"), "disable_cleaning")
	s.expect(http.StatusCreated, "admin@owner", "POST", "/v1/runbooks", fmt.Sprintf(runbook, "CUSTOM_OWN"))
	s.expect(http.StatusForbidden, "admin@owner", "PATCH", "/v1/runbooks/CUSTOM_OWN", set("/name", `"CUSTOM_QUICK"`), "disable_cleaning")
	s.expect(http.StatusCreated, "admin", "POST", "/v1/runbooks", fmt.Sprintf(runbook, "CUSTOM_QUICK"))
	s.expect(http.StatusForbidden, "member", "PATCH", "/v1/runbooks/CUSTOM_QUICK", set("/steps/0/step", `"hold"`), "disable_cleaning")

	path := "/v1/nodes/" + s.create("nodes", `{"driver": "fake-hardware", "owner": "owner"}`)
	s.expect(http.StatusOK, "member@owner", "PATCH", path, set("/resource_class", `"large"`))
	s.expect(http.StatusForbidden, "member@owner", "PATCH", path, set("/resource_class", `"quick"`), "disable_cleaning")
}
