package policy

import "strings"

// Prefix starts the name of every rule that guards a request.
const Prefix = "baremetal:"

const inServiceProject = "project_name:%(config.service_project_name)s"

func anyOf(checks ...string) string { return "(" + strings.Join(checks, ") or (") + ")" }

func system(role string) string { return "role:" + role + " and system_scope:all" }
func owner(role string) string  { return "role:" + role + " and project_id:%(node.owner)s" }
func lessee(role string) string { return "role:" + role + " and project_id:%(node.lessee)s" }

// Defaults returns the text of every rule. They grant what Ironic's do.
func Defaults() map[string]string {
	const trusted = "rule:service_role"
	var (
		systemReader = anyOf(system("reader"), system("service"), trusted)
		systemMember = anyOf(system("member"), trusted)
		// Services such as Nova act on any node, or on those of their own project.
		operator = anyOf(systemMember, system("service"), owner("service"))
	)
	rules := map[string]string{
		"service_role":        "role:service and " + inServiceProject,
		"admin_api":           "role:admin or role:administrator",
		"is_node_owner":       "project_id:%(node.owner)s",
		"is_node_lessee":      "project_id:%(node.lessee)s",
		"is_allocation_owner": "project_id:%(allocation.owner)s",
	}
	for text, names := range map[string]string{
		"role:reader or role:service": "node:list port:list portgroup:list volume:list allocation:list runbook:list certificate:list",
		systemReader: `node:list_all port:list_all portgroup:list_all volume:list_all allocation:list_all runbook:list_all
			shards:get chassis:get conductor:get deploy_template:get inspection_rule:get inspection_rule:list_all
			driver:get driver:get_properties driver:get_raid_logical_disk_properties metrics:get certificate:list_all cloud:any_project`,
		anyOf(systemReader, owner("reader"), owner("service"), lessee("reader")): `node:get node:get_states node:get_indicator_state
			node:vif:list node:traits:list node:bios:get node:firmware:get node:vmedia:get port:get portgroup:get volume:get certificate:get`,
		anyOf(systemReader, owner("reader"), owner("service")): `node:get:last_error node:get:reservation node:get:driver_internal_info
			node:get:driver_info node:history:get node:inventory:get`,
		anyOf(systemReader, "role:admin"): "volume:view_target_properties",

		anyOf(systemMember, system("service"), owner("member"), lessee("member")): `node:update node:update_extra node:set_power_state
			node:set_boot_mode node:set_secure_boot node:vmedia:attach node:vmedia:detach`,
		anyOf(operator, owner("member"), lessee("manager")): `node:update_instance_info node:validate node:set_maintenance
			node:clear_maintenance node:set_provision_state node:set_provision_state:clean_steps node:set_provision_state:service_steps
			node:vif:attach node:vif:detach volume:update`,
		anyOf(operator, owner("member")): `node:update:driver_info node:update:properties node:update:instance_uuid node:update:lessee
			node:update:network_data node:update:name node:update:retired node:set_indicator_state node:set_raid_state
			node:get_console node:set_console_state`,
		anyOf(operator, owner("manager"), lessee("manager")): "volume:create volume:delete",
		anyOf(systemMember, system("service")):               "node:update:networks",
		anyOf(operator, owner("manager")): `node:update:driver_interfaces node:get_boot_device node:set_boot_device node:inject_nmi
			node:traits:set node:traits:delete port:update portgroup:update`,
		systemMember: `node:update:owner node:update:conductor_group node:update:parent_node chassis:update
			allocation:create_restricted runbook:update:public runbook:update:owner`,

		anyOf(system("admin"), system("service"), owner("manager"), owner("service")): "port:create port:delete portgroup:create portgroup:delete",
		anyOf(system("admin"), system("service")):                                     "node:create",
		"role:member or role:service":                                                 "fleet:apply",
		"role:admin or role:service":                                                  "node:create:self_owned_node",
		owner("admin"):                                                                "node:delete:self_owned_node",
		system("admin"): `node:delete node:disable_cleaning node:update:chassis_uuid node:update:shard node:update:disable_power_off
			node:update_owner_provisioned node:vendor_passthru driver:vendor_passthru chassis:create chassis:delete events:post fleet:import
			deploy_template:create deploy_template:update deploy_template:delete
			inspection_rule:create inspection_rule:update inspection_rule:delete`,

		anyOf(systemReader, "role:reader and rule:is_allocation_owner"):                      "allocation:get",
		anyOf(systemMember, "role:member and rule:is_allocation_owner"):                      "allocation:update allocation:delete",
		anyOf(systemMember, "role:member"):                                                   "allocation:create",
		anyOf(systemReader, "role:service", "role:reader and project_id:%(runbook.owner)s"):  "runbook:get",
		anyOf(systemMember, "role:service", "role:manager and project_id:%(runbook.owner)s"): "runbook:update runbook:delete runbook:use",
		anyOf(systemMember, "role:service", "role:manager"):                                  "runbook:create",
	} {
		for name := range strings.FieldsSeq(names) {
			rules[Prefix+name] = text
		}
	}
	return rules
}
