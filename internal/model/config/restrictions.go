package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ingot-metal/ingot/internal/model"
)

// A restriction is an option of Ironic that can forbid something, and that
// Ingot does not enforce. With such a value the server does not start.
type restriction struct {
	forbids func(value string) bool
	instead string
}

const cannotLimitTLS = "Ingot speaks TLS 1.2 and 1.3 there, with Go's choice of ciphers."

// restrictions are keyed by group.option, in lower case.
var restrictions = map[string]restriction{
	"api.enable_ramdisk_endpoints":           {isOff, "Ingot always serves the agent's routes; block them in a proxy."},
	"api.project_admin_can_manage_own_nodes": {isOff, `Set the policy rules baremetal:node:create:self_owned_node and baremetal:node:delete:self_owned_node to "!".`},
	"api.disallowed_enrollment_boot_modes":   {isSet, "Ingot accepts every boot mode."},
	"api.middleware":                         {isSet, "Ingot loads no WSGI middleware."},
	"api.network_data_schema":                {isOtherFile("network-data-schema.json"), "Ingot has its own checks of network_data."},
	"api.max_json_body_depth":                {isBelow(25), "Ingot's limits on requests are fixed."},
	"api.max_json_body_size":                 {isBelow(1024), "Ingot's limits on requests are fixed."},
	"api.max_json_body_size_provision":       {isBelow(65536), "Ingot's limits on requests are fixed."},
	"api.max_json_body_size_inspection":      {isBelow(16384), "Ingot's limits on requests are fixed."},

	"api.tls_ciphers":                       {isSet, cannotLimitTLS},
	"agent.tls_ciphers":                     {isSet, cannotLimitTLS},
	"agent.tls_minimum_version":             {isOtherThan("1.2"), cannotLimitTLS},
	"default.webserver_tls_ciphers":         {isSet, cannotLimitTLS},
	"default.webserver_tls_minimum_version": {isOtherThan("1.2"), cannotLimitTLS},
	"ssl.ciphers":                           {isSet, cannotLimitTLS},
	"ssl.version":                           {isSet, "Use [api]tls_minimum_version."},
	"ssl.ca_file":                           {isSet, "Ingot asks clients for no certificate."},
	"agent.verify_ca":                       {isPath, "Ingot trusts the certificate that an agent sends with its token."},

	"conductor.allow_deleting_available_nodes":     {isOff, "Ingot lets an available node be deleted."},
	"conductor.allow_provisioning_in_maintenance":  {isOff, "Ingot does not abort work when a node enters maintenance."},
	"conductor.disallowed_deployment_boot_modes":   {isSet, "Ingot deploys in every boot mode."},
	"conductor.permitted_image_formats":            {lacks("raw", "qcow2", "iso"), "Ingot accepts raw, qcow2 and iso images."},
	"conductor.conductor_always_validates_images":  {isOn, "Only the agent looks into an image from a URL."},
	"conductor.disable_support_for_checksum_files": {isOn, "Ingot accepts the URL of a checksum file."},
	"conductor.disable_zstandard_decompression":    {isOn, "Ingot's agent unpacks compressed images."},
	"conductor.enable_trait_based_networking":      {isOn, "Ingot does not choose a node's ports by its traits."},

	"default.ignore_project_check_for_admin_tasks": {isOff, "The policy rule baremetal:cloud:any_project says who may use every image."},
	"keystone_authtoken.enforce_token_bind":        {isOtherThan("permissive", "disabled"), "Ingot does not check what a token is bound to."},
	"oslo_policy.policy_dirs":                      {isOtherThan("policy.d"), "Put all rules in [oslo_policy]policy_file."},
}

// guardOptions are Ingot's options that a misspelling would silently turn off.
var guardOptions = []string{
	"default.auth_strategy", "default.enabled_hardware_types", "oslo_policy.policy_file", "ingot.user_roles", "ingot.generate_login",
	"api.enable_ssl_api", "api.tls_minimum_version", "api.disallow_clean_steps", "api.disallow_deploy_steps", "api.disallow_service_steps",
	"conductor.file_url_allowed_paths", "agent.allow_md5_checksum",
}

func isSet(value string) bool { return value != "" }

// isOn and isOff are both true of a value that cannot be read.
func isOn(value string) bool {
	on, err := model.ParseBool(value)
	return on || err != nil
}

func isOff(value string) bool {
	on, err := model.ParseBool(value)
	return !on || err != nil
}

func isPath(value string) bool {
	_, err := model.ParseBool(value)
	return value != "" && err != nil
}

func isOtherThan(harmless ...string) func(string) bool {
	return func(value string) bool { return value != "" && !slices.Contains(harmless, value) }
}

func isOtherFile(name string) func(string) bool {
	return func(value string) bool { return value != "" && filepath.Base(value) != name }
}

func isBelow(ironicDefault int) func(string) bool {
	return func(value string) bool {
		n, err := strconv.Atoi(value)
		return err != nil || n < ironicDefault
	}
}

func lacks(needed ...string) func(string) bool {
	return func(value string) bool {
		return slices.ContainsFunc(needed, func(item string) bool { return !slices.Contains(list(value), item) })
	}
}

// unenforced says why an option that Ingot lacks must stop the server, or returns "".
func unenforced(group, name, value string) string {
	key := strings.ToLower(group) + "." + name
	if r, found := restrictions[key]; found {
		if r.forbids(unquote(strings.TrimSpace(value))) {
			return "Ingot cannot enforce this restriction, so remove it. " + r.instead
		}
		return ""
	}
	if meant := meantGuard(key, name); meant != "" {
		meantGroup, meantName, _ := strings.Cut(meant, ".")
		meantGroup = strings.Replace(meantGroup, "default", "DEFAULT", 1)
		return fmt.Sprintf("There is no such option, so it would restrict nothing. Did you mean [%s]%s?", meantGroup, meantName)
	}
	return ""
}

// typos is how many letters may be wrong in a misspelt name.
const typos = 2

// meantGuard finds the restricting option of which key is a misspelling, in its group or its name.
func meantGuard(key, name string) string {
	guards := slices.Concat(guardOptions, slices.Sorted(maps.Keys(restrictions)))
	for _, kind := range model.InterfaceKinds() {
		guards = append(guards, "default.enabled_"+string(kind)+"_interfaces")
	}
	// Ironic's other services have options of the same names.
	if strings.HasPrefix(key, "json_rpc.") || strings.HasPrefix(key, "vnc.") || strings.HasPrefix(key, "ironic_networking") {
		return ""
	}
	best, least := "", typos+1
	for _, guard := range guards {
		if distance := levenshtein.ComputeDistance(key, guard); distance < least {
			best, least = guard, distance
		}
	}
	if best != "" {
		return best
	}
	// An option above the first group, or under a forgotten one, lands in the wrong one.
	// Short names, such as verify_ca, and auth_strategy have a place in many groups.
	for _, guard := range guards {
		_, guardName, _ := strings.Cut(guard, ".")
		common := slices.Contains([]string{"auth_strategy", "verify_ca", "ca_file", "version", "ciphers", "tls_ciphers", "tls_minimum_version"}, guardName)
		if name == guardName && (!common || strings.HasPrefix(key, "api.")) {
			return guard
		}
	}
	return ""
}
