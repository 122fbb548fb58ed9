package hardware

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// watchAgent returns a function that lists the commands which the agent has got.
func (n *node) watchAgent(steps string) func() []proto.Request {
	m := n.machine
	var seen []proto.Request
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps, m.onCommand = steps, func(r proto.Request) { seen = append(seen, r) }
	return func() []proto.Request {
		m.mu.Lock()
		defer m.mu.Unlock()
		return slices.Clone(seen)
	}
}

// argsOf returns the arguments with which a deploy step was last run.
func argsOf(step string, commands []proto.Request) (args model.Object) {
	for _, command := range commands {
		if sent := model.NewObject(command.Params).Object("step"); sent.Text("step") == step {
			args = sent.Object("args")
		}
	}
	return args
}

func TestDefaultInterfaces(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[DEFAULT]\ndefault_deploy_interface = autodetect\ndefault_inspect_interface = no-inspect\n"+
		"default_boot_interface = redfish-virtual-media\ndefault_raid_interface = agent\n")
	chosen := func(n *node) []string {
		shown := n.read("")
		return []string{shown.Text("deploy_interface"), shown.Text("inspect_interface"), shown.Text("boot_interface"), shown.Text("raid_interface")}
	}
	equal(t, "redfish", chosen(r.simulate(bmc.Config{}).enrol("redfish")), "[autodetect no-inspect redfish-virtual-media agent]")
	n := r.simulate(bmc.Config{}).enrol("ipmi", `"deploy_interface": "ramdisk"`)
	equal(t, "ipmi", chosen(n), "[ramdisk no-inspect ipxe agent]")
	// Metal3 goes back to the default in this way.
	r.do(http.MethodPatch, n.path(), json.RawMessage(`[{"op": "remove", "path": "/deploy_interface"}]`), nil)
	equal(t, "after a removal", chosen(n)[0], "autodetect")
}

func TestAutodetectChoosesForEachDeploy(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[DEFAULT]\ndefault_deploy_interface = autodetect\n")
	n := r.manageable("redfish", bmc.Config{UEFI: true}, uncleaned)
	commands := n.watchAgent("")
	n.deploy()
	contains(t, argsOf("write_image", commands()).JSON(), "os.raw")

	n.run("deleted", lifecycle.Available)
	commands = n.watchAgent("")
	n.machine.byHand.Store(true)
	n.set("/instance_info", `{"boot_iso": "http://images.invalid/live.iso"}`)
	contains(t, n.refusal("active"), "image_source is missing")
	n.set("/instance_info/ironic_ramdisk_deploy", "true").run("active", lifecycle.Active)
	contains(t, n.bootScript(), "\nsanboot http://images.invalid/live.iso ")
	equal(t, "commands for an agent", len(commands()), 0)
}

func (n *node) bootScript() string {
	_, script := n.r.download(n.r.server.Services.Config.Netboot.ExternalURL + "/machines/" + strings.ReplaceAll(n.machine.mac, ":", "-") + "/boot.ipxe")
	return string(script)
}

func TestGRUBRefusesAnISO(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{}, uncleaned, `"boot_interface": "pxe", "deploy_interface": "ramdisk"`).run("provide", lifecycle.Available)
	contains(t, n.set("/instance_info/boot_iso", `"http://images.invalid/live.iso"`).refusal("active"), "use the boot interface ipxe")
}

func TestBootc(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{UEFI: true}, uncleaned, `"deploy_interface": "bootc"`).readyToDeploy()
	contains(t, n.refusal("active"), "needs an oci:// name")
	n.set("/instance_info", `{"image_source": "oci://registry.invalid/os:1", "image_pull_secret": "canary"}`)
	contains(t, n.ask("active").await(lifecycle.DeployFailed).LastError, "ironic-python-agent and podman")

	commands := n.watchAgent(`{"interface": "deploy", "step": "execute_bootc_install", "priority": 0}`)
	n.run("active", lifecycle.Active, `"configdrive": {"user_data": "hello"}`)
	args := argsOf("execute_bootc_install", commands())
	equal(t, "the arguments", []any{args.Text("image_source"), args.Text("oci_pull_secret"), args.Has("configdrive")}, "[oci://registry.invalid/os:1 Y2FuYXJ5 true]")
	equal(t, "the boots", n.machine.Boots(), "[pxe pxe disk]")
}

func TestTheImageServersLoginGoesNowhereElse(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[deploy]\nimage_server_auth_strategy = http_basic\nimage_server_user = ann\nimage_server_password = canary\n"+
		"image_server_urls = https://images.invalid/, http://plain.invalid:8080\n")
	sum := strings.Repeat("0", 64)
	for _, c := range []struct {
		source, checksum, proxy string
		sent                    bool
	}{
		{source: "https://images.invalid/os.raw", checksum: sum, sent: true},
		{source: "http://plain.invalid:8080/os.raw", checksum: "https://images.invalid/SUMS", sent: true},
		{source: "http://images.invalid/os.raw", checksum: sum},
		{source: "https://images.invalid.example.invalid/os.raw", checksum: sum},
		{source: "https://images.invalid@other.invalid/os.raw", checksum: sum},
		{source: "https://images.invalid/os.raw", checksum: "https://other.invalid/SUMS"},
		{source: "http://plain.invalid:8080/os.raw", checksum: sum, proxy: "http://proxy.invalid"},
	} {
		n := r.manageable("redfish", bmc.Config{UEFI: true}, uncleaned).run("provide", lifecycle.Available)
		n.set("/instance_info", fmt.Sprintf(`{"image_source": %q, "image_checksum": %q}`, c.source, c.checksum))
		commands := n.set("/driver_info/image_http_proxy", fmt.Sprintf("%q", c.proxy)).watchAgent("")
		n.run("active", lifecycle.Active)
		image := argsOf("write_image", commands()).Object("image_info")
		got := image.Text("image_server_auth_strategy") + image.Text("image_server_user") + image.Text("image_server_password")
		if (got == "http_basicanncanary") != c.sent || (got == "") == c.sent || !image.Has("urls") {
			t.Errorf("%+v: the agent got %s", c, image)
		}
	}
}

func TestExternalURLs(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[deploy]\nexternal_callback_url = https://nat.invalid:8443/\n")
	own := r.server.Services.Config.Netboot.ExternalURL
	n := r.manageable("redfish", bmc.Config{UEFI: true}, byMedia, uncleaned).readyToDeploy()
	contains(t, n.set("/driver_info/external_http_url", `"ftp://x.invalid"`).refusal("active"), "external_http_url must be")
	n.machine.byHand.Store(true)
	n.set("/driver_info/external_http_url", `"https://edge.invalid/ingot/"`).ask("active").awaitWait("the ramdisk to boot")
	path, external := strings.CutPrefix(n.disc(), "https://edge.invalid/ingot")
	_, iso := r.download(own + path)
	equal(t, "the ISO's URL and its agent's", []bool{external, bytes.Contains(iso, []byte("ipa-api-url=https://nat.invalid:8443"))}, "[true true]")

	networked := r.manageable("redfish", bmc.Config{UEFI: true}, uncleaned)
	networked.machine.byHand.Store(true)
	contains(t, networked.startDeploy().bootScript(), "ipa-api-url=https://127.0.0.1:")
}

func TestANoopDeployTouchesNothing(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("manual-management", bmc.Config{}, `"deploy_interface": "noop"`)
	n.run("provide", lifecycle.Available).run("active", lifecycle.Active)
	contains(t, n.history(), "nothing was written")
	n.run("deleted", lifecycle.Available)
	equal(t, "boots", n.machine.Boots(), "[]")
}

func TestTheAgentAsThePowerInterface(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[deploy]\nfast_track = true\n[agent]\nrequire_boot_script = false\n")
	n := r.simulate(bmc.Config{}).enrol("manual-management", `"power_interface": "agent"`)
	contains(t, n.ask("manage").await(lifecycle.Enroll).LastError, "needs a running agent")

	commands := n.watchAgent("")
	must(t, n.machine.PowerOn("pxe"))
	r.eventually("the agent has called", func() bool { return n.read("").Object("driver_internal_info").Has("agent_url") })
	equal(t, "the power state", n.run("manage", lifecycle.Manageable).get().PowerState, model.PowerOn)
	refusal := r.try(t.Context(), http.MethodPut, n.path()+"/states/power", map[string]string{"target": "power off"}, nil)
	contains(t, fmt.Sprint(refusal), "the power interface agent has no off")

	n.deploy()
	var names []string
	for _, command := range commands() {
		names = append(names, command.Name)
	}
	equal(t, "the last commands", names[len(names)-2:], []string{proto.CommandSync, proto.CommandRunImage})
	equal(t, "a lockdown, or an agent that is still trusted",
		[]bool{slices.Contains(names, proto.CommandLockdown), n.read("").Object("driver_internal_info").Has("agent_url")}, "[false false]")
}
