package policy

import "github.com/ingot-metal/ingot/internal/model/schema"

// Prefix starts the name of every rule that guards a request.
const Prefix = schema.RulePrefix

const inServiceProject = "project_name:%(config.service_project_name)s"

// Defaults returns the text of every rule: those that the resources declare,
// and those that Ironic defines for other rules to refer to.
func Defaults() map[string]string {
	rules := map[string]string{
		"service_role":        "role:service and " + inServiceProject,
		"admin_api":           "role:admin or role:administrator",
		"is_node_owner":       "project_id:%(node.owner)s",
		"is_node_lessee":      "project_id:%(node.lessee)s",
		"is_allocation_owner": "project_id:%(allocation.owner)s",
	}
	for name, text := range schema.DefaultRules() {
		rules[Prefix+name] = text
	}
	return rules
}
