package inspection_test

import (
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	callback  = "POST /v1/continue_inspection"
	maskedKey = `"agent_token":"******"`
)

func TestLookupNeverGuesses(t *testing.T) {
	r := newRig(t, "[inspector]\nadd_ports=disabled")
	byPort := r.node("port", "", macA)
	r.ask(callback, machine, 404)
	r.ask("POST /v1/continue", machine, 404)
	byBMC := r.node("bmc", `{"driver_info":{"redfish_address":"https://192.0.2.9:8443/redfish"}}`)
	r.node("twin", `{"driver_info":{"ipmi_address":"192.0.2.9"}}`, macB)
	r.node("blade", `{"driver_info":{"ipmi_address":"192.0.2.9","ipmi_bridging":"single"}}`)
	for _, name := range []string{"port", "bmc", "twin", "blade"} {
		r.move(name, "inspect", lifecycle.InspectWait)
	}
	with := func(mac string) model.Object {
		return withInventory(machine, model.Object(`{"boot":{},"interfaces":[{"name":"e","mac_address":"`+mac+`"}]}`))
	}
	r.ask(callback, withInventory(machine, `{"bmc_address":"0.0.0.0"}`), 404) // The ports are two nodes'.
	r.ask(callback, with(macC), 404)                                          // So is the BMC.
	r.ask(callback, with(macA), 404)                                          // The port is one's, and the BMC others'.
	r.ask(callback+"?node_uuid="+byBMC, with(macA), 404)
	r.ask(callback, with(macB), 202, "!"+maskedKey)
	r.await("twin", lifecycle.Manageable)
	r.ask(callback, with(macC), 202, byBMC)
	r.ask(callback, withInventory(with(macA), `{"bmc_address":"0.0.0.0"}`), 202, byPort)
}

func TestSharedMACsAreLeftOut(t *testing.T) {
	const shared = "fa:00:00:00:00:01"
	r := newRig(t, "[inspector]\nadd_ports=all")
	for name, mac := range map[string]string{"a": macA, "b": macB} {
		r.node(name, "", mac)
		r.inspect(name, withInventory(machine, model.Object(`{"system_vendor":{"manufacturer":"HPE"},
			"interfaces":[{"name":"e","mac_address":"`+mac+`"},{"name":"usb0","mac_address":"`+shared+`"}]}`)), lifecycle.Manageable)
	}
	r.ask("GET /v1/ports", "", 200, "!"+shared)
	r.node("vm", "", "fa:16:3e:00:00:01")
	r.inspect("vm", withInventory(machine, `{"interfaces":[{"name":"e","mac_address":"fa:16:3e:00:00:01"}]}`), lifecycle.Manageable)
}

func TestDiscovery(t *testing.T) {
	newRig(t, "").ask(callback, machine, 404)

	r := newRig(t, "[auto_discovery]\nenabled=true\ndriver=fake-hardware\nmax_enrolled=2")
	r.rule(`{"conditions":[{"op":"is-true","args":["{plugin_data[auto_discovered]}"]}],"actions":[{"op":"set-attribute","args":["/driver","ipmi"]},
		{"op":"set-attribute","args":["/driver_info",{"ipmi_address":"{inventory[bmc_address]}","ipmi_password":"canary"}]}]}`)
	r.rule(`{"conditions":[{"op":"eq","args":["{inventory[hostname]}","stranger"]}],"actions":[{"op":"fail","args":["not ours"]}]}`)
	r.ask(callback, withInventory(machine, `{"hostname":"stranger"}`), 404, "!not ours")
	r.ask(callback+"?node_uuid=11111111-1111-1111-1111-111111111111", machine, 404)
	r.ask("POST /v1/continue", machine, 404)
	r.ask("GET /v1/nodes", "", 200, `"nodes":[]`)

	id := r.ask(callback, machine, 202, maskedKey, "!canary").Object("node").Text("uuid")
	r.ask("GET /v1/nodes/"+id, "", 200, `"provision_state":"enroll"`, `"power_interface":"ipmitool"`, `"cpus":4`, `"ipmi_address":"192.0.2.9"`, "!canary")
	r.ask("GET /v1/nodes/"+id+"/ports", "", 200, macA)
	r.ask("GET /v1/nodes/"+id+"/inventory", "", 200, `"auto_discovered":true`)
	r.ask(callback, machine, 404)
	other := func(mac, bmc string) model.Object {
		return withInventory(machine, model.Object(`{"boot":{},"bmc_address":"`+bmc+`","interfaces":[{"name":"e","mac_address":"`+mac+`"}]}`))
	}
	r.ask(callback, other(macB, "192.0.2.9"), 404)
	r.ask(callback, other(macB, "192.0.2.90"), 202)
	r.ask(callback, other(macC, "192.0.2.91"), 404)
}

func TestDiscoveryKeepsAFastTrackAgent(t *testing.T) {
	r := newRig(t, "[auto_discovery]\nenabled=true\ndriver=fake-hardware\n[deploy]\nfast_track=true")
	r.ask(callback, machine, 202, "!"+maskedKey)
	r.ask("GET /v1/lookup?addresses="+macA, "", 200, maskedKey)
}

func TestInspectorRoutes(t *testing.T) {
	r := newRig(t, "[deploy]\nfast_track=true")
	id, idle := r.node("n", "", macA), r.node("idle", "")
	r.ask("GET /v1/introspection/n", "", 404)
	r.ask("GET /v1/introspection/n/data", "", 404)
	r.move("n", "inspect", lifecycle.InspectWait)
	r.ask("GET /v1/introspection/n", "", 200, `"state":"waiting"`, `"finished":false`, `"started_at":"2`)
	r.ask("POST /v1/continue", `{"inventory":{}}`, 400)
	if reply := r.ask("POST /v1/continue", machine, 200); reply.JSON() != `{"uuid":"`+id+`"}` {
		t.Errorf("the reply is %s", reply)
	}
	r.await("n", lifecycle.Manageable)
	r.ask("GET /v1/nodes/n", "", 200, "!agent_secret_token", `"cpus":4`)
	r.ask("GET /v1/introspection?limit=5", "", 200, id, "!"+idle, `"state":"finished"`, `"error":null`)
	r.ask("GET /v1/introspection?marker="+id, "", 200, `"introspection":[]`)
	r.ask("GET /v1/introspection?limit=0", "", 400)
	r.ask("GET /v1/introspection/n/data", "", 200, `"inventory":{`, `"cpus":4`, `"interfaces":{"eth0"`)
	r.inspect("n", machine.With("error", "broke"), lifecycle.InspectFailed)
	r.ask("GET /v1/introspection/n", "", 200, `"state":"error"`, `"finished":true`, "broke")
}

func TestActiveNodesNeedPermission(t *testing.T) {
	for conf, status := range map[string]int{"": 404, "[processing]\npermit_active_introspection=true": 200} {
		r := newRig(t, conf)
		r.rule(`{"actions":[{"op":"add-trait","args":["CUSTOM_X"]}]}`)
		r.node("n", "", macB)
		r.ask("POST /v1/continue", machine, 404)
		r.move("n", "adopt", lifecycle.Active)
		node, ports := r.ask("GET /v1/nodes/n", "", 200), r.ask("GET /v1/ports/detail", "", 200)
		r.ask(callback, machine, 404)
		r.ask("POST /v1/continue", machine, status, "!token")
		r.ask("GET /v1/nodes/n/inventory", "", status)
		r.ask("GET /v1/lookup?addresses="+macB, "", 404)
		r.ask("GET /v1/nodes/n", "", 200, string(node))
		r.ask("GET /v1/ports/detail", "", 200, string(ports))
	}
}
