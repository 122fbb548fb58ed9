package apply

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// The source in these tests is another Ingot, which serves Ironic's API.

func TestAnImportCanBeRepeated(t *testing.T) {
	old, s := start(t, ""), start(t, "")
	old.ingot(0, "apply -", fleet)
	old.ask("web1", "provision", "manage", "provide")
	old.ask("web1", "power", "power off")
	allocation := old.do(http.MethodPost, "/v1/allocations", `{"resource_class":"small"}`).Text("uuid")
	old.ask("web1", "provision", "active")
	command := "import --from " + old.URL

	s.ingot(0, command+" --dry-run", "", "Dry run: 10 to create")
	s.ingot(0, command, "", "10 created", "node web1: The secret driver_info.fake_password is masked", "runbook CUSTOM_A: It was left out")
	if web1 := s.get("nodes/web1"); web1.Text("provision_state") != "active" || web1.Text("allocation_uuid") != allocation ||
		web1.Text("maintenance") != "true" || s.driverInfo("web1").Has("fake_password") {
		t.Errorf("without its password, web1 is %s", web1)
	}
	s.ingot(0, command, "", "0 created, 0 changed, 10 unchanged")

	s.ingot(1, command+" --secrets -", "nodes: [{name: web1, provision_state: available}]", "A state can only come from Ironic")
	s.ingot(0, command+" --secrets -", "nodes: [{name: web1, driver_info: {fake_password: canary-1}}]\n"+fleet[strings.Index(fleet, "runbooks:"):],
		"maintenance: true -> false", "1 created, 1 changed")
	s.ingot(0, command, "", "0 created, 0 changed, 11 unchanged")
	if got := s.driverInfo("web1"); got != old.driverInfo("web1") {
		t.Errorf("driver_info is %s", got)
	}

	old.ingot(0, "apply -", "nodes: [{name: web1, volume_targets: [{volume_type: iscsi, volume_id: v, boot_index: 0, properties: {auth_password: canary}}]}]")
	s.ingot(0, command, "", "1 created", "volume_target", "The secret properties.auth_password is masked")
	old.ask("web1", "provision", "deleted")
	s.ingot(0, command, "", `provision_state: "active" -> "available"`)
	if left := s.get("allocations").Text("allocations") + s.get("volume/targets").Text("targets"); left != "[][]" {
		t.Errorf("an allocation or a volume outlived its instance: %s", left)
	}

	// From here on, the source is wrong to call the node available.
	s.ask("web1", "provision", "active")
	s.ingot(0, command, "", "node web1: Ingot has enrolled or worked on this node", "0 changed")
	if state := s.get("nodes/web1").Text("provision_state"); state != "active" {
		t.Errorf("a tenant's node became %s", state)
	}
}

// edited serves what a site does, with some words replaced.
func edited(t *testing.T, s site, edit func(r *http.Request, body string) string) string {
	target, _ := url.Parse(s.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		_ = r.Body.Close()
		r.Header.Del("Content-Length")
		if r.Body = io.NopCloser(strings.NewReader(edit(r.Request, string(body)))); r.Request.Method != http.MethodGet {
			t.Errorf("the source got a %s", r.Request.Method)
		}
		return err
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhatCannotBeImportedIsListed(t *testing.T) {
	old, s := start(t, ""), start(t, "")
	old.ingot(0, "apply -", "name,driver,mac\nbusy,fake-hardware,52:54:00:00:00:01\nidle,fake-hardware,52:54:00:00:00:02")
	old.ask("busy", "provision", "manage")
	from := func(pairs ...string) string {
		return "import --from " + edited(t, old, func(_ *http.Request, body string) string { return strings.NewReplacer(pairs...).Replace(body) })
	}
	s.ingot(1, from(`"manageable"`, `"clean wait"`, `"fake-hardware"`, `"snmp"`), "", `node busy: It is in the middle of an operation, in the state "clean wait"`, `node idle: There is no hardware type "snmp"`)
	s.ingot(1, from(`"driver_info":{}`, `"driver_info":{"content":"** Redacted - requires a permission. **"}`), "", "node idle: Ironic hides its driver_info")
	s.ingot(1, from()+" --skip bsy", "", "Ironic has no node bsy")
	s.ingot(1, "import --from "+edited(t, old, func(r *http.Request, body string) string {
		if r.URL.Query().Has("fields") {
			return strings.ReplaceAll(body, "manageable", "cleaning")
		}
		return body
	}), "", "node busy: It changed while Ironic was being read")
	if nodes := s.get("nodes").Text("nodes"); nodes != "[]" {
		t.Fatalf("a refused import stored %s", nodes)
	}
	s.ingot(0, from(`"manageable"`, `"clean wait"`, `"network_interface":"noop"`, `"network_interface":"neutron"`)+" --skip busy", "",
		"2 created", "node idle: Ingot has no network_interface neutron", "node idle: It is put in maintenance")

	for _, state := range []string{`"cleaning"`, `"sold"`, `""`} {
		body := `{"records":[{"kind":"node","fields":{"uuid":"6a9a47d5-1c7b-4f5e-9d0e-0d6f2a3c4b5e","driver":"ipmi","provision_state":` + state + `}}]}`
		if reply := s.do(http.MethodPost, "/ingot/v1/import", body); reply.Text("applied") != "false" {
			t.Errorf("the server took the state %s: %s", state, reply)
		}
	}
}

func TestPowerSyncSwitchesNoImportedMachine(t *testing.T) {
	// The machine runs, though its record says that it is off.
	var switched atomic.Int32
	bmc := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			switched.Add(1)
		}
		_, _ = io.WriteString(w, `{"@odata.id":"`+r.URL.Path+`","Id":"1","PowerState":"On","Systems":{"@odata.id":"/redfish/v1/Systems"},
			"Actions":{"#ComputerSystem.Reset":{"target":"/redfish/v1/Systems/1/Reset"}}}`)
	}))
	t.Cleanup(bmc.Close)
	s := start(t, "[conductor]\nsync_power_state_interval = 0.02")
	s.do(http.MethodPost, "/ingot/v1/import", `{"records":[{"kind":"node","fields":{"uuid":"6a9a47d5-1c7b-4f5e-9d0e-0d6f2a3c4b5e","name":"db",
		"driver":"redfish","provision_state":"active","power_state":"power off","driver_info":{"redfish_address":"`+bmc.URL+`",
		"redfish_system_id":"/redfish/v1/Systems/1","redfish_auth_type":"basic","redfish_username":"u","redfish_password":"p"}}}]}`)
	for deadline := time.Now().Add(time.Minute); s.get("nodes/db").Text("power_state") != "power on"; time.Sleep(10 * time.Millisecond) {
		if switched.Load() > 0 || time.Now().After(deadline) {
			t.Fatalf("%d commands were sent, and the node is %s", switched.Load(), s.get("nodes/db"))
		}
	}
	if n := s.get("nodes/db"); switched.Load() > 0 || n.Text("maintenance") != "true" {
		t.Errorf("%d commands were sent, and the node is %s", switched.Load(), n)
	}
}
