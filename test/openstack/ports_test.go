//go:build openstack

package openstack

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/servertest"
)

// TestHTTPBoot has the firmware find its loader by the options on a Neutron port.
func TestHTTPBoot(t *testing.T) {
	s := newSite(t, lab.UEFIHost(), "")
	s.enrol(func(spec *client.NodeSpec) { spec.InspectInterface, spec.BootInterface = "agent", "http-ipxe" })
	must(t, s.Inspect(t.Context()))
	contains(t, s.Console.Text(), "Start HTTP Boot over IPv4", "GRUB is loading from (http,")
	s.happened("off to inspection", "on at inspection", "off to nothing")
	s.noPorts()
}

// TestTheAgentsPortsFollowTheOptions looks at the ports only: nothing serves DHCPv6.
func TestTheAgentsPortsFollowTheOptions(t *testing.T) {
	c := newCloud(t)
	group := c.do(`POST %s/v2.0/security-groups {"security_group": {"name": "agents"}}`, neutronURL).Get("security_group.id").Str
	network := c.do(`POST %s/v2.0/networks {"network": {}}`, neutronURL).Get("network.id").Str
	c.do(`POST %s/v2.0/subnets {"subnet": {"network_id": %q, "ip_version": 6, "cidr": "2001:db8::/64", "ipv6_address_mode": "dhcpv6-stateful"}}`, neutronURL, network)
	s := newSite(t, lab.BIOSHost(), "add_all_ports = true\ncleaning_network_security_groups = "+group+"\n")
	s.enrol(func(*client.NodeSpec) {})
	s.set("/driver_info/cleaning_network", fmt.Sprintf("%q", network))
	const second = "02:00:00:00:c0:02"
	s.system.do(`POST %s/v1/ports {"node_uuid": %q, "address": %q, "pxe_enabled": false, "local_link_connection": {"switch_id": %q, "port_id": "second"}}`,
		s.url, s.uuid, second, switchID)

	s.ask(lifecycle.Provide)()
	s.awaitState(lifecycle.CleanWait)
	for mac, addresses := range map[string]int{s.MAC(): 4, second: 0} {
		equal(t, "the port of "+mac, s.do("GET %s/v2.0/ports?mac_address=%s", neutronURL, mac).Get("ports.#.[network_id,status,security_groups,fixed_ips.#]"),
			fmt.Sprintf(`[[%q,"ACTIVE",[%q],%d]]`, network, group, addresses))
	}
	s.ask(lifecycle.Abort)()
	s.rests(lifecycle.Provide, lifecycle.CleanFailed)
	s.noPorts()
}

// TestVIFsOfARunningInstance uses a bond, on hardware that is only pretended.
func TestVIFsOfARunningInstance(t *testing.T) {
	c := newCloud(t)
	server := servertest.Start(t, servertest.Options{Conf: settings(t)})
	server.Client.HTTP.Transport = withToken(c.system.token)
	node := c.system.do(`POST %s/v1/nodes {"driver": "fake-hardware"}`, server.URL).Get("uuid").Str
	path := server.URL + "/v1/nodes/" + node
	group := c.system.do(`POST %s/v1/portgroups {"node_uuid": %q, "address": "02:00:00:00:b0:00", "mode": "802.3ad", "properties": {"miimon": 100}}`, server.URL, node).Get("uuid").Str
	for i := range 2 {
		c.system.do(`POST %s/v1/ports {"node_uuid": %q, "address": "02:00:00:00:b0:1%d", "portgroup_uuid": %q, "local_link_connection": {"switch_id": %q, "port_id": "bond%[3]d"}}`,
			server.URL, node, i, group, switchID)
	}
	for _, verb := range []lifecycle.Verb{lifecycle.Manage, lifecycle.Adopt} {
		must(t, server.Client.Provision(t.Context(), node, client.ProvisionRequest{Target: verb}))
		_, err := server.Client.WaitProvision(t.Context(), node, verb, nil)
		must(t, err)
	}
	vif := c.port(c.network("bonded", "203.0.113.", 50))
	port := func() reply { return c.do("GET %s/v2.0/ports/%s", neutronURL, vif) }
	c.system.do(`POST %s/vifs {"id": %q}`, path, vif)
	equal(t, "the VIF", port().Get("port.[status,mac_address]"), `["ACTIVE","02:00:00:00:b0:00"]`)
	equal(t, "its profile", port().Get("port.binding:profile.[local_link_information.#.port_id,local_group_information.bond_properties.bond_miimon]"), `[["bond0","bond1"],100]`)

	other := c.system.do(`POST %s/v1/nodes {"driver": "fake-hardware", "network_interface": %q}`, server.URL, model.FlatNetworks).Get("uuid").Str
	c.system.do(`POST %s/v1/ports {"node_uuid": %q, "address": "02:00:00:00:b0:20"}`, server.URL, other)
	c.system.expect(http.StatusBadRequest, fmt.Sprintf(`POST %s/v1/nodes/%s/vifs {"id": %q}`, server.URL, other, vif), "in use by another host")

	released := func() {
		t.Helper()
		if after := port(); after.Get("port.binding:host_id").Str != "" || after.Get("port.mac_address").Str == "02:00:00:00:b0:00" {
			t.Errorf("a detached VIF is %s", after.text)
		}
	}
	c.system.do("DELETE %s/vifs/%s", path, vif)
	released()

	t.Log("another installation imports the node, and ends its instance")
	c.system.do(`POST %s/vifs {"id": %q}`, path, vif)
	heir := servertest.Start(t, servertest.Options{Conf: settings(t) + "[DEFAULT]\nauth_strategy = noauth\n"})
	clouds := filepath.Join(t.TempDir(), "clouds.yaml")
	must(t, os.WriteFile(clouds, fmt.Appendf(nil, "clouds: {old: {baremetal_endpoint_override: %q, auth: {auth_url: %q, username: admin, password: %s, system_scope: all}}}",
		server.URL, keystoneURL, password), 0o600))
	contains(t, ingot(t, []string{"OS_CLIENT_CONFIG_FILE=" + clouds}, "import", "--url", heir.URL, "--from-cloud", "old"), "6 created")
	user{t: t}.expect(http.StatusOK, "GET "+strings.Replace(path, server.URL, heir.URL, 1)+"/vifs", vif)
	equal(t, "the VIF after the import", port().Get("port.status"), "ACTIVE")
	must(t, heir.Client.Provision(t.Context(), node, client.ProvisionRequest{Target: lifecycle.Undeploy}))
	_, err := heir.Client.WaitProvision(t.Context(), node, lifecycle.Undeploy, nil)
	must(t, err)
	released()
}
