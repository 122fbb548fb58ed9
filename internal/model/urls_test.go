package model

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestURLsAreMasked(t *testing.T) {
	for given, want := range map[string]string{
		"https://ann:canary@host/k":            "https://******@host/k",
		"https://ann:can@ary'@host:8443":       "https://******@host:8443",
		"https://ann:can/ary@host/k":           "https://******@host/k",
		"http://host/os.raw?sig=canary":        "http://host/os.raw?******",
		"quiet root=nfs://ann:canary@h/r ro":   "quiet root=nfs://******@h/r ro",
		"ann:canary@bmc.example":               "******@bmc.example",
		"ann@example.com":                      "ann@example.com",
		"oci://host:5000/os@sha256:00":         "oci://host:5000/os@sha256:00",
		"oci://[2001:db8::a]/os:1@sha256:00":   "oci://[2001:db8::a]/os:1@sha256:00",
		"oci://host/os:stable@sha256:00 why ?": "oci://host/os:stable@sha256:00 why ?",
	} {
		if got := NewObject(map[string]string{"x_address": given}).URLsMasked().Text("x_address"); got != want {
			t.Errorf("%s is shown as %s, not %s", given, got, want)
		}
	}
	if got := Object(`{"a":[{"b":"http:\/\/ann:canary\u0040host"}]}`).LoginsMasked(); strings.Contains(string(got), "canary") {
		t.Errorf("escapes hide a login: %s", got)
	}
}

func FuzzAMaskedURLThatIsWrittenBackIsKept(f *testing.F) {
	for _, text := range []string{"https://a:b@c/d?e", "a:b@c", "http://a?b http://c:d/e@f", "plain"} {
		f.Add("x_address", text)
	}
	f.Fuzz(func(t *testing.T, key, text string) {
		stored := NewObject(map[string]any{"list": []any{1, map[string]string{key: text}}})
		for _, shown := range []Object{stored.LoginsMasked(), stored.URLsMasked()} {
			var want, got any
			if stored.Decode(&want) != nil || shown.URLsUnmasked(stored).Decode(&got) != nil || !json.Valid([]byte(shown)) {
				t.Fatalf("%s became invalid", stored)
			}
			if NewObject(got) != NewObject(want) {
				t.Fatalf("%s came back as %v", stored, got)
			}
		}
	})
}

func TestMisspeltSecrets(t *testing.T) {
	for key, want := range map[string]string{
		"redfish_pasword": "redfish_password", "redfish_passwrod": "redfish_password", "ipmi_pass": "ipmi_password",
		"ilo_pwd": "ilo_password", "ipmi_passwd": "ipmi_password", "impi_password": "ipmi_password", "Redfish-Password": "redfish_password",
		"image_pull_secert": "image_pull_secret", "drac_pasword": "drac_password", "acmepasword": "acme_password",
		"redfish_password": "", "drac_password": "", "ibmc_password": "", "ssh_password": "", "ipmi_port": "", "ipmi_address": "",
		"boot_secure": "", "vendor_passthru": "", "rescue_password": "", "image_pull_registry": "",
	} {
		if got := MisspeltSecret(key); got != want {
			t.Errorf("%s is taken for %q, not %q", key, got, want)
		}
	}
}
