package hardware

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	byMedia      = `"boot_interface": "redfish-virtual-media"`
	uncleaned    = `"automated_clean": false`
	anAgentToken = `agent_token = (\w+)`
)

func (r *rig) download(url string) (int, []byte) {
	r.t.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	must(r.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(r.t, err)
	return response.StatusCode, body
}

// disc returns the URL that the BMC is to boot, or "".
func (n *node) disc() string {
	for _, drive := range n.sim.Media() {
		if drive.Image != "" {
			return drive.Image
		}
	}
	return n.sim.HTTPBootURI()
}

func (n *node) startDeploy() *node {
	n.r.t.Helper()
	n.run("provide", lifecycle.Available)
	n.set("/instance_info", `{"image_source": "http://images.invalid/os.raw", "image_checksum": "`+strings.Repeat("0", 64)+`"}`)
	return n.ask("active").awaitWait("the ramdisk to boot")
}

func (n *node) lookUp() string {
	n.r.t.Helper()
	must(n.r.t, n.machine.fetchScript(n.r.t.Context()))
	var found proto.Lookup
	n.r.do(http.MethodGet, "/v1/lookup?addresses="+n.machine.mac, nil, &found)
	return found.Config.Token
}

// beat starts the agent of a machine that did not boot from the network.
func (n *node) beat(token string) error {
	n.machine.mu.Lock()
	n.machine.stop = func() {}
	n.machine.mu.Unlock()
	beat := proto.Heartbeat{CallbackURL: "https://" + n.uuid + ".invalid:9999", Token: token, Version: "sim"}
	return n.r.try(n.r.t.Context(), http.MethodPost, "/v1/heartbeat/"+n.uuid, beat, nil)
}

// bootDisc plays the agent on the node's disc, and returns its token.
func (n *node) bootDisc() string {
	n.r.t.Helper()
	status, image := n.r.download(n.disc())
	_, rest, _ := bytes.Cut(image, []byte("[DEFAULT]\n"))
	token := regexp.MustCompile(anAgentToken).FindSubmatch(rest)
	if status != http.StatusOK || token == nil {
		n.r.t.Fatalf("the disc has no token; status %d", status)
	}
	must(n.r.t, n.beat(string(token[1])))
	return string(token[1])
}

func TestEveryKindOfBMCBootsVirtualMediaAndThenTheDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	with := func(quirks ...bmc.Quirk) []bmc.Quirk { return quirks }
	for name, config := range map[string]bmc.Config{
		"Supermicro":        {Vendor: bmc.Supermicro, Quirks: with(bmc.BootResetsOmitted, bmc.CDIsUsbCd, bmc.MediaRefusesFlags, bmc.MediaChecksSuffix)},
		"Supermicro ARS":    {Vendor: bmc.Supermicro, Model: "ARS-111GL-NHR", Quirks: with(bmc.CDIsCd)},
		"unknown, resets":   {Quirks: with(bmc.BootResetsOmitted, bmc.MediaPatchOnly)},
		"AMI":               {Vendor: bmc.AMI, Quirks: with(bmc.BootNeedsAllFields, bmc.MediaSlotLacksAction)},
		"Dell":              {Vendor: bmc.Dell, Quirks: with(bmc.BootRefusesSameMode, bmc.MediaOnlyFirstSlot, bmc.MediaUnderSystem, bmc.MediaStaleAfterEject)},
		"Dell before 6.00":  {Vendor: bmc.Dell, ManagerFirmware: "5.10.50.00", Quirks: with(bmc.CDNeedsDellAttribute)},
		"Nokia":             {Vendor: bmc.Nokia, Quirks: with(bmc.BootOnSettingsObject, bmc.MediaNeedsProtocol)},
		"Cisco":             {Vendor: bmc.Cisco, Quirks: with(bmc.MediaSlotRefuses, bmc.BootLacksMode)},
		"refuses lastingly": {Quirks: with(bmc.BootRefusesContinuous)},
	} {
		t.Log(name)
		config.UEFI = true
		n := r.manageable("redfish", config, byMedia, uncleaned).startDeploy()
		n.bootDisc()
		n.await(lifecycle.Active)
		r.do(http.MethodPut, n.path()+"/states/power", map[string]string{"target": "rebooting"}, nil)
		r.eventually("the machine has restarted", func() bool { return len(n.machine.Boots()) == 3 })
		equal(t, name+": boots, and UEFI", fmt.Sprint(n.machine.Boots(), n.sim.Boot().UEFI), "[cdrom disk disk] true")
	}
}

func TestLenovoIsNotToldToBootItsDiskUnderUEFI(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	config := bmc.Config{Vendor: bmc.Lenovo, UEFI: true, Quirks: []bmc.Quirk{bmc.RestoreScreenOnDiskOverride}}
	equal(t, "UEFI", fmt.Sprintf("%q", r.manageable("redfish", config, uncleaned).deploy().machine.Boots()), `["pxe" ""]`)
	config.UEFI = false
	equal(t, "BIOS", r.manageable("redfish", config, uncleaned).deploy().machine.Boots(), "[pxe disk]")
}

func TestABootDeviceThatTheBMCForgetsIsSetBeforeEachStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	n := r.manageable("redfish", bmc.Config{Quirks: []bmc.Quirk{bmc.BootRefusesContinuous}})
	r.do(http.MethodPut, n.path()+"/management/boot_device", map[string]any{"boot_device": "cdrom", "persistent": true}, nil)
	for starts := 1; starts <= 2; starts++ {
		r.do(http.MethodPut, n.path()+"/states/power", map[string]string{"target": "rebooting"}, nil)
		r.eventually("the machine has started", func() bool { return len(n.machine.Boots()) == starts && n.get().TargetPowerState == "" })
	}
	equal(t, "boots", n.machine.Boots(), "[cdrom cdrom]")
}

func TestADiscIsSecretOutlastsARestartAndEndsWithItsRamdisk(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for bootInterface, device := range map[string]string{"redfish-virtual-media": "cdrom", "redfish-https": "uefihttp"} {
		n := r.manageable("redfish", bmc.Config{UEFI: true, HTTPBoot: true}, `"boot_interface": "`+bootInterface+`"`, uncleaned,
			`"network_data": {"links": [], "networks": [], "services": [{"type": "dns", "address": "192.0.2.53"}]}`).startDeploy()
		url := n.disc()
		key := filepath.Base(filepath.Dir(url))
		_, before := r.download(url)
		r.restart()
		_, after := r.download(url)
		equal(t, "the same bytes, with the network data", bytes.Equal(before, after) && bytes.Contains(after, []byte("192.0.2.53")), true)
		status, _ := r.download(strings.Replace(url, key, strings.Repeat("A", len(key)), 1))
		equal(t, "a guessed URL", status, http.StatusNotFound)
		equal(t, "the token from lookup", n.lookUp(), proto.Masked)

		var drives json.RawMessage
		r.do(http.MethodGet, n.path()+"/vmedia", nil, &drives)
		shown := n.read("").JSON() + string(drives)
		token := n.bootDisc()
		n.await(lifecycle.Active)
		shown += n.history()
		equal(t, "a secret is shown", strings.Contains(shown, token) || strings.Contains(shown, key), false)
		status, _ = r.download(url)
		equal(t, "afterwards", fmt.Sprint(n.machine.Boots(), status, n.disc() == ""), "["+device+" disk] 404 true")

		n.ask("service", steps(lifecycle.ServiceWork, "deploy.not_in_this_agent")).awaitWait("the ramdisk to boot")
		equal(t, "the old token is refused", n.beat(token) != nil, true)
		n.bootDisc()
		n.await(lifecycle.ServiceFailed)
		equal(t, "the drive after a failure", n.disc(), "")
		n.run("abort", lifecycle.Active)
		equal(t, "after a service", fmt.Sprint(n.machine.Boots()[2:], n.disc() == ""), "["+device+" disk] true")
	}
}

func TestAReadyMadeISOIsEjectedOnlyOnceItsSystemHasStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	iso := filepath.Join(r.dir, "ramdisk", "live.iso")
	must(t, os.WriteFile(iso, []byte("a live system"), 0o600))
	n := r.manageable("redfish", bmc.Config{UEFI: true}, byMedia, `"deploy_interface": "ramdisk"`).set("/driver_info/deploy_iso", `"file://`+iso+`"`)
	n.machine.byHand.Store(true)
	n.ask("provide").awaitWait("the ramdisk to boot")
	_, image := r.download(n.disc())
	equal(t, "the disc", string(image), "a live system")
	must(t, n.beat(n.lookUp()))
	n.await(lifecycle.Available)

	n.set("/automated_clean", "false").set("/instance_info", `{"boot_iso": "https://images.invalid/tenant.iso"}`).run("active", lifecycle.Active)
	equal(t, "the instance", fmt.Sprint(n.disc(), " ", n.sim.Boot()), "https://images.invalid/tenant.iso {cdrom true true}")
	n.run("deleted", lifecycle.Available)
	actions := slices.DeleteFunc(n.sim.Actions(), func(action string) bool { return strings.HasPrefix(action, "boot") })
	equal(t, "actions", actions, "[insert 2 on off eject 2 insert 2 on off eject 2]")
}

func TestASilentBootIsTriedAgainButNotOnceTheAgentHasItsToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[pxe]\nboot_retry_timeout = 0.05\n")
	// The simulated agent does not run after an HTTP boot.
	n := r.manageable("redfish", bmc.Config{UEFI: true, HTTPBoot: true}, `"boot_interface": "http-ipxe"`, uncleaned).startDeploy()
	r.eventually("the third boot", func() bool { return len(n.machine.Boots()) == 3 })
	must(t, n.beat(n.awaitWait("the ramdisk to boot").lookUp()))
	n.await(lifecycle.Active)
	equal(t, "boots", n.machine.Boots(), "[uefihttp uefihttp uefihttp disk]")

	r = newRig(t, "[pxe]\nboot_retry_timeout = 0.01\n[conductor]\ndeploy_callback_timeout = 1\n")
	n = r.manageable("redfish", bmc.Config{UEFI: true}, byMedia, uncleaned).run("provide", lifecycle.Available)
	n.set("/instance_info", `{"image_source": "http://images.invalid/os.raw", "image_checksum": "`+strings.Repeat("0", 64)+`"}`)
	n.run("active", lifecycle.DeployFailed)
	equal(t, "boots with a token on the disc, and an empty drive", fmt.Sprint(n.machine.Boots(), n.disc() == ""), "[cdrom] true")
}

func TestBootFilesGoByArchitectureAndOnlyToPortsThatBoot(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	base := "http://127.0.0.1:" + regexp.MustCompile(`http_port = (\d+)`).FindStringSubmatch(r.conf)[1] + "/machines/"
	kernel := func(mac string) string {
		status, body := r.download(base + mac + "/kernel")
		return fmt.Sprint(status, " ", strings.TrimSpace(string(body)))
	}
	n := r.manageable("redfish", bmc.Config{UEFI: true, HTTPBoot: true}, `"boot_interface": "http-ipxe"`, uncleaned, `"properties": {"cpu_arch": "aarch64"}`)
	r.do(http.MethodPost, "/v1/ports", map[string]any{"node_uuid": n.uuid, "address": "02:00:00:00:00:01", "pxe_enabled": false}, nil)
	err := r.try(t.Context(), http.MethodPut, n.path()+"/states/provision", map[string]string{"target": "inspect"}, nil)
	contains(t, fmt.Sprint(err), "ingot ramdisk build --arch arm64")
	must(t, os.Mkdir(filepath.Join(r.dir, "ramdisk/arm64"), 0o700))
	for _, name := range []string{"ingot.kernel", "ingot.initramfs"} {
		must(t, os.WriteFile(filepath.Join(r.dir, "ramdisk/arm64", name), []byte("for arm64"), 0o600))
	}
	n.startDeploy()
	equal(t, "its port", kernel(n.machine.mac), "200 for arm64")
	equal(t, "its other port", kernel("02:00:00:00:00:01"), "404 404 page not found")
	must(t, n.beat(n.lookUp()))
	n.await(lifecycle.Active)
	_, script := r.download(base + n.machine.mac + "/boot.ipxe")
	contains(t, string(script), "going on to the next boot device")
}
