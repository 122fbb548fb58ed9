//go:build openstack

package openstack

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	placementURL = "http://127.0.0.1:8778"
	novaURL      = "http://127.0.0.1:8774/v2.1"
)

// try runs the command openstack as the user.
func (u user) try(line string) (string, error) {
	command := exec.CommandContext(u.t.Context(), "../../scripts/peers/run", append([]string{"openstack"}, strings.Fields(line)...)...)
	command.Env = append(os.Environ(), "OS_AUTH_URL="+keystoneURL, "OS_USER_ID="+u.id, "OS_PASSWORD="+password, "OS_PROJECT_ID="+u.project)
	output, err := command.CombinedOutput()
	return string(output), err
}

func (u user) openstack(format string, args ...any) string {
	u.t.Helper()
	output, err := u.try(fmt.Sprintf(format, args...))
	if err != nil {
		u.t.Fatalf("openstack %s: %v\n%s", format, err, output)
	}
	return output
}

// server returns Nova's record of the tenant's server of that name.
func (s *site) server(name string) gjson.Result {
	return s.tenant.do("GET %s/servers/detail?name=%s", novaURL, name).Get("servers.0")
}

// awaitOffer waits until Placement has, or has not, a free machine.
func (s *site) awaitOffer(want bool) {
	s.t.Helper()
	await(s.t, fmt.Sprint("Placement's offer to be ", want), func() bool {
		inventory, err := s.send("GET", placementURL+"/resource_providers/"+s.uuid+"/inventories/CUSTOM_METAL", "", nil)
		return err == nil && inventory.Get("total").Int() == 1 && (inventory.Get("reserved").Int() == 0) == want
	})
}

// awaitTenant checks what the tenant's system prints of its config drive.
func (s *site) awaitTenant(console lab.Log, parts ...string) {
	s.t.Helper()
	must(s.t, console.WaitFor(s.t.Context(), tenant.Ready))
	contains(s.t, console.Text(), parts...)
}

func TestNova(t *testing.T) {
	s := newSite(t, lab.BIOSHost(), "[conductor]\nsync_power_state_interval = 2\nforce_power_state_during_sync = false\n")
	s.enrol(func(spec *client.NodeSpec) { spec.AutomatedClean = new(false) })
	s.set("/resource_class", `"metal"`)
	s.set("/properties/cpu_arch", `"x86_64"`)
	s.ask(lifecycle.Provide)()
	s.rests(lifecycle.Provide, lifecycle.Available)
	s.set("/automated_clean", "true")
	must(t, s.Disk.Fill())
	must(t, startServices("nova", "5000", "8778", "8774"))
	novasLog := lab.Log{Path: filepath.Join(cloudDir(), "nova.log")}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("Nova's log\n" + novasLog.Tail(60))
		}
	})
	s.openstack("flavor create metal --ram 512 --vcpus 1 --disk 1 --property resources:CUSTOM_METAL=1" +
		" --property resources:VCPU=0 --property resources:MEMORY_MB=0 --property resources:DISK_GB=0")
	image := s.tenant.upload(s.lab.Assets.TenantImage(s.Format), string(s.Format), "")
	create := fmt.Sprintf("server create --wait --flavor metal --image %s --network %s --use-config-drive", image, s.networks["tenant"])

	t.Log("create")
	s.awaitOffer(true)
	console := s.Console.FromNow()
	s.tenant.openstack("%s web", create)
	s.awaitTenant(console, tenant.DataWritten, `"name": "web"`, s.machinePorts().Get("ports.0.id").Str)
	s.happened("off to provisioning", "on at provisioning", "off to nothing", "off to tenant", "on at tenant")
	equal(t, "the instance and the lessee", s.system.do("GET %s", s.node()).Get("[instance_uuid,lessee]"),
		fmt.Sprintf(`[%q,%q]`, s.server("web").Get("id").Str, s.tenant.project))

	t.Log("a change of power that Nova did not ask for")
	must(t, s.PowerOff())
	await(t, "Nova to hear of it", func() bool { return s.server("web").Get("status").Str == "SHUTOFF" })
	console = s.Console.FromNow()
	s.system.do(`PUT %s/states/power {"target": "power on"}`, s.node())
	await(t, "Nova to hear of the next", func() bool { return s.server("web").Get("status").Str == "ACTIVE" })

	t.Log("rebuild")
	s.awaitTenant(console)
	console = s.Console.FromNow()
	// From 2.93 on, Nova 31 takes every rebuild for that of a volume, which its driver refuses.
	s.tenant.openstack("--os-compute-api-version 2.92 server rebuild --wait --image %s --name again web", image)
	s.awaitTenant(console, tenant.DataWritten, `"name": "again"`)

	t.Log("delete")
	s.set("/retired", "true")
	s.tenant.openstack("server delete --wait again")
	s.rests(lifecycle.Undeploy, lifecycle.Manageable)
	must(t, s.Disk.CheckErased())
	s.noPorts()
	equal(t, "the lessee", s.system.do("GET %s", s.node()).Get("lessee").Raw, "null")

	t.Log("a retired node is not scheduled")
	s.awaitOffer(false)
	if output, err := s.tenant.try(create + " refused"); err == nil {
		t.Fatalf("a server was made:\n%s", output)
	}
	contains(t, novasLog.Text(), "No valid host")
	equal(t, "the node", s.system.do("GET %s", s.node()).Get("[provision_state,instance_uuid]"), `["manageable",null]`)
	s.set("/retired", "false")
	s.set("/automated_clean", "false")
	s.ask(lifecycle.Provide)()
	s.awaitOffer(true)
}
