package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestErrorsHoldJSONInAString(t *testing.T) {
	e, _ := startIngot(t, "")
	for _, c := range []struct {
		version, status int
		request, keys   string
	}{
		{latest, 404, "GET /v1/nodes/nope", "debuginfo faultcode faultstring"},
		{7, 406, "GET /v1/nodes?fields=uuid", "debuginfo faultcode faultstring"},
		{latest, 404, "GET /v1/nothing", "code description title"},
		{latest, 405, "PUT /v1/nodes", "code description title"},
		{latest + 1, 406, "GET /v1/nodes", "code description title"},
	} {
		r := e.at(c.version, c.status, c.request, "")
		inner, _ := reply{body: r.text("error_message")}.get().(map[string]any)
		if keys := strings.Join(slices.Sorted(maps.Keys(inner)), " "); keys != c.keys {
			t.Errorf("%s: %s", c.request, r.body)
		}
		if r.header.Get("X-OpenStack-Ironic-API-Maximum-Version") != "1.115" || r.header.Get("Openstack-Request-Id") == "" {
			t.Errorf("%s: the headers are %v", c.request, r.header)
		}
	}
}

func TestListsInRequestsAreBounded(t *testing.T) {
	e, _ := startIngot(t, "")
	e.node("n", "")
	list := func(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	event := `{"event":"network.bind_port","port_id":"` + hostUID + `","mac_address":"` + hostMAC + `","status":"DOWN"}`
	for _, c := range []struct {
		request, form, item string
		limit, status       int
	}{
		{"PATCH /v1/nodes/n", "%s", `{"op":"add","path":"/extra/a","value":1}`, 500, 200},
		{"POST /v1/events", `{"events":%s}`, event, 500, 204},
		{"POST /v1/allocations", `{"resource_class":"small","candidate_nodes":%s}`, `"n"`, 1000, 201},
	} {
		e.must(c.status, c.request, fmt.Sprintf(c.form, list(c.item, c.limit)))
		e.must(400, c.request, fmt.Sprintf(c.form, list(c.item, c.limit+1)))
	}
	for i := range 256 {
		e.must(204, "POST /v1/nodes/n/vifs", fmt.Sprintf(`{"id":"v%d"}`, i))
	}
	e.must(400, "POST /v1/nodes/n/vifs", `{"id":"one-more"}`)
}
