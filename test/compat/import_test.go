//go:build peers

package compat

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/cli"
	"github.com/ingot-metal/ingot/internal/store"
)

// fillForImport gives Ironic a record of each kind, and nodes in several states.
func fillForImport(ironic endpoint) {
	create := func(collection, body string) string {
		return ironic.at(96, 201, "POST /v1/"+collection, body).text("uuid")
	}
	path := func(node string) string { return "/v1/nodes/" + node }
	node := func(name, members string, verbsAndStates ...string) string {
		id := create("nodes", `{"driver":"fake-hardware","name":"`+name+`"`+members+`}`)
		for pair := range slices.Chunk(verbsAndStates, 2) {
			ironic.at(96, 202, "PUT "+path(id)+"/states/provision", `{"target":"`+pair[0]+`"}`)
			ironic.await(path(id), "provision_state", pair[1])
		}
		return id
	}
	power := func(id, state string) {
		ironic.at(96, 202, "PUT "+path(id)+"/states/power", `{"target":"`+state+`"}`)
		ironic.await(path(id), "power_state", state)
	}
	provided := []string{"manage", "manageable", "provide", "available"}

	chassis := create("chassis", `{"description":"Rack 4","extra":{"row":2}}`)
	// Nothing calls the BMC of a node in the state enroll.
	create("nodes", `{"driver":"ipmi","name":"enrolled","driver_info":{"ipmi_address":"127.0.0.1","ipmi_username":"root","ipmi_password":"canary"}}`)
	managed := node("managed", `,"chassis_uuid":"`+chassis+`","properties":{"cpus":64}`, "manage", "manageable")
	group := create("portgroups", `{"node_uuid":"`+managed+`","name":"bond0","address":"52:54:00:00:00:10","mode":"802.3ad"}`)
	create("ports", `{"node_uuid":"`+managed+`","address":"52:54:00:00:00:01","portgroup_uuid":"`+group+`"}`)
	ironic.at(96, 204, "PUT "+path(managed)+"/traits", `{"traits":["CUSTOM_A"]}`)
	ironic.at(96, 202, "PUT "+path(managed)+"/maintenance", `{"reason":"a fan"}`)
	node("dpu", `,"parent_node":"`+managed+`"`)
	ironic.at(96, 200, "PATCH "+path(node("retired", "", "manage", "manageable")), set("/retired", "true"))
	power(node("free", "", provided...), "power off")
	node("rescued", "", append(provided, "active", "active")...)
	ironic.at(96, 202, "PUT /v1/nodes/rescued/states/provision", `{"target":"rescue","rescue_password":"canary"}`)
	ironic.await(path("rescued"), "provision_state", "rescue")

	tenant := node("tenant", `,"resource_class":"large"`, provided...)
	power(tenant, "power on")
	create("ports", `{"node_uuid":"`+tenant+`","address":"52:54:00:00:00:02","pxe_enabled":false,"local_link_connection":{"switch_id":"0a:00:00:00:00:01","port_id":"eth1"}}`)
	create("volume/connectors", `{"node_uuid":"`+tenant+`","type":"iqn","connector_id":"iqn.2026-01.com.example:a"}`)
	create("volume/targets", `{"node_uuid":"`+tenant+`","volume_type":"iscsi","volume_id":"v1","boot_index":0,"properties":{"lun":1}}`)
	ironic.await("/v1/allocations/"+create("allocations", `{"name":"db","resource_class":"large"}`), "state", "active")
	ironic.await("/v1/allocations/"+create("allocations", `{"resource_class":"none"}`), "state", "error")
	ironic.at(96, 202, "PUT "+path(tenant)+"/states/provision", `{"target":"active"}`)
	ironic.await(path(tenant), "provision_state", "active")
	ironic.at(96, 200, "PATCH "+path(tenant), set("/protected", "true"))

	create("runbooks", `{"name":"CUSTOM_A","steps":[{"interface":"bios","step":"factory_reset","args":{},"order":1}]}`)
	create("deploy_templates", `{"name":"CUSTOM_A","steps":[{"interface":"bios","step":"factory_reset","args":{"a":1},"priority":7}]}`)
}

// listings returns every field of every record, by collection, UUID and name.
func listings(e endpoint) map[string]any {
	all := map[string]any{}
	for _, list := range strings.Fields(`chassis?detail=true nodes?detail=true&include_children=true portgroups?detail=true ports?detail=true
		volume/connectors?detail=true volume/targets?detail=true allocations runbooks?detail=true deploy_templates?detail=true`) {
		path, _, _ := strings.Cut(list, "?")
		for _, item := range e.at(96, 200, "GET /v1/"+list, "").list(strings.TrimPrefix(path, "volume/")) {
			record := item.(map[string]any)
			if record["parent_node"] == record["uuid"] {
				record["parent_node"] = nil // Ironic 29 makes a patched node its own parent.
			}
			for name, value := range record {
				// These are links, or tell of the service and not of the machine.
				if !slices.Contains(strings.Fields("links ports portgroups states volume nodes created_at updated_at conductor reservation driver_internal_info"), name) {
					all[fmt.Sprint(path, " ", record["uuid"], " ", name)] = value
				}
			}
		}
	}
	return all
}

// importFrom runs `ingot import`, which must succeed, print no secret, and print each of want.
func importFrom(ironic, ingot endpoint, flags []string, stdin string, want ...string) {
	ironic.t.Helper()
	var out strings.Builder
	root := cli.New()
	root.SetArgs(append([]string{"import", "--from", ironic.url, "--url", ingot.url}, flags...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	if code := cli.Execute(ironic.t.Context(), root); code != 0 || strings.Contains(out.String(), "canary") ||
		slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(out.String(), part) }) {
		ironic.t.Fatalf("exit code %d; want %q in:\n%s", code, want, &out)
	}
}

func TestImportFromMariaDBWithNoPasswordTyped(t *testing.T) {
	conf := startMariaDB(t)
	ironic := startIronicWith(t, conf)
	ingot, server := startIngot(t, "")
	fillForImport(ironic)
	ironic.at(96, 201, "POST /v1/runbooks", `{"name":"CUSTOM_B","steps":[{"interface":"bios","step":"factory_reset","args":{"password":"canary"},"order":1}]}`)
	ironic.at(96, 201, "POST /v1/inspection_rules", `{"sensitive":true,"conditions":[],"actions":[{"op":"set-attribute","args":["/driver_info/ipmi_password","canary"]}]}`)
	// Nothing listens on that port, and the failure leaves an entry in the history.
	ironic.at(96, 201, "POST /v1/nodes", `{"driver":"redfish","name":"failed","driver_info":{"redfish_address":"http://127.0.0.1:1","redfish_auth_type":"basic"}}`)
	ironic.at(96, 202, "PUT /v1/nodes/failed/states/provision", `{"target":"manage"}`)
	ironic.await("/v1/nodes/failed", "provision_state", "enroll")
	theirs := ironic.at(96, 200, "GET /v1/nodes/failed/history?detail=true", "").list("history")[0].(map[string]any)
	sql := peer(t, "run", "mariadb", "--no-defaults", "--socket", filepath.Join(filepath.Dir(conf), "mysql.sock"), "ironic", "-e",
		`INSERT INTO node_inventory (created_at, version, node_id, inventory_data, plugin_data)
		SELECT NOW(), '1.0', id, '{"hostname":"seen"}', '{}' FROM nodes WHERE name = 'managed'`)
	if out, err := sql.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	flags := []string{"--from-config", conf}
	importFrom(ironic, ingot, flags, "", "20 created", "Inventories copied: 1.")
	importFrom(ironic, ingot, flags, "", "0 created, 0 changed, 20 unchanged", "History entries copied: 0. Inventories copied: 0.")

	m, err := server.Services.Machines.Load(t.Context(), "enrolled")
	if err != nil || m.Target.Info.Text("ipmi_password") != "canary" || m.Node.Maintenance {
		t.Errorf("the node lacks its password, or is in maintenance: %v", err)
	}
	r := server.Services.Store.Read(t.Context())
	runbook, runbookErr := store.Runbooks.Get(r, "CUSTOM_B")
	rules, rulesErr := store.InspectionRules.Where(r)
	if err := errors.Join(runbookErr, rulesErr); err != nil {
		t.Fatal(err)
	}
	if got := runbook.Steps[0].Args.Text("password") + string(rules[0].Actions[0].Args); strings.Count(got, "canary") != 2 {
		t.Errorf("the runbook and the rule hold %s", got)
	}
	ours := ingot.must(200, "GET /v1/nodes/failed/history?detail=true", "").list("history")[0].(map[string]any)
	ours["created_at"] = strings.Replace(ours["created_at"].(string), ".000000", "", 1)
	for _, field := range []string{"uuid", "severity", "event", "created_at"} {
		if ours[field] != theirs[field] {
			t.Errorf("the first entry's %s is %v, not %v", field, ours[field], theirs[field])
		}
	}
	if inventory := ingot.must(200, "GET /v1/nodes/managed/inventory", "").body; !strings.Contains(inventory, `"seen"`) {
		t.Errorf("the inventory is %s", inventory)
	}
}

func TestImportFromSQLite(t *testing.T) {
	dir := t.TempDir()
	conf := filepath.Join(dir, "ironic.conf")
	if err := os.WriteFile(conf, []byte("[database]\nconnection = sqlite:///"+dir+"/ironic.db\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ironic := startIronicWith(t, conf)
	ingot, _ := startIngot(t, "")
	ironic.at(96, 201, "POST /v1/nodes", `{"driver":"ipmi","name":"n","driver_info":{"ipmi_password":"canary"}}`)
	importFrom(ironic, ingot, []string{"--from-config", conf}, "", `driver_info.ipmi_password: "******"`, "1 created")
}

func TestImportOfARealIronic(t *testing.T) {
	ironic := startIronic(t)
	ingot, _ := startIngot(t, "")
	fillForImport(ironic)
	run := func(secrets string, want ...string) {
		t.Helper()
		importFrom(ironic, ingot, []string{"--secrets", "-"}, secrets, want...)
	}
	before := listings(ironic)
	const rescued = "name,ipmi_password,instance_info.rescue_password,instance_info.hashed_rescue_password\nrescued,,canary,canary\n"
	run(rescued, "17 created", "node enrolled: The secret driver_info.ipmi_password is masked")
	run(rescued+"enrolled,canary", "0 created, 1 changed, 16 unchanged")
	run(rescued, "0 created, 0 changed, 17 unchanged")

	theirs, ours := listings(ironic), listings(ingot)
	if !reflect.DeepEqual(before, theirs) {
		t.Error("the import changed Ironic")
	}
	for _, key := range slices.Sorted(maps.Keys(theirs)) {
		if value, listed := ours[key]; !listed || !reflect.DeepEqual(value, theirs[key]) {
			t.Errorf("%s: Ironic lists %#v, Ingot %#v", key, theirs[key], value)
		}
	}
	if len(ours) != len(theirs) {
		t.Errorf("Ironic lists %d values, Ingot %d", len(theirs), len(ours))
	}
	t.Logf("compared %d values", len(theirs))

	// The imported nodes go on with their lives.
	ingot.provision("free", "active", "active")
	ingot.provision("rescued", "unrescue", "active")
	ingot.must(200, "PATCH /v1/nodes/tenant", set("/protected", "false"))
	ingot.provision("tenant", "deleted", "available")
	ingot.must(404, "GET /v1/allocations/db", "")
}
