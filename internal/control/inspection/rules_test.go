package inspection_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

const rulesPath = "/v1/inspection_rules"

func (r rig) rule(body model.Object, texts ...string) string {
	r.Helper()
	return rulesPath + "/" + r.ask("POST "+rulesPath, body, 201, texts...).Text("uuid")
}

func TestRuleRoutes(t *testing.T) {
	r := newRig(t, "")
	const acts model.Object = `{"actions":[{"op":"log","args":["x"]}]}`
	one := r.rule(acts, `"phase":"main"`, `"priority":0`, `"sensitive":false`, `"conditions":[]`, `"description":null`)
	r.rule(acts.Merge(`{"priority":7,"conditions":[{"op":"eq","args":["{item}",1],"loop":[1]}]}`), `"multiple":"any"`)
	for _, bad := range []model.Object{
		`{"actions":[]}`, `{"actions":null}`, `{"actions":{}}`, `{"actions":[null]}`, `{"priority":-1}`, `{"priority":10000}`, `{"phase":"early"}`, `{"scope":"x"}`,
		`{"actions":[{"op":"api-call","args":["x"]}]}`, `{"actions":[{"op":"set-port-attribute","args":["x","/node_uuid","y"]}]}`,
	} {
		r.ask("POST "+rulesPath, acts.Merge(bad), 400)
	}
	for _, field := range []string{"provision_state", "uuid", "power_state", "reservation", "driver_internal_info", "last_error", "agent"} {
		r.ask("POST "+rulesPath, model.Object(`{"actions":[{"op":"set-attribute","args":["/`+field+`","x"]}]}`), 400, field)
	}
	r.ask("GET "+rulesPath+"?sort_key=priority&sort_dir=desc&limit=1&phase=main", "", 200, `"priority":7`, `"next"`, "!actions")
	r.ask("GET "+rulesPath+"?phase=other", "", 200, `"inspection_rules":[]`)
	r.ask("GET "+rulesPath+"?sort_key=actions", "", 400)
	r.ask("PATCH "+one, `[{"op":"add","path":"/actions/-","value":{"op":"fail","args":["y"]}},{"op":"replace","path":"/priority","value":3}]`, 200, `"log"`, `"fail"`, `"priority":3`)
	r.ask("PATCH "+one, `[{"op":"replace","path":"/actions/0/op","value":"jump"}]`, 400)
	r.ask("DELETE "+one, "", 204)
	r.ask("GET "+one, "", 404)
}

func TestRulesKeepTheirSecrets(t *testing.T) {
	r := newRig(t, "")
	r.rule(`{"actions":[{"op":"set-attribute","args":["/driver_info/a_password","canary"]},
		{"op":"set-attribute","args":{"path":"{item[path]}","value":"{item[value]}"},"loop":[{"path":"/driver_info/b_password","value":"canary"}]}]}`, "!canary", "a_password")
	hidden := r.rule(`{"sensitive":true,"conditions":[{"op":"!eq","args":["canary",1]}],"actions":[{"op":"set-attribute","args":["/driver_info/ipmi_password","canary"]}]}`,
		`"actions":null`, `"conditions":null`)
	r.ask("GET "+rulesPath+"?detail=true", "", 200, "!canary")
	r.ask("GET "+rulesPath+"?fields=actions,conditions", "", 200, "!canary", "!ipmi_password")
	r.ask("PATCH "+hidden, `[{"op":"replace","path":"/sensitive","value":false}]`, 400)
	r.ask("PATCH "+hidden, `[{"op":"remove","path":"/sensitive"}]`, 400)
	r.ask("PATCH "+hidden, `[{"op":"replace","path":"/actions/0/args/0","value":"/extra/a"}]`, 400)
	r.ask("PATCH "+hidden, `[{"op":"replace","path":"/priority","value":9}]`, 200, "!canary")
	r.rule(`{"actions":[{"op":"set-attribute","args":["/extra/copy","{node.driver_info}"]}]}`)
	id := r.node("n", `{"driver_info":{"old_password":"canary0"}}`, macA)
	r.inspect("n", machine, lifecycle.Manageable)
	r.ask("GET /v1/nodes/n", "", 200, "!canary", `"copy":{"a_password":"******"`)
	info, err := r.Services.Store.Read(t.Context()).Reveal(id, store.DriverInfo, model.Object(r.ask("GET /v1/nodes/n", "", 200).Raw("driver_info")))
	if err != nil || info != `{"a_password":"canary","b_password":"canary","ipmi_password":"canary","old_password":"canary0"}` {
		t.Errorf("driver_info is %s, %v", info, err)
	}

	r.ask("PATCH "+hidden, `[{"op":"replace","path":"/actions","value":[{"op":"set-attribute","args":["/name","canary canary"]}]}]`, 200)
	r.inspect("n", machine, lifecycle.InspectFailed)
	r.ask("GET /v1/nodes/n/history?detail=true", "", 200, "!canary", "withheld")
	files, _ := filepath.Glob(filepath.Join(r.Dir, "ingot.db*"))
	for _, file := range files {
		if data, err := os.ReadFile(file); err != nil || bytes.Contains(data, []byte("canary")) {
			t.Errorf("%s holds the secret, or cannot be read: %v", file, err)
		}
	}
}

func TestRulesMayReadSecretsIfAllowed(t *testing.T) {
	r := newRig(t, "[inspection_rules]\nmask_secrets=sensitive")
	r.rule(`{"sensitive":true,"conditions":[{"op":"eq","args":["{node.driver_info[ipmi_password]}","calvin"]}],"actions":[{"op":"add-trait","args":["CUSTOM_WEAK"]}]}`)
	r.node("n", `{"driver_info":{"ipmi_password":"calvin"}}`, macA)
	r.inspect("n", machine, lifecycle.Manageable)
	r.ask("GET /v1/nodes/n", "", 200, "CUSTOM_WEAK", "!calvin")
}

func TestRulesWriteAsAPatchDoes(t *testing.T) {
	r := newRig(t, "[inspection_rules]\nbuilt_in_rules="+writeFile(t, `[{priority: -1, actions: [{op: extend-attribute, args: [/extra/by, file]}]}]`))
	r.node("taken", "")
	r.node("n", `{"resource_class":"old"}`, macB)
	r.rule(`{"actions":[{"op":"set-attribute","args":["/resource_class","cpus-{node.properties[cpus]}"]},{"op":"extend-attribute","args":["/extra/by","api"]},
		{"op":"set-port-attribute","args":["{plugin_data[macs][0]}","/physical_network","red"]},
		{"op":"extend-port-attribute","args":["` + macB + `","/extra/a",1]},{"op":"del-port-attribute","args":["` + macB + `","/extra/b"]},
		{"op":"set-plugin-data","args":["seen",true]}]}`)
	for action, want := range map[string]string{
		`"set-attribute","args":["/name","a b"]`:                                 "not a valid name",
		`"set-attribute","args":["/name","detail"]`:                              "reserved",
		`"set-attribute","args":["/name","taken"]`:                               "already exists",
		`"set-attribute","args":["/driver","ipmi"]`:                              "cannot change",
		`"set-attribute","args":["/protected",true]`:                             "can be protected only",
		`"set-attribute","args":["/properties",7]`:                               "properties",
		`"set-attribute","args":["{item}","active"],"loop":["/provision_state"]`: "cannot set the field provision_state",
		`"set-capability","args":["boot_mode","magic"]`:                          "neither uefi nor bios",
		`"add-trait","args":["lower"]`:                                           "not a trait",
		`"set-port-attribute","args":["` + macB + `","/name","a b"]`:             "not a valid name",
		`"set-port-attribute","args":["` + macC + `","/name","a"]`:               "port of this node",
	} {
		path := r.rule(model.Object(`{"actions":[{"op":` + action + `}]}`))
		r.inspect("n", machine, lifecycle.InspectFailed)
		r.ask("GET /v1/nodes/n", "", 200, want, `"resource_class":"old"`, "!cpu_arch")
		r.ask("GET /v1/ports", "", 200, "!"+macA)
		r.ask("DELETE "+path, "", 204)
	}
	r.inspect("n", machine, lifecycle.Manageable)
	r.ask("GET /v1/nodes/n", "", 200, `"resource_class":"cpus-4"`, `"by":["api","file"]`)
	r.ask("GET /v1/ports/detail", "", 200, `"physical_network":"red"`, `"extra":{"a":[1]}`)
	r.ask("GET /v1/nodes/n/inventory", "", 200, `"seen":true`)
}
