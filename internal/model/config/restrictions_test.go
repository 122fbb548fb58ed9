package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARestrictionThatIsNotEnforcedStopsTheStart(t *testing.T) {
	for text, want := range map[string]string{
		"[api]\nproject_admin_can_manage_own_nodes = False":  "self_owned_node",
		"[api]\nenable_ramdisk_endpoints = flase":            "cannot enforce",
		"[API]\nmiddleware = audit":                          "WSGI middleware",
		"[api]\nmax_json_body_size = 64":                     "cannot enforce",
		"[conductor]\npermitted_image_formats = raw":         "cannot enforce",
		"[conductor]\nallow_deleting_available_nodes = 'no'": "cannot enforce",
		"[ssl]\nca_file = /etc/clients.pem":                  "no certificate",
		"[oslo_policy]\npolicy_dirs = /etc/rules":            "policy_file",
		"[DEFAULT]\nauth_stratgy = http_basic":               "[DEFAULT]auth_strategy?",
		"[DEFAUTL]\nauth_strategy = http_basic":              "[DEFAULT]auth_strategy?",
		"[api]\nauth_strategy = http_basic":                  "[DEFAULT]auth_strategy?",
		"[api]\ndisalow_clean_steps = raid.x":                "[api]disallow_clean_steps?",
		"[conductor]\ndisallow_deploy_steps = raid.x":        "[api]disallow_deploy_steps?",
		"policy_file = policy.yaml":                          "[oslo_policy]policy_file?",
		"[DEFAULT]\nhttp_basic_auth_user_file = /etc/users":  "no login would be asked for",
	} {
		if _, _, err := load(t, nil, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, _, err := load(t, []string{"OS_API__MIDDLEWARE=gate"}); err == nil {
		t.Error("a restriction in the environment was passed over")
	}
}

func TestOptionsThatRestrictNothingStillStart(t *testing.T) {
	const restated = `[api]
project_admin_can_manage_own_nodes = true
disallowed_enrollment_boot_modes =
max_json_body_size = 1024
[conductor]
permitted_image_formats = raw,gpt,qcow2,iso
[agent]
verify_ca = True
[json_rpc]
auth_strategy = noauth
unix_socket = /run/rpc.sock
[neutron]
auth_strategy = keystone
[oci]
verify_ca = /etc/ca.pem
`
	if _, _, err := load(t, nil, "[api]\nproject_admin_can_manage_own_nodes = false", restated); err != nil {
		t.Error(err)
	}
}

func TestKeystoneAndItsPolicyFileAreImplied(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	files := []string{write("ironic.conf", "[keystone_authtoken]\nauth_url = http://localhost:5000\n")}
	rules := write("policy.yaml", "")
	c, _, err := Load(files, nil)
	if err != nil || c.Default.AuthStrategy != "keystone" || c.Policy.File != rules {
		t.Fatalf("got %+v, %v", c, err)
	}
	write("policy.d/strict.yaml", "")
	if _, _, err := Load(files, nil); err == nil || !strings.Contains(err.Error(), "policy.d") {
		t.Errorf("got %v", err)
	}
	c, _, err = Load(files, []string{"OS_DEFAULT__AUTH_STRATEGY=noauth"})
	if err != nil || c.Default.AuthStrategy != "noauth" || c.Policy.File != "" {
		t.Errorf("got %+v, %v", c, err)
	}
}
