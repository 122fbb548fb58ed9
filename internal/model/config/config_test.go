package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const sample = `[DEFAULT]
host = one
[conductor]
# a comment
automated_clean = false
clean_step_priority_override = deploy.erase_devices:0
clean_step_priority_override = bios.factory_reset:5, raid.delete_configuration:6
clean_callback_timeout = 90
[pxe]
kernel_append_params = ds=nocloud;s=x#kept
[deploy]
erase_devices_priority = 0
[agent]
heartbeat_timeout = 60
[fake]
deploy_delay = 1,2.5
`

func load(t *testing.T, environment []string, texts ...string) (*Config, []string, error) {
	t.Helper()
	var files []string
	for _, text := range texts {
		files = append(files, filepath.Join(t.TempDir(), "ironic.conf"))
		if err := os.WriteFile(files[len(files)-1], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(files, environment)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := Defaults()
	want.Default.Host, want.Conductor.AutomatedClean, want.Conductor.CleanTimeout = "one", false, 90*time.Second
	want.Conductor.PriorityOverride = map[string]int{"deploy.erase_devices": 0, "bios.factory_reset": 5, "raid.delete_configuration": 6}
	want.PXE.KernelParams, want.Deploy.ErasePriority = "ds=nocloud;s=x#kept", new(0)
	want.API.HeartbeatTimeout, want.Fake.Deploy = time.Minute, Delay{time.Second, 2500 * time.Millisecond}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{
		"clean": sample, "BOM": "\ufeff" + sample, "UTF-16": utf16,
		"CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "CR": strings.ReplaceAll(sample, "\n", "\r"),
		"other case":          strings.NewReplacer("[conductor]", "[Conductor]", "[DEFAULT]", "[default]", "automated_clean = false", "Automated_Clean = No").Replace(sample),
		"colons":              strings.ReplaceAll(sample, " = ", ": "),
		"UTF-16 with no mark": utf16[2:], "title": "Rack 4, east\n\n" + sample, "Latin-1 comment": "# caf\xe9\n" + sample,
		"quotes":       strings.Replace(sample, "one", `"one"`, 1),
		"spaces":       strings.ReplaceAll(sample, "\n", " \t\n\n"),
		"continuation": strings.Replace(sample, ":5, ", ":5,\n    ", 1),
	} {
		got, warnings, err := load(t, nil, text)
		if err != nil || len(warnings) > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v %v\n got %+v\nwant %+v", name, err, warnings, got, want)
		}
	}
}

func TestLaterSourcesWin(t *testing.T) {
	c, _, err := load(t, []string{"OS_CONDUCTOR__CLEAN_CALLBACK_TIMEOUT=7", "OS_USERNAME=x"}, sample, "[DEFAULT]\nhost = two\n[pxe]\nkernel_append_params =")
	if err != nil || c.Default.Host != "two" || c.Conductor.CleanTimeout != 7*time.Second || c.Conductor.AutomatedClean || c.PXE.KernelParams != "" {
		t.Errorf("%+v: %v", c, err)
	}
}

func TestAnOptionWithNoEffectIsNamed(t *testing.T) {
	_, warnings, err := load(t, []string{"OS_CINDER__PASSWORD=canary"}, "[conductor]\nautomated_claen = true\n[swift]\npassword = canary")
	text := strings.Join(warnings, "\n")
	for _, want := range []string{"[conductor]automated_claen", `Did you mean "automated_clean"?`, "[swift]password", "OS_CINDER__PASSWORD"} {
		if err != nil || !strings.Contains(text, want) || strings.Contains(text, "canary") {
			t.Errorf("%v: want %q in %s", err, want, text)
		}
	}
}

func TestBadValuesNameTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"[conductor]\nautomated_clean = maybe":            `[conductor]automated_clean: "maybe" is neither true nor false`,
		"[conductor]\nclean_callback_timeout = 0":         "not a number from 1",
		"[conductor]\nmax_concurrent_clean = 1.5":         "not a whole number",
		"[conductor]\nclean_step_priority_override = a.b": "key:value",
		"[DEFAULT]\nauth_strategy = kerberos":             "choose from noauth, http_basic",
		"[fake]\npower_delay = 3,1":                       "backwards",
		"[database]\n\ncanary-password\n":                 "line 3",
		strings.Repeat("#", maxFileSize+1):                "larger than 4 MiB",
	} {
		if _, _, err := load(t, nil, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		l := newLoader()
		if err := parse("fuzz", data, l.set); err == nil && (l.config.Conductor.CleanTimeout < time.Second || l.config.Fake.Deploy.Most < l.config.Fake.Deploy.Least) {
			t.Errorf("a value out of range was taken from %q", data)
		}
	})
}

func TestAnExtensionHasItsOwnGroups(t *testing.T) {
	type groups struct {
		Acme struct {
			Port int `option:"port" default:"443"`
		} `group:"acme"`
	}
	environment := []string{"OS_ACME__PORT=8443"}
	c, warnings, err := Load(nil, environment, groups{})
	if err != nil || len(warnings) > 0 || Extension[groups](c).Acme.Port != 8443 {
		t.Errorf("with the extension: %v %v", warnings, err)
	}
	c, warnings, err = Load(nil, environment)
	if err != nil || len(warnings) != 1 || Extension[groups](c).Acme.Port != 443 {
		t.Errorf("without it: %v %v", warnings, err)
	}
}
