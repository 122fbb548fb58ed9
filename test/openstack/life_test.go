//go:build openstack

package openstack

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func (s *site) ask(verb lifecycle.Verb) func() {
	return func() { s.system.do(`PUT %s/states/provision {"target": %q}`, s.node(), verb) }
}

func (s *site) rests(verb lifecycle.Verb, want lifecycle.State) *client.Node {
	s.t.Helper()
	n, err := s.Wait(s.t.Context(), verb, want)
	must(s.t, err)
	return n
}

func (s *site) awaitState(want lifecycle.State) {
	s.t.Helper()
	await(s.t, string(want), func() bool {
		n := s.system.do("GET %s", s.node())
		state := lifecycle.State(n.Get("provision_state").Str)
		if state != want && !state.Passing() {
			s.t.Fatalf("the node is in %q, not %q: %s", state, want, n.Get("last_error"))
		}
		return state == want
	})
}

// attach gives the node a new port of the tenant's.
func (s *site) attach() string {
	s.t.Helper()
	vif := s.tenant.port(s.networks["tenant"])
	s.system.do(`POST %s/vifs {"id": %q}`, s.node(), vif)
	return vif
}

func (s *site) vif(id string) reply { return s.do("GET %s/v2.0/ports/%s", neutronURL, id) }

// deploy starts the deploy of an image in Glance, with a checksum that is not its own.
func (s *site) deploy(image string) story.Deployment {
	s.t.Helper()
	must(s.t, s.Disk.Fill())
	deployment, err := s.StartDeploy(s.t.Context(), lifecycle.Deploy, lab.Image{URL: image, Checksum: "that of an earlier image"})
	must(s.t, err)
	return deployment
}

// TestALifeOnSwitchedNetworks kills the server in the middle of a change in each operation.
func TestALifeOnSwitchedNetworks(t *testing.T) {
	s, ctx := newSite(t, lab.BIOSHost(), ""), t.Context()
	s.enrol(func(spec *client.NodeSpec) { spec.InspectInterface = "agent" })
	assets := s.lab.Assets
	s.set("/driver_info/deploy_kernel", fmt.Sprintf("%q", s.upload(filepath.Join(assets.Dir, "ingot.kernel"), "raw", "")))
	s.set("/driver_info/deploy_ramdisk", fmt.Sprintf(`"glance://%s"`, s.upload(filepath.Join(assets.Dir, "ingot.initramfs"), "raw", "")))
	equal(t, "validation", s.system.do("GET %s/validate", s.node()).Get("network.result"), true)

	must(t, s.Inspect(ctx))
	s.happened("off to inspection", "on at inspection", "off to nothing")
	s.noPorts()

	must(t, s.Disk.Fill())
	s.crash("POST", s.ask(lifecycle.Provide))
	s.awaitState(lifecycle.CleanWait)
	ports := s.machinePorts()
	equal(t, "the cleaning port", ports.Get(`ports.#.[status,device_owner,binding\:vnic_type,binding\:vif_type]`), `[["ACTIVE","baremetal:none","baremetal","other"]]`)
	s.system.expect(http.StatusOK, "GET "+s.node()+"/ports/detail", `"cleaning_vif_port_id":`+ports.Get("ports.0.id").Raw)
	s.rests(lifecycle.Provide, lifecycle.Available)
	must(t, s.Disk.CheckErased())
	s.happened("off to cleaning", "killed", "off to nothing", "off to cleaning", "on at cleaning", "off to nothing")
	s.noPorts()

	vif := s.attach()
	equal(t, "the VIF before the deploy", s.vif(vif).Get(`port.[mac_address,binding\:host_id]`), fmt.Sprintf(`[%q,""]`, s.MAC()))
	var deployment story.Deployment
	s.crash("DELETE", func() { deployment = s.deploy(s.tenant.upload(assets.TenantImage(s.Format), string(s.Format), "")) })
	must(t, s.FinishDeploy(ctx, deployment))
	s.happened("off to provisioning", "on at provisioning", "off to nothing", "killed", "off to tenant", "on at tenant")
	equal(t, "the VIF", s.vif(vif).Get(`port.[status,binding\:host_id,extra_dhcp_opts]`), fmt.Sprintf(`["ACTIVE",%q,[]]`, s.uuid))
	equal(t, "ports", s.machinePorts().Get("ports.#.id"), fmt.Sprintf("[%q]", vif))

	contains(t, s.Console.Text(), `"ip_address":`+s.vif(vif).Get("port.fixed_ips.0.ip_address").Raw, `"mtu":1500`)

	s.rescue(s.vif(vif).Get("port.fixed_ips.0.ip_address").Str)
	s.happened("off to nothing", "off to rescuing", "on at rescuing", "live to nothing", "live to tenant")

	s.crash(`"binding:host_id":""`, s.ask(lifecycle.Undeploy))
	s.rests(lifecycle.Undeploy, lifecycle.Available)
	must(t, s.Disk.CheckErased())
	s.happened("off to nothing", "killed", "off to cleaning", "on at cleaning", "off to nothing")
	s.noPorts()
	equal(t, "the VIF in the end", s.vif(vif).Get(`port.[status,binding\:host_id,binding\:profile]`), `["DOWN","",{}]`)
	s.system.expect(http.StatusOK, "GET "+s.node()+"/vifs", `{"vifs":[]}`)
	equal(t, "the switch's commands", s.switchCommands(), "inspection off cleaning off cleaning off provisioning off tenant off rescuing off tenant off cleaning off")
	if log := s.lab.Server.Log.Text(); strings.Contains(log, password) || strings.Contains(log, "gAAAA") {
		t.Errorf("the log holds a password or a token:\n%s", log)
	}
}

// rescue logs in at the tenant's address, which the ramdisk did not start with.
func (s *site) rescue(address string) {
	_, err := s.Do(s.t.Context(), client.ProvisionRequest{Target: lifecycle.StartRescue, RescuePassword: "open sesame"}, lifecycle.Rescue)
	must(s.t, err)
	await(s.t, "a login at "+address, func() bool {
		conn, err := ssh.Dial("tcp", net.JoinHostPort(address, "22"), &ssh.ClientConfig{
			User: "rescue", Auth: []ssh.AuthMethod{ssh.Password("open sesame")}, Timeout: 3 * time.Second, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
		})
		return err == nil && conn.Close() == nil
	})
}

// switchCommands lists the VLANs that Neutron's driver has put the machine's switch port in.
func (s *site) switchCommands() string {
	log, err := os.ReadFile(filepath.Join(cloudDir(), "neutron.log"))
	must(s.t, err)
	names := map[string]string{"": "off"}
	for _, network := range s.do("GET %s/v2.0/networks", neutronURL).Get("networks").Array() {
		names[network.Get("provider:segmentation_id").Raw] = s.networks[network.Get("id").Str]
	}
	var vlans []string
	for _, command := range regexp.MustCompile(`(?m)\] (?:delete port `+s.t.Name()+`|plug port `+s.t.Name()+` to network (\d+))$`).FindAllSubmatch(log, -1) {
		// The driver clears a port before it plugs it.
		if name := names[string(command[1])]; name != "off" || (len(vlans) > 0 && vlans[len(vlans)-1] != "off") {
			vlans = append(vlans, name)
		}
	}
	return strings.Join(vlans, " ")
}

// TestAFlatNetwork deploys through the tenant's own port, by way of GRUB.
func TestAFlatNetwork(t *testing.T) {
	s := newSite(t, lab.BIOSHost(), "")
	s.enrol(func(spec *client.NodeSpec) {
		spec.NetworkInterface, spec.BootInterface, spec.AutomatedClean = model.FlatNetworks, "pxe", new(false)
	})
	s.ask(lifecycle.Provide)()
	s.rests(lifecycle.Provide, lifecycle.Available)
	vif := s.attach()
	s.tenant.do(`PUT %s/v2.0/ports/%s {"port": {"extra_dhcp_opts": [{"opt_name": "42", "opt_value": "192.0.2.123"}]}}`, neutronURL, vif)
	deployment := s.deploy(s.upload(s.lab.Assets.TenantImage(s.Format), string(s.Format), `, "visibility": "public"`))
	s.awaitState(lifecycle.DeployWait)
	contains(t, s.vif(vif).text, `"grub.pxe"`)
	must(t, s.FinishDeploy(t.Context(), deployment))
	s.happened("off to tenant", "on at tenant", "on at tenant")
	equal(t, "the tenant's options", s.vif(vif).Get("port.extra_dhcp_opts.#.opt_name"), `["42"]`)
	s.ask(lifecycle.Undeploy)()
	s.rests(lifecycle.Undeploy, lifecycle.Available)
	s.noPorts()
}

func TestNoPortIsLeftBehind(t *testing.T) {
	s := newSite(t, lab.BIOSHost(), "[ingot]\ncloud_wait = 3\nport_sweep_interval = 1\n")
	s.enrol(func(*client.NodeSpec) {})
	provide := func(want lifecycle.State) {
		t.Helper()
		if s.system.do("GET %s", s.node()).Get("provision_state").Str != "manageable" {
			s.ask(lifecycle.Manage)()
		}
		s.ask(lifecycle.Provide)()
		s.awaitState(want)
	}
	failed := func(parts ...string) {
		t.Helper()
		contains(t, s.rests(lifecycle.Provide, lifecycle.CleanFailed).LastError, parts...)
	}
	swept := func() bool { return s.connections() == "nothing" }
	port := s.url + "/v1/ports/" + s.system.do("GET %s/ports", s.node()).Get("ports.0.uuid").Str
	cable := func(id string) {
		s.system.do(`PATCH %s [{"op": "add", "path": "/local_link_connection/switch_id", "value": %q}]`, port, id)
	}

	t.Log("a switch that Neutron does not know")
	cable("02:00:00:00:00:99")
	provide(lifecycle.CleanFailed)
	failed("could not bind", "local_link_connection")
	s.happened("off to cleaning", "off to nothing")
	s.noPorts()
	s.ask(lifecycle.Manage)()
	cable(switchID)

	t.Log("an abort")
	provide(lifecycle.CleanWait)
	s.ask(lifecycle.Abort)()
	failed("aborted")
	s.happened("off to cleaning", "on at cleaning", "live to nothing")
	s.noPorts()

	t.Log("an abort while Neutron is down")
	provide(lifecycle.CleanWait)
	s.neutron.down.Store(true)
	s.ask(lifecycle.Abort)()
	failed("aborted", "leave_network failed too", "Neutron does not answer")
	equal(t, "networks", s.connections(), "cleaning")
	s.neutron.down.Store(false)
	await(t, "the sweep", func() bool {
		return swept() && !strings.Contains(s.system.do("GET %s", port).text, "cleaning_vif_port_id")
	})

	t.Log("a node that is deleted in the middle of its cleaning")
	provide(lifecycle.CleanWait)
	s.system.do("PUT %s/maintenance {}", s.node())
	s.system.do("DELETE %s", s.node())
	await(t, "the sweep", swept)
	s.noPorts()
}
