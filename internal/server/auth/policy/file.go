package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot-metal/ingot/internal/model"
)

// decodeRules refuses the ways in which YAML would silently lose a rule.
func decodeRules(data []byte) (map[string]string, error) {
	var nodes map[string]yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&nodes); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for {
		var more map[string]yaml.Node
		err := decoder.Decode(&more)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || len(more) > 0 {
			return nil, errors.New("it must be one YAML document")
		}
	}
	rules := map[string]string{}
	for name, node := range nodes {
		var text string
		if err := node.Decode(&text); err != nil {
			return nil, err
		}
		quoted := node.Kind == yaml.AliasNode || node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
		if text == "" && !quoted {
			return nil, fmt.Errorf(`the rule %s is empty; write "!" in quotes to allow nobody, or "@" to allow everybody`, name)
		}
		rules[name] = text
	}
	return rules, nil
}

// splitRules lists the rules that Ironic split off an older one. There, a file
// that changes only the older rule changes these too.
var splitRules = map[string]string{
	"node:get": "node:get:last_error node:get:reservation node:get:driver_internal_info node:get:driver_info node:history:get node:inventory:get",
	"node:update": `node:update:driver_info node:update:properties node:update:chassis_uuid node:update:instance_uuid node:update:lessee node:update:owner
		node:update:driver_interfaces node:update:network_data node:update:conductor_group node:update:name node:update:retired`,
	"node:set_maintenance": "node:set_boot_device",
	"node:set_power_state": "node:set_boot_mode node:set_secure_boot",
	"portgroup:get":        "portgroup:list portgroup:list_all",
	"volume:get":           "volume:list volume:list_all",
	"volume:update":        "volume:view_target_properties",
}

// inherit narrows the default of each split rule by the file's older rule. It never widens one.
func inherit(texts, overrides map[string]string) {
	for older, names := range splitRules {
		text, changed := overrides[Prefix+older]
		for name := range strings.FieldsSeq(names) {
			name = Prefix + name
			_, hasOwn := overrides[name]
			if changed && !hasOwn && !slices.Contains(tokenize(text), "rule:"+name) {
				texts[name] = fmt.Sprintf("(%s) and rule:%s", texts[name], Prefix+older)
			}
		}
	}
}

var (
	// idleRules are Ironic's rules that could only grant what Ingot grants nobody.
	idleRules = []string{"show_password", "show_instance_secrets", Prefix + "node:get:filter_threshold", Prefix + "allocation:create_pre_rbac"}
	// agentRules guard the routes that Ingot opens to every agent.
	agentRules = []string{Prefix + "driver:ipa_lookup", Prefix + "node:ipa_heartbeat", Prefix + "driver:ipa_continue_inspection"}
)

// checkUnused fails if a rule of the file that guards nothing was meant to forbid something.
func checkUnused(name string, overrides map[string]string, known []string) error {
	suggestion := model.Suggest(name, slices.Concat(known, idleRules, agentRules))
	switch {
	case slices.Contains(idleRules, name):
		return nil
	case slices.Contains(agentRules, name):
		if isPublic(overrides[name], overrides) {
			return nil
		}
		return fmt.Errorf("the rule %s cannot be enforced, as agents have no login; remove it", name)
	case slices.Contains([]string{"default", "public_api", "is_member", "is_observer", "is_admin"}, name):
		return nil // Ironic's files define these for other rules to refer to.
	case strings.Contains(name, ":") || suggestion != "":
		return fmt.Errorf("there is no rule %s, so it would restrict nothing.%s", name, suggestion)
	}
	return nil
}

func isPublic(text string, overrides map[string]string) bool {
	text = strings.TrimSpace(text)
	if text == "rule:public_api" {
		text = strings.TrimSpace(overrides["public_api"])
	}
	return text == "" || text == "@" || text == "is_public_api:True"
}
