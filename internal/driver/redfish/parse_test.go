package redfish

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"BMC.example":                "https://bmc.example/redfish/v1/",
		"https://bmc.example:443/":   "https://bmc.example/redfish/v1/",
		"http://192.0.2.1:8000/a/v1": "http://192.0.2.1:8000/a/v1/",
		"2001:db8::443":              "https://[2001:db8::443]/redfish/v1/",
		"[2001:db8::1]:8443":         "https://[2001:db8::1]:8443/redfish/v1/",
	} {
		origin, root, err := parseAddress(address)
		must(t, err)
		equal(t, origin+root, want)
	}
}

func TestValidate(t *testing.T) {
	d := New(Options{})
	good := model.NewObject(object{"redfish_address": "bmc.example"})
	must(t, d.Validate(&driver.Target{Info: good}))
	for key, values := range map[string][]any{
		"redfish_address":             {nil, "https://u:s3cr@bmc", "ftp://bmc", "bmc;reboot", "bmc:0", "bmc:70000", "https://", "bmc?s3cr"},
		"redfish_system_id":           {"https://other/redfish/v1/Systems/1"},
		"redfish_password":            {"s3cr", strings.Repeat("s3cr", 300)},
		"redfish_verify_ca":           {"maybe", t.TempDir()},
		"redfish_auth_type":           {"digest"},
		"redfish_tls_minimum_version": {"1.0"},
		"redfish_tls_ciphers":         {"RC4"},
		"redfish_tls_fingerprint":     {"abcd"},
	} {
		equal(t, d.Settings()[key] != "", true)
		for _, value := range values {
			fails(t, d.Validate(&driver.Target{Info: good.With(key, value)}), model.Invalid, key)
		}
	}
}

// FuzzLinks holds that no link leads a request to another origin.
func FuzzLinks(f *testing.F) {
	for _, link := range []string{"/redfish/v1/Systems", "//other/x", "@other", "https://bmc@other/", "https:x", "/.//other", "?a#b"} {
		f.Add("bmc", link)
		f.Add("fe80::1%eth0", link)
	}
	f.Fuzz(func(t *testing.T, address, link string) {
		origin, root, err := parseAddress(address)
		if err != nil {
			return
		}
		path, err := (&login{account: account{origin: origin, root: root}}).resolve(link)
		if err != nil {
			return
		}
		if u, err := url.Parse(origin + path); err == nil && (originOf(u) != origin || u.User != nil) {
			t.Errorf("%q on %s leads to %s", link, origin, u)
		}
	})
}

func FuzzRefusal(f *testing.F) {
	f.Add([]byte(`{"error":{"@Message.ExtendedInfo":{"MessageId":"a","Message":"line\nhunter2"}}}`))
	f.Add([]byte(`{"error":{"message":"` + strings.Repeat("é", 396) + `hunter2"}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		text := (&login{account: account{password: "hunter2"}}).newRefusal(request{}, 400, body).Error()
		if strings.Contains(text, "hunter2") || strings.Contains(text, "\n") || !utf8.ValidString(text) || len(text) > 2000 {
			t.Errorf("unfit for last_error: %q", text)
		}
	})
}
