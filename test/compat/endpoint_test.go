package compat

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
)

const (
	latest = 115
	// patience only stops a test that would otherwise hang.
	patience = 2 * time.Minute
)

// endpoint is a Bare Metal API that a test has started.
type endpoint struct {
	t      *testing.T
	url    string
	client *http.Client
}

func startIngot(t *testing.T, conf string) (endpoint, *servertest.Server) {
	t.Helper()
	s := servertest.Start(t, servertest.Options{Conf: conf, Seams: server.Seams{Abrupt: true}})
	return endpoint{t, s.URL, s.Client.HTTP}, s
}

type reply struct {
	status int
	header http.Header
	body   string
}

// get returns the value at a path of keys, or nil.
func (r reply) get(path ...string) any {
	var value any
	_ = json.Unmarshal([]byte(r.body), &value) // What is not JSON has no values.
	for _, key := range path {
		members, _ := value.(map[string]any)
		value = members[key]
	}
	return value
}

func (r reply) text(path ...string) string {
	text, _ := r.get(path...).(string)
	return text
}

func (r reply) list(key string) []any {
	items, _ := r.get(key).([]any)
	return items
}

// send makes a request such as "GET /v1/nodes". Any goroutine may call it.
func (e endpoint) send(version int, request, body string) reply {
	e.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(e.t.Context(), method, e.url+path, strings.NewReader(body))
	if err != nil {
		e.t.Errorf("%s: %v", request, err)
		return reply{}
	}
	req.Header.Set("X-OpenStack-Ironic-API-Version", fmt.Sprint("1.", version))
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	response, err := e.client.Do(req)
	if err != nil {
		e.t.Errorf("%s: %v", request, err)
		return reply{}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		e.t.Errorf("%s: %v", request, err)
	}
	return reply{response.StatusCode, response.Header, string(data)}
}

// at requires a status at one version.
func (e endpoint) at(version, status int, request, body string) reply {
	e.t.Helper()
	r := e.send(version, request, body)
	if r.status != status {
		e.t.Fatalf("%s %.200s at 1.%d: got %d %s, want %d", request, body, version, r.status, r.body, status)
	}
	return r
}

func (e endpoint) must(status int, request, body string) reply {
	e.t.Helper()
	return e.at(latest, status, request, body)
}

// await waits until a field has a value, and no operation holds the record.
func (e endpoint) await(path, field, value string) reply {
	e.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		r := e.at(96, http.StatusOK, "GET "+path, "")
		if r.text(field) == value && r.get("reservation") == nil {
			return r
		} else if time.Now().After(deadline) {
			e.t.Fatalf("the %s of %s did not become %s: %s", field, path, value, r.body)
		}
	}
}

// node creates a fake node with more members, and returns its UUID.
func (e endpoint) node(name, members string) string {
	e.t.Helper()
	return e.must(201, "POST /v1/nodes", `{"driver":"fake-hardware","name":"`+name+`"`+members+`}`).text("uuid")
}

func (e endpoint) provision(node, verb, state string) {
	e.t.Helper()
	e.must(202, "PUT /v1/nodes/"+node+"/states/provision", `{"target":"`+verb+`"}`)
	e.await("/v1/nodes/"+node, "provision_state", state)
}

func (e endpoint) power(node, state string) {
	e.t.Helper()
	e.must(202, "PUT /v1/nodes/"+node+"/states/power", `{"target":"`+state+`"}`)
	e.await("/v1/nodes/"+node, "power_state", state)
}

// available creates a node that can be allocated.
func (e endpoint) available(name, members string) string {
	e.t.Helper()
	id := e.node(name, members)
	e.provision(id, "manage", "manageable")
	e.provision(id, "provide", "available")
	e.power(id, "power off")
	return id
}

func set(path, value string) string {
	return `[{"op":"add","path":"` + path + `","value":` + value + `}]`
}

func unset(path string) string { return `[{"op":"remove","path":"` + path + `"}]` }
