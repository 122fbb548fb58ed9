//go:build openstack

package openstack

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// peer runs a program of the Debian root, logged in as Nova would be.
func peer(t *testing.T, program ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "../../scripts/peers/run", program...)
	command.Env = append(os.Environ(), "OS_AUTH_URL="+keystoneURL, "OS_USERNAME=services", "OS_PASSWORD="+password,
		"OS_PROJECT_NAME=service", "OS_USER_DOMAIN_ID=default", "OS_PROJECT_DOMAIN_ID=default")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

func TestNovasCalls(t *testing.T) {
	s := newSite(t, lab.UEFIHost(), "")
	s.enrol(func(spec *client.NodeSpec) { spec.AutomatedClean = new(false) })
	s.ask(lifecycle.Provide)()
	s.rests(lifecycle.Provide, lifecycle.Available)
	s.set("/automated_clean", "true")
	must(t, s.Disk.Fill())

	drive, err := media.ConfigDrive([]byte(`{"user_data": "hello from Nova"}`), s.uuid, s.Name)
	must(t, err)
	file := filepath.Join(s.dir, "configdrive")
	must(t, os.WriteFile(file, []byte(drive), 0o600))
	const instance = "0b7c1b9e-8f6a-4d0c-9a43-6f1f2f7c5a10"
	image, vif := s.tenant.upload(s.lab.Assets.TenantImage(s.Format), string(s.Format), ""), s.tenant.port(s.networks["tenant"])

	peer(t, "python3", "-P", "nova.py", "spawn", instance, s.uuid, vif, image, file)
	must(t, s.Console.WaitFor(t.Context(), tenant.Ready))
	contains(t, s.Console.Text(), tenant.DataWritten, "hello from Nova")
	s.happened("off to provisioning", "on at provisioning", "off to nothing", "off to tenant", "on at tenant")
	contains(t, peer(t, "openstack", "baremetal", "node", "list", "-f", "value"), s.uuid, instance, "active")

	peer(t, "python3", "-P", "nova.py", "destroy", instance, s.uuid, vif)
	s.rests(lifecycle.Undeploy, lifecycle.Available)
	must(t, s.Disk.CheckErased())
	s.happened("off to nothing", "off to cleaning", "on at cleaning", "off to nothing")
	s.noPorts()
}
