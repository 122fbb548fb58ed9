package api

import "fmt"

// byRecord stands in place of a rule where the handler picks the rules by what
// the request would write.
const byRecord = "(by record)"

// entry is what guards and describes a route.
type entry struct {
	// rule lacks the prefix "baremetal:". It is empty for a public route.
	rule    string
	status  int
	summary string
	// body lists the members of a body that is not a record, as name:type. The
	// type is string if it is left out.
	body string
}

// catalogue has an entry for every route; ANY stands for each method.
func catalogue() map[string]entry {
	const (
		node  = "/v1/nodes/{ident}"
		order = "target configdrive:any clean_steps:array deploy_steps:array service_steps:array rescue_password disable_ramdisk:boolean runbook"
	)
	entries := map[string]entry{
		"GET /{$}":                                            {"", 200, "List the API's versions", ""},
		"GET /v1":                                             {"", 200, "List the resources of this version", ""},
		"GET /healthcheck":                                    {"", 200, "Check that the server can reach its database", ""},
		"GET /metrics":                                        {"metrics:get", 200, "Read metrics in Prometheus's format", ""},
		"GET /ingot/v1/openapi.json":                          {"node:list", 200, "Get this document", ""},
		"GET /v1/lookup":                                      {"", 200, "Find an agent's node; the first caller gets the token", ""},
		"POST /v1/heartbeat/{ident}":                          {"", 202, "Say that an agent is alive", "callback_url agent_token agent_version agent_verify_ca"},
		"POST /v1/continue_inspection":                        {"", 202, "Post inspection data", "inventory:object"},
		"POST /v1/continue":                                   {"", 200, "Post inspection data as to ironic-inspector", "inventory:object"},
		"GET /v1/introspection":                               {"node:list_all", 200, "List inspections as ironic-inspector does", ""},
		"GET /v1/introspection/{ident}":                       {"node:get:last_error", 200, "Get a node's inspection", ""},
		"GET /v1/introspection/{ident}/data":                  {"node:inventory:get", 200, "Get a node's inspection data", ""},
		"GET /v1/nodes":                                       {"node:list", 200, "List nodes", ""},
		"GET /v1/nodes/detail":                                {"node:list", 200, "List nodes in detail", ""},
		"POST /v1/nodes":                                      {byRecord, 201, "Enrol a node", ""},
		"GET /v1/nodes/validate":                              {"node:validate", 200, "Check the settings of the node named by the parameter node", ""},
		"GET " + node:                                         {"node:get", 200, "Get a node", ""},
		"PATCH " + node:                                       {byRecord, 200, "Change a node", ""},
		"DELETE " + node:                                      {"node:delete", 204, "Delete a node", ""},
		"GET " + node + "/traits":                             {"node:traits:list", 200, "List a node's traits", ""},
		"PUT " + node + "/traits":                             {"node:traits:set", 204, "Replace a node's traits", "traits:array"},
		"DELETE " + node + "/traits":                          {"node:traits:delete", 204, "Remove all of a node's traits", ""},
		"PUT " + node + "/traits/{trait}":                     {"node:traits:set", 204, "Add a trait", ""},
		"DELETE " + node + "/traits/{trait}":                  {"node:traits:delete", 204, "Remove a trait", ""},
		"GET " + node + "/children":                           {"node:get", 200, "List a node's children", ""},
		"PUT " + node + "/maintenance":                        {"node:set_maintenance", 202, "Begin maintenance", "reason"},
		"DELETE " + node + "/maintenance":                     {"node:clear_maintenance", 202, "End maintenance", ""},
		"GET " + node + "/states":                             {"node:get_states", 200, "Get a node's states", ""},
		"PUT " + node + "/states/power":                       {"node:set_power_state", 202, "Change power", "target timeout:integer"},
		"PUT " + node + "/states/provision":                   {"node:set_provision_state", 202, "Apply a provision verb", order},
		"GET " + node + "/states/console":                     {"node:get_console", 200, "Get the console", ""},
		"PUT " + node + "/states/console":                     {"node:set_console_state", 202, "Start or stop the console", "enabled:boolean"},
		"PUT " + node + "/states/boot_mode":                   {"node:set_boot_mode", 202, "Change the boot mode", "target"},
		"PUT " + node + "/states/secure_boot":                 {"node:set_secure_boot", 202, "Turn secure boot on or off", "target:boolean"},
		"PUT " + node + "/states/raid":                        {"node:set_raid_state", 204, "Set target_raid_config", "logical_disks:array"},
		"GET " + node + "/validate":                           {"node:validate", 200, "Check a node's settings", ""},
		"GET " + node + "/management/boot_device":             {"node:get_boot_device", 200, "Get the boot device", ""},
		"PUT " + node + "/management/boot_device":             {"node:set_boot_device", 204, "Set the boot device", "boot_device persistent:boolean"},
		"GET " + node + "/management/boot_device/supported":   {"node:get_boot_device", 200, "List the boot devices", ""},
		"PUT " + node + "/management/inject_nmi":              {"node:inject_nmi", 204, "Send a non-maskable interrupt", ""},
		"GET " + node + "/management/indicators":              {"node:get_indicator_state", 200, "List indicators", ""},
		"GET " + node + "/management/indicators/{indicator}":  {"node:get_indicator_state", 200, "Get an indicator", ""},
		"PUT " + node + "/management/indicators/{indicator}":  {"node:set_indicator_state", 204, "Set an indicator", "state"},
		"GET " + node + "/vmedia":                             {"node:vmedia:get", 200, "List virtual media", ""},
		"POST " + node + "/vmedia":                            {"node:vmedia:attach", 204, "Attach virtual media", "device_type image_url image_download_source"},
		"DELETE " + node + "/vmedia":                          {"node:vmedia:detach", 204, "Detach virtual media", ""},
		"GET " + node + "/bios":                               {"node:bios:get", 200, "List BIOS settings", ""},
		"GET " + node + "/bios/{setting}":                     {"node:bios:get", 200, "Get a BIOS setting", ""},
		"GET " + node + "/firmware":                           {"node:firmware:get", 200, "List firmware components", ""},
		"GET " + node + "/vendor_passthru/methods":            {"node:vendor_passthru", 200, "List a node's vendor methods", ""},
		"ANY " + node + "/vendor_passthru":                    {"node:vendor_passthru", 200, "Call the vendor method named by the parameter method", ""},
		"GET " + node + "/history":                            {"node:history:get", 200, "List a node's history", ""},
		"GET " + node + "/history/{event}":                    {"node:history:get", 200, "Get a history entry", ""},
		"GET " + node + "/inventory":                          {"node:inventory:get", 200, "Get the result of the last inspection", ""},
		"GET " + node + "/vifs":                               {"node:vif:list", 200, "List VIFs", ""},
		"POST " + node + "/vifs":                              {"node:vif:attach", 204, "Attach a VIF", "id port_uuid portgroup_uuid"},
		"DELETE " + node + "/vifs/{vif}":                      {"node:vif:detach", 204, "Detach a VIF", ""},
		"GET " + node + "/ports":                              {"port:list", 200, "List a node's ports", ""},
		"GET " + node + "/ports/detail":                       {"port:list", 200, "List a node's ports in detail", ""},
		"GET " + node + "/portgroups":                         {"portgroup:list", 200, "List a node's port groups", ""},
		"GET " + node + "/portgroups/detail":                  {"portgroup:list", 200, "List a node's port groups in detail", ""},
		"GET " + node + "/volume":                             {"volume:list", 200, "Link to a node's volume resources", ""},
		"GET " + node + "/volume/connectors":                  {"volume:list", 200, "List a node's volume connectors", ""},
		"GET " + node + "/volume/targets":                     {"volume:list", 200, "List a node's volume targets", ""},
		"GET " + node + "/allocation":                         {"allocation:get", 200, "Get a node's allocation", ""},
		"DELETE " + node + "/allocation":                      {"allocation:delete", 204, "Delete a node's allocation", ""},
		"GET /ingot" + node + "/steps":                        {"node:get", 200, "List the steps that a node offers", ""},
		"POST /ingot" + node + "/plan":                        {"node:set_provision_state", 200, "Show what a provision request would run", order},
		"POST /ingot" + node + "/plan/run":                    {"node:set_provision_state", 202, "Apply a provision verb, unless the node or its plan has changed", order + " digest"},
		"POST /ingot" + node + "/confirm":                     {"node:update:instance_uuid", 204, "Say that a restored or imported record is true", ""},
		"GET /ingot" + node + "/why":                          {"node:get:last_error", 200, "Say what a node is waiting for", ""},
		"GET /ingot" + node + "/console":                      {"node:get_console", 101, "Carry the serial line over a WebSocket", ""},
		"GET /ingot" + node + "/sensors":                      {"node:inventory:get", 200, "Get the last sensor readings", ""},
		"GET /ingot" + node + "/progress":                     {"node:get:driver_internal_info", 200, "Show the steps of the work under way", ""},
		"GET /ingot" + node + "/actions":                      {"node:get", 200, "List what the caller can do to a node now", ""},
		"GET /ingot" + node + "/events":                       {"node:get", 200, "Follow a node's changes, as server-sent events", ""},
		"GET /ingot/v1/events":                                {"node:list", 200, "Follow the changes of all nodes, as server-sent events", ""},
		"POST /ingot/v1/apply":                                {"fleet:apply", 200, "Create or change many records, all or none", "records:array dry_run:boolean"},
		"POST /ingot/v1/import":                               {"fleet:import", 200, "Store the records of another service, with their states", "records:array dry_run:boolean"},
		"GET /ingot/v1/summary":                               {"node:list", 200, "Count the nodes by state", ""},
		"GET /ingot/v1/nodes":                                 {"node:list", 200, "Search the nodes", ""},
		"GET /ingot/v1/certificates":                          {"certificate:list", 200, "List erase certificates", ""},
		"GET /ingot/v1/certificates/{ident}":                  {"certificate:get", 200, "Get a signed erase certificate", ""},
		"GET /ingot/v1/certificate_key":                       {"certificate:list", 200, "Get the public key of erase certificates", ""},
		"GET /v1/ports/detail":                                {"port:list", 200, "List ports in detail", ""},
		"GET /v1/portgroups/detail":                           {"portgroup:list", 200, "List port groups in detail", ""},
		"GET /v1/portgroups/{ident}/ports":                    {"port:list", 200, "List the ports of a group", ""},
		"GET /v1/portgroups/{ident}/ports/detail":             {"port:list", 200, "List the ports of a group in detail", ""},
		"GET /v1/chassis/detail":                              {"chassis:get", 200, "List chassis in detail", ""},
		"GET /v1/chassis/{ident}/nodes":                       {"chassis:get", 200, "List the nodes of a chassis", ""},
		"GET /v1/chassis/{ident}/nodes/detail":                {"chassis:get", 200, "List the nodes of a chassis in detail", ""},
		"GET /v1/volume":                                      {"volume:list", 200, "Link to the volume resources", ""},
		"GET /v1/runbooks/{ident}/traits":                     {"runbook:get", 200, "List a runbook's traits", ""},
		"PUT /v1/runbooks/{ident}/traits":                     {"runbook:update", 204, "Replace a runbook's traits", "traits:array"},
		"DELETE /v1/runbooks/{ident}/traits":                  {"runbook:update", 204, "Remove all of a runbook's traits", ""},
		"PUT /v1/runbooks/{ident}/traits/{trait}":             {"runbook:update", 204, "Add a trait", ""},
		"DELETE /v1/runbooks/{ident}/traits/{trait}":          {"runbook:update", 204, "Remove a trait", ""},
		"GET /v1/conductors":                                  {"conductor:get", 200, "List servers", ""},
		"GET /v1/conductors/{ident}":                          {"conductor:get", 200, "Get a server", ""},
		"GET /v1/shards":                                      {"shards:get", 200, "List shards", ""},
		"POST /v1/events":                                     {"events:post", 204, "Post network events", "events:array"},
		"GET /v1/drivers":                                     {"driver:get", 200, "List hardware types", ""},
		"GET /v1/drivers/{name}":                              {"driver:get", 200, "Get a hardware type", ""},
		"GET /v1/drivers/{name}/properties":                   {"driver:get_properties", 200, "List the keys of driver_info", ""},
		"GET /v1/drivers/{name}/raid/logical_disk_properties": {"driver:get_raid_logical_disk_properties", 200, "List the keys of a logical disk", ""},
		"GET /v1/drivers/{name}/vendor_passthru/methods":      {"driver:vendor_passthru", 200, "List a hardware type's vendor methods", ""},
		"ANY /v1/drivers/{name}/vendor_passthru":              {"driver:vendor_passthru", 200, "Call the vendor method named by the parameter method", ""},
	}
	for _, r := range []struct{ path, noun, kind, list, create string }{
		{"ports", "port", "port", "list", byRecord},
		{"portgroups", "port group", "portgroup", "list", byRecord},
		{"volume/connectors", "volume connector", "volume", "list", byRecord},
		{"volume/targets", "volume target", "volume", "list", byRecord},
		{"allocations", "allocation", "allocation", "list", "allocation:create"},
		{"runbooks", "runbook", "runbook", "list", "runbook:create"},
		{"chassis", "chassis", "chassis", "get", "chassis:create"},
		{"deploy_templates", "deploy template", "deploy_template", "get", "deploy_template:create"},
		{"inspection_rules", "inspection rule", "inspection_rule", "list_all", "inspection_rule:create"},
	} {
		all, one := " /v1/"+r.path, " /v1/"+r.path+"/{ident}"
		entries["GET"+all] = entry{r.kind + ":" + r.list, 200, "List each " + r.noun, ""}
		entries["POST"+all] = entry{r.create, 201, "Create one " + r.noun, ""}
		entries["GET"+one] = entry{r.kind + ":get", 200, "Get one " + r.noun, ""}
		entries["PATCH"+one] = entry{r.kind + ":update", 200, "Change one " + r.noun, ""}
		entries["DELETE"+one] = entry{r.kind + ":delete", 204, "Delete one " + r.noun, ""}
	}
	return entries
}

// catalogued gives each route its entry. A route with no rule to guard it is a
// bug that must not be served.
func catalogued(routes []route) []route {
	entries := catalogue()
	for i, r := range routes {
		e, found := entries[r.method+" "+r.path]
		if !found {
			e, found = entries["ANY "+r.path]
		}
		if !found || (e.rule == "") != (r.audience == anyone) {
			panic(fmt.Sprintf("api: %s %s has no fitting entry in the catalogue", r.method, r.path))
		}
		routes[i].entry = e
	}
	return routes
}
