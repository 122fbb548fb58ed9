package compat

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// bodyRoute is a route that takes a body, with a body that it accepts.
type bodyRoute struct {
	request, good string
	limitMiB      int
	// open routes take members that they do not know.
	open bool
}

func bodyRoutes(e endpoint) []bodyRoute {
	node := e.node("n", "")
	e.power("n", "power off")
	ofNode := `{"node_uuid":"` + node + `",`
	var routes []bodyRoute
	for collection, body := range map[string]string{
		"nodes":             `{"driver":"fake-hardware"}`,
		"chassis":           `{"description":"rack"}`,
		"ports":             ofNode + `"address":"` + hostMAC + `"}`,
		"portgroups":        ofNode + `"name":"g"}`,
		"volume/connectors": ofNode + `"type":"iqn","connector_id":"c"}`,
		"volume/targets":    ofNode + `"volume_type":"iscsi","volume_id":"v","boot_index":0}`,
		"allocations":       `{"resource_class":"small"}`,
		"deploy_templates":  `{"name":"CUSTOM_T","steps":[{"interface":"bios","step":"s","args":{},"priority":1}]}`,
		"runbooks":          `{"name":"CUSTOM_R","steps":[{"interface":"bios","step":"s","order":1}]}`,
		"inspection_rules":  `{"actions":[{"op":"set-attribute","args":["/extra/a","b"]}]}`,
	} {
		id := e.must(201, "POST /v1/"+collection, body).text("uuid")
		routes = append(routes, bodyRoute{"POST /v1/" + collection, body, 1, false}, bodyRoute{"PATCH /v1/" + collection + "/" + id, "[]", 1, false})
	}
	return append(routes, []bodyRoute{
		{"PUT /v1/nodes/n/states/provision", `{"target":"unrescue"}`, 64, false},
		{"POST /ingot/v1/nodes/n/plan", `{"target":"manage"}`, 64, false},
		{"PUT /v1/nodes/n/states/power", `{"target":"power off"}`, 1, false},
		{"PUT /v1/nodes/n/states/console", `{"enabled":false}`, 1, false},
		{"PUT /v1/nodes/n/states/boot_mode", `{"target":"uefi"}`, 1, false},
		{"PUT /v1/nodes/n/states/secure_boot", `{"target":false}`, 1, false},
		{"PUT /v1/nodes/n/states/raid", `{"logical_disks":[{"size_gb":10,"raid_level":"1"}]}`, 1, false},
		{"PUT /v1/nodes/n/management/boot_device", `{"boot_device":"pxe"}`, 1, false},
		{"PUT /v1/nodes/n/management/indicators/led@chassis", `{"state":"on"}`, 1, false},
		{"POST /v1/nodes/n/vmedia", `{"device_type":"cdrom"}`, 1, false},
		{"PUT /v1/nodes/n/maintenance", `{"reason":"why"}`, 1, false},
		{"PUT /v1/nodes/n/traits", `{"traits":["CUSTOM_A"]}`, 1, false},
		{"PUT /v1/nodes/n/traits/CUSTOM_A", `{}`, 1, false},
		{"PUT /v1/runbooks/CUSTOM_R/traits", `{"traits":["CUSTOM_A"]}`, 1, false},
		{"POST /v1/events", `{"events":[]}`, 1, false},
		{"POST /v1/nodes/n/vifs", `{"id":"v"}`, 1, true},
		{"POST /v1/nodes/n/vendor_passthru?method=first_method", `{"bar":"baz"}`, 1, true},
		{"POST /v1/heartbeat/n", `{"agent_token":"t"}`, 1, true},
		{"POST /v1/continue_inspection", `{"inventory":{}}`, 16, true},
		{"POST /v1/continue", `{"inventory":{}}`, 16, true},
	}...)
}

func TestBadBodiesAreRefused(t *testing.T) {
	e, _ := startIngot(t, "")
	deep := strings.Repeat("[", 26) + strings.Repeat("]", 26)
	for _, route := range bodyRoutes(e) {
		bodies := map[string]string{
			"cut short": `{"a":`, "not JSON": "<xml/>", "a number": "7", "a string": `"text"`, "a list of numbers": "[1]",
			"trailing text": route.good + "x", "not UTF-8": "{\"a\":\"\xff\"}",
			"too deep": `{"extra":` + deep + `}`, "far too deep": strings.Repeat("[", 500_000),
		}
		if !route.open {
			bodies["an unknown field"] = strings.NewReplacer("{}", `{"nope":1}`, "[]", set("/nope", "1")).Replace(route.good)
			if len(route.good) > 2 {
				bodies["an unknown field"] = `{"nope":1,` + route.good[1:]
			}
		}
		for name, body := range bodies {
			if r := e.send(latest, route.request, body); r.status != 400 || !strings.Contains(r.body, "message") {
				t.Errorf("%s with %s: %d %s", route.request, name, r.status, r.body)
			}
		}
		if status := e.announce(route.request, route.limitMiB<<20+1); status != 413 {
			t.Errorf("%s with more than %d MiB: %d", route.request, route.limitMiB, status)
		}
	}
}

// TestNoValueCausesAServerError gives every member of every body, and every
// field that a record shows, values of every type.
func TestNoValueCausesAServerError(t *testing.T) {
	e, _ := startIngot(t, "")
	values := []string{
		"null", "true", "-1", "1.5", "1e400", "99999999999999999999", `""`, `"a\u0000"`, `"\ud800"`, `"` + strings.Repeat("é", 5000) + `"`,
		"[]", "[null]", `[{}]`, `["a\u0000"]`, "{}", `{"a\u0000password":null,"capabilities":7}`,
	}
	try := func(request, body string) {
		if r := e.send(latest, request, body); r.status >= 500 {
			t.Errorf("%s %.200s: %d %s", request, body, r.status, r.body)
		}
	}
	for _, route := range bodyRoutes(e) {
		var members map[string]json.RawMessage
		path, patches := strings.CutPrefix(route.request, "PATCH ")
		source := route.good
		if patches {
			source = e.must(200, "GET "+path, "").body
		}
		if err := json.Unmarshal([]byte(source), &members); err != nil {
			t.Fatal(err)
		}
		for name := range members {
			for _, value := range values {
				if patches {
					try(route.request, set("/"+name, value))
					try(route.request, set("/"+name+"/0", value))
					continue
				}
				changed := maps.Clone(members)
				changed[name] = json.RawMessage(value)
				body, _ := json.Marshal(changed) // Its members are valid JSON.
				try(route.request, string(body))
			}
		}
	}
}

func TestNoParameterCausesAServerError(t *testing.T) {
	e, _ := startIngot(t, "")
	bodyRoutes(e)
	for _, collection := range []string{
		"nodes", "ports", "portgroups", "chassis", "allocations", "volume/connectors", "volume/targets",
		"deploy_templates", "runbooks", "conductors", "nodes/n/history",
	} {
		for _, value := range []string{"", "%00", "%ff", "-1", "99999999999999999999", "links", "extra", "properties", "node_ident", "alive", hostUID} {
			requests := []string{"/" + value}
			for name := range strings.FieldsSeq("limit marker sort_key sort_dir fields detail node address shard owner state chassis_uuid description_contains") {
				requests = append(requests, "?"+name+"="+value)
			}
			for _, tail := range requests {
				if r := e.send(latest, "GET /v1/"+collection+tail, ""); r.status >= 500 || r.get() == nil {
					t.Errorf("%s%s: %d %s", collection, tail, r.status, r.body)
				}
			}
		}
	}
}

// announce sends only the headers of a request with a body of that size, and
// returns the status: a body past the limit is refused before it is read.
func (e endpoint) announce(request string, size int) int {
	e.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(e.url, "http://"))
	if err != nil {
		e.t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nX-OpenStack-Ironic-API-Version: latest\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", request, size)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		e.t.Fatalf("%s: %v", request, err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestABodyOfUnknownLengthIsCutOff(t *testing.T) {
	e, _ := startIngot(t, "")
	// A reader of an unknown type is sent in chunks.
	response, err := e.client.Post(e.url+"/v1/nodes", "application/json", io.MultiReader(strings.NewReader(strings.Repeat(" ", 1<<20+1))))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("got %s", response.Status)
	}
}
