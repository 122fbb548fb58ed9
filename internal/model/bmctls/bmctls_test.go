package bmctls

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestCipherListsSelectWhatOpenSSLDoes(t *testing.T) {
	lists := []string{
		"AES256-GCM-SHA384", "DEFAULT@SECLEVEL=1", "HIGH:!aNULL:!MD5:!kRSA", "ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM",
		"ALL:-RSA:AES128-SHA", "ALL:!RSA:AES128-SHA", "ECDHE:+RSA:@STRENGTH", "DHE-RSA-AES256-GCM-SHA384, AES128-SHA256",
	}
	for _, s := range suites {
		lists = append(append(lists, s.name), strings.Fields(s.words)...)
	}
	for _, word := range nothing {
		lists = append(lists, "ALL:!"+word)
	}
	for _, list := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists, everything)))) {
		out, err := exec.CommandContext(t.Context(), "openssl", "ciphers", list).Output()
		if err != nil {
			t.Fatalf("openssl ciphers %s: %v", list, err)
		}
		var want []uint16
		for _, s := range suites {
			if slices.Contains(strings.Split(strings.TrimSpace(string(out)), ":"), s.name) {
				want = append(want, s.id)
			}
		}
		if got, err := ParseCiphers(list); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %x, %v; want %x", list, got, err, want)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for s, want := range map[Settings]string{
		{Ciphers: "HIGH:!KRSA"}:                  `redfish_tls_ciphers has the keyword "KRSA"`,
		{Ciphers: "DEFAULT@SECLEVEL=3"}:          `"@SECLEVEL=3"`,
		{Ciphers: "DHE-RSA-AES256-SHA"}:          "selects no cipher",
		{Ciphers: strings.Repeat("ALL:", 300)}:   "longer than",
		{Fingerprints: strings.Repeat("ab", 20)}: "redfish_tls_fingerprint",
		{Fingerprints: " "}:                      "redfish_tls_fingerprint",
		{MinimumVersion: "1.0"}:                  "redfish_tls_minimum_version",
	} {
		if _, err := s.Config(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", s, err, want)
		}
	}
}

// FuzzSettings holds that a setting is either refused or in force.
func FuzzSettings(f *testing.F) {
	f.Add("HIGH:!aNULL+RSA@STRENGTH", "sha256 Fingerprint="+strings.Repeat("AB:", 31)+"AB")
	f.Fuzz(func(t *testing.T, ciphers, fingerprints string) {
		config, err := Settings{Ciphers: ciphers, Fingerprints: fingerprints}.Config()
		if err != nil {
			return
		}
		if (ciphers != "") != (len(config.CipherSuites) > 0) || (fingerprints != "") != (config.VerifyConnection != nil) {
			t.Fatalf("got %+v", config)
		}
	})
}
