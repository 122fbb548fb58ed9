package config

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestOlderNames(t *testing.T) {
	c, warnings, err := load(t, nil, `[DEFAULT]
sql_connection = sqlite:///old
[conductor]
send_sensor_data = false
send_sensor_data_interval = 7
[pxe]
kernel_append_params = current
pxe_append_params = older
[neutron]
cleaning_network_uuid = older
cleaning_network = current
provisioning_network = first file
tenant_name = service
`, "[neutron]\nprovisioning_network_uuid = second file")
	if err != nil || len(warnings) > 0 || c.SensorData.Enabled || c.SensorData.Interval != 7*time.Second {
		t.Fatalf("%+v, %v, %v", c, warnings, err)
	}
	got := []string{c.Database.Connection, c.PXE.KernelParams, c.Neutron.Cleaning, c.Neutron.Provisioning, c.Neutron.ProjectName}
	if want := []string{"sqlite:///old", "current", "current", "second file", "service"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOptionsThatAreNotNeededShareOneWarning(t *testing.T) {
	needless := []string{
		"DEFAULT__RPC_TRANSPORT=none", "DEFAULT__ISOLINUX_BIN=/x", "AGENT__MAX_COMMAND_ATTEMPTS=30",
		"CONDUCTOR__BOOTLOADER_BY_ARCH=x", "CONDUCTOR__NODE_HISTORY=False", "DEPLOY__DEFAULT_BOOT_OPTION=local", "INSPECTOR__FORCE_DHCP=False",
		"PXE__IPXE_FALLBACK_SCRIPT=x", "REDFISH__USE_SWIFT=false",
	}
	environment := []string{"OS_INSPECTOR__FORCE_DHCP=true", "OS_CONDUCTOR__MAX_CONCURRENT_OTHER=1"}
	for _, variable := range needless {
		environment = append(environment, "OS_"+variable)
	}
	_, warnings, err := load(t, environment)
	if err != nil || len(warnings) != 3 || strings.Count(warnings[2], "[") != len(needless) || strings.Contains(warnings[1], "Did you mean") {
		t.Errorf("%v: %q", err, warnings)
	}
}

func TestAValueThatIsNotWhatItSeems(t *testing.T) {
	for text, want := range map[string]string{
		"[DEFAULT]\nhost = cond1  # rack 4":             "The # and the text after it are part of the value",
		"[DEFAULT]\nhost = cond1\t; rack 4":             "The ; and",
		"[conductor]\nautomated_clean = true # for now": "The # and",
		"[pxe]\nkernel_append_params = nofb\u00a0vga=1": "no-break space or another invisible character (U+00A0)",
		"[neutron]\npassword = can\u200bary":            "U+200B",
		"[api]\npublic_endpoint = http://$my_ip":        "does not expand $my_ip",
		"[pxe]\nkernel_append_params = \"a # b\"":       "",
		"[neutron]\npassword = canary #1":               "",
	} {
		_, warnings, err := load(t, nil, text)
		if err != nil {
			warnings = []string{err.Error()}
		}
		got := strings.Join(warnings, "\n")
		if !strings.Contains(got, want) || (want == "") != (got == "") || strings.Contains(got, "canary") {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	_, findings, err := Check(nil, []string{"OS_DEFAULT__HOST=cond1  # rack 4"})
	if err != nil || len(findings) != 1 || findings[0].Verdict != Unsupported {
		t.Errorf("%+v, %v", findings, err)
	}
}
