package apply

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/config"
)

func TestConfigCheckAccountsForEveryOption(t *testing.T) {
	out := run(t, 1, "", []string{"config", "check", "-o", "json", write(t, "ironic.conf", `[DEFAULT]
auth_strategy = keystone
enabled_hardware_types = ipmi,snmp
transport_url = rabbit://u:canary@mq/
[database]
connection = mysql+pymysql://ironic:canary/x@db/ironic
[conductor]
automated_clean = true
automated_clean = false
clean_callback_timeut = 5
deploy_kernel = http://$my_ip/kernel
[pxe]
kernel_append_params = nofb rootpwd="a canary"
[molds]
password = canary
[swift]
password = canary
`)}, "would not start: 2 refused, 4 unsupported", `Did you mean \"clean_callback_timeout\"`, "Ingot lacks snmp")
	var findings []config.Finding
	if err := json.NewDecoder(strings.NewReader(out)).Decode(&findings); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range findings {
		got = append(got, strings.TrimSpace(string(f.Verdict)+" "+f.Option+" "+f.Value))
	}
	want := []string{
		"refused [DEFAULT]auth_strategy keystone", "unsupported [DEFAULT]enabled_hardware_types ipmi,snmp", "ignored [DEFAULT]transport_url",
		"refused [database]connection mysql+pymysql://******@db/ironic", "ignored [conductor]automated_clean true", "honoured [conductor]automated_clean false",
		"unsupported [conductor]clean_callback_timeut", "unsupported [conductor]deploy_kernel http://$my_ip/kernel",
		"honoured [pxe]kernel_append_params nofb rootpwd=******", "honoured [molds]password ******", "unsupported [swift]password",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestConfigCheckExitCodes(t *testing.T) {
	for text, code := range map[string]int{"[DEFAULT]\nhost = a\nrpc_transport = none": 0, "[api]\nhost_ip = 0.0.0.0": 1, "[api]\ncanary": 1,
		"[neutron]\nauth_url = http://localhost": 1, "[DEFAULT]\ndefault_network_interface = neutron": 1,
		"[DEFAULT]\ndefault_network_interface = neutron\n[neutron]\nauth_type = none\nendpoint_override = http://localhost": 0,
	} {
		run(t, code, "", []string{"config", "check", write(t, "ironic.conf", text)})
	}
	run(t, 2, "", []string{"config", "check"})
}
