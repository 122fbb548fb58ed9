package agent

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disktest"
)

func writeFile(t *testing.T, path, content string) string {
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func TestFlagsOverrideFilesAndFilesTheKernel(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir+"/10.conf", "\ufeff[default]\r\n# a comment\r\nListen_Port = 2\r\nadvertise_port = 2\r\nagent_token = \"a#b\"\r\nlldp_timeout = 9\r\nstandalone = x\r\nallow_destroy = /dev/x\r\n[ssl]\r\ncert_file = c\r\n")
	writeFile(t, dir+"/20.conf", "[DEFAULT]\nlldp_timeout: 0.5\n")
	writeFile(t, dir+"/30.conf.orig", "not read")
	s, err := ParseSettings(map[string]string{
		"ipa-api-url": "https://a:1/,http://b/v1/", "BOOTIF": "01-AA-bb-cc-dd-ee-ff", "ipa-debug": "", "ipa-insecure": "Yes", "ingot-allow-destroy": "/dev/x", "quiet": "",
		"ipa-listen-port": "1", "ipa-advertise-port": "1", "ipa-inspection-callback-url": "http://c:5050/v1/continue",
	}, []string{"--config-dir", dir, "--advertise_port", "3", "--noenable_auto_tls", "--state_dir=/a_b"}, io.Discard)
	must(t, err)
	for what, ok := range map[string]bool{
		"URLs":     s.APIURL == "https://a:1,http://b" && s.CallbackURL == "http://c:5050/v1/continue",
		"order":    s.ListenPort == 2 && s.AdvertisePort == 3 && s.LLDPTimeout == time.Second/2,
		"booleans": s.Debug && s.Insecure && !s.AutoTLS && s.GuardShared,
		"texts":    s.Token == "a#b" && s.TLSCertFile == "c" && s.StateDir == "/a_b" && s.BootMAC == "aa:bb:cc:dd:ee:ff",
		"defaults": slices.Equal(s.Collectors, []string{"default", "logs"}) && s.DaemonInterval == 300*time.Second,
		"ignored":  slices.Equal(s.Ignored, []string{"ingot-allow-destroy", "standalone", "allow_destroy"}) && len(s.AllowDestroy) == 0,
	} {
		if !ok {
			t.Errorf("wrong %s: %+v", what, s)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	dir, pin := t.TempDir(), " --api-fingerprint="+strings.Repeat("0", 64)
	for args, want := range map[string]string{
		"":                        "--api-url",
		"collect":                 "--inspection-callback-url",
		"--api-url=https://u:p@a": "without a login",
		"--api-url=https://a --api-fingerprint=12":                                "64 hexadecimal",
		"--api-url=https://a,http://b" + pin:                                      "needs an https",
		"--api-url=https://a --listen-port=65536":                                 "at most 65535",
		"--api-url=https://a --lldp-timeout=NaN":                                  "0 to 3600 seconds",
		"--api-url=https://a --certfile=c":                                        "go together",
		"--api-url=https://a --listen-tls":                                        "needs tls_cert_file",
		"--api-url=https://a --ironic-api-version=new":                            "like 1.84",
		"--api-url=mdns --agent-token=t":                                          "any machine can answer",
		"--config-file=" + dir + "/absent":                                        "no such file",
		"--config-file=" + writeFile(t, dir+"/a", "[DEFAULT]\ninsecure = maybe"):  "insecure: it must be true or false",
		"--config-file=" + writeFile(t, dir+"/b", "[DEFAULT]\nagent_token hush"):  "NAME = VALUE",
		"--config-file=" + writeFile(t, dir+"/c", strings.Repeat("#\n", 1<<19+1)): "larger than 1 MiB",
	} {
		_, err := ParseSettings(nil, strings.Fields(args), io.Discard)
		if disktest.WantError(t, err, want); strings.Contains(err.Error(), "hush") {
			t.Errorf("a secret shows in %q", err)
		}
	}
}
