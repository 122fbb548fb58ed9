package hardware

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const updateAction = "UpdateService/Actions/UpdateService.SimpleUpdate"

// updateOf is the step firmware.update for images named COMPONENT-VERSION,
// which is how the simulator knows them. Nothing fetches these URLs.
func updateOf(images ...string) string {
	for i, name := range images {
		component, _, _ := strings.Cut(name, "-")
		images[i] = fmt.Sprintf(`{"component": %q, "url": "http://files.invalid/%s.bin"}`, strings.Replace(component, "nic", "nic:1", 1), name)
	}
	return `firmware.update {"settings": [` + strings.Join(images, ",") + `]}`
}

func postUpdate(url string) string {
	return fmt.Sprintf(`POST %s {"ImageURI":%q,"TransferProtocol":"HTTP"}`, updateAction, url)
}

func TestRedfishFirmwareUpdate(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, quirks := range [][]bmc.Quirk{nil, {bmc.TaskStartsSlowly, bmc.BIOSStaged}, {bmc.TaskVanishes, bmc.SilentDuringUpdate}} {
		n := r.manageable("redfish", bmc.Config{UEFI: true, Quirks: quirks})
		n.clean(updateOf("bmc-7", "bios-8", "nic-9")).
			wrote(postUpdate("http://files.invalid/bmc-7.bin"), postUpdate("http://files.invalid/bios-8.bin"), postUpdate("http://files.invalid/nic-9.bin"))
		contains(t, fmt.Sprint(n.cached("firmware")), "bios:8 bmc:7 nic:", ":9]")
		// After the ramdisk's boot, the BMC's own image needs none.
		equal(t, fmt.Sprint("boots with ", quirks), n.machine.Boots(), "[pxe pxe pxe]")
	}
}

func TestRedfishFirmwareFailures(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("idrac", bmc.Config{Vendor: bmc.Dell, UEFI: true})
	for step, want := range map[string]string{
		updateOf("cpld-1"): "must be bmc, bios or nic:<id>",
		`firmware.update {"settings": [{"component": "bmc", "url": "http://files.invalid/x", "when": 1}]}`:          `unknown key "when"`,
		`firmware.update {"settings": [{"component": "bmc", "url": "http://files.invalid/x", "wait": 0}]}`:          "wait must be from 1",
		`management.update_firmware {"firmware_images": [{"url": "http://files.invalid/x"}]}`:                       "lacks checksum",
		`management.update_firmware {"firmware_images": [{"url": "swift://a/b", "checksum": "` + sumOf("") + `"}]}`: "Swift is not supported",
	} {
		n.cleanFails(step, want).wrote()
	}
	equal(t, "boots", n.machine.Boots(), "[]")

	n.sim.FailTasks("The signature is wrong.")
	n.cleanFails(updateOf("bios-2", "bmc-2"), "The signature is wrong.").wrote(postUpdate("http://files.invalid/bios-2.bin"))
	n.sim.SetQuirk(bmc.TaskVanishes, true)
	n.cleanFails(updateOf("bios-3"), "gave no result", "no new version")
	n.sim.Hide("/redfish/v1/UpdateService")
	n.cleanFails(updateOf("bios-3"), "cannot update firmware")
}

func sumOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestRedfishFirmwareImagesAreCheckedAndServed(t *testing.T) {
	t.Parallel()
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "remote") }))
	defer files.Close()
	allowed, elsewhere := t.TempDir(), t.TempDir()
	for _, folder := range []string{allowed, elsewhere} {
		must(t, os.WriteFile(filepath.Join(folder, "bios-5.bin"), []byte("local"), 0o600))
	}
	n := newRig(t, "[conductor]\nfile_url_allowed_paths = "+allowed+"\n").manageable("redfish", bmc.Config{UEFI: true})
	step := func(folder, content string) string {
		return fmt.Sprintf(`management.update_firmware {"firmware_images": [{"url": "%s/bmc-4.bin", "checksum": %q}, {"url": "file://%s/bios-5.bin", "checksum": %q}]}`,
			files.URL, sumOf("remote"), folder, sumOf(content))
	}
	n.cleanFails(step(allowed, "other"), "bios-5.bin", "its checksum is "+sumOf("local")).wrote()
	n.cleanFails(step(elsewhere, "local"), "file_url_allowed_paths").wrote()

	download := func(url string) string {
		response, err := http.Get(url)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		content, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", string(content))
	}
	fetched := make(chan string, 2)
	n.sim.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, updateAction) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			fetched <- download(model.Object(body).Text("ImageURI"))
		}
		next.ServeHTTP(w, r)
	})
	n.clean(step(allowed, "local"))
	equal(t, "what the BMC would fetch", []string{<-fetched, <-fetched}, "[200 remote 200 local]")
	contains(t, fmt.Sprint(n.cached("firmware")), "bios:5 bmc:4")
	var served struct{ ImageURI string }
	must(t, json.Unmarshal([]byte(n.sim.Sent(http.MethodPost, updateAction)[1].Body), &served))
	contains(t, download(served.ImageURI), "404")
}

func TestRedfishFirmwareJobOutlastsTheServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	n := r.manageable("redfish", bmc.Config{UEFI: true})
	n.sim.HoldTasks()
	n.crashAt(http.MethodPost, updateAction, true, func() { n.startClean(updateOf("bios-2")) }).awaitWait("the firmware update")
	r.restart()
	equal(t, "boots during the update", n.machine.Boots(), "[pxe]")
	n.sim.ReleaseTasks()
	n.await(lifecycle.Manageable)
	n.wroteOnce(http.MethodPost, updateAction)
	equal(t, "the version", n.cached("firmware")["bios"], "2")

	// A task that vanished looks like a request that never arrived.
	n = r.manageable("redfish", bmc.Config{UEFI: true, Quirks: []bmc.Quirk{bmc.TaskVanishes}})
	got := n.crashAt(http.MethodPost, updateAction, true, func() { n.startClean(updateOf("bios-2")) }).await(lifecycle.CleanFailed)
	contains(t, got.LastError, "halted", "does not tell whether it got the request")
	equal(t, "maintenance and power", []any{got.Maintenance, n.powerCommands()}, "[true [on]]")
	n.wroteOnce(http.MethodPost, updateAction)
}

func TestRedfishFirmwareUpdateHoldsAnAbortAndPowerSync(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[conductor]\nsync_power_state_interval = 0.1\npower_state_sync_max_retries = 1\n[ingot]\nlock_wait = 0.01\n")
	n := r.manageable("redfish", bmc.Config{UEFI: true}).deploy()
	before := len(n.powerCommands())
	n.sim.HoldTasks()
	n.ask("service", steps(lifecycle.ServiceWork, updateOf("bmc-2"), "bios.factory_reset")).awaitWait("the firmware update")
	n.r.eventually("the abort is taken", func() bool {
		return r.try(t.Context(), http.MethodPut, n.path()+"/states/provision", map[string]string{"target": "abort"}, nil) == nil
	})
	err := r.try(t.Context(), http.MethodPut, n.path()+"/states/power", map[string]string{"target": "power off"}, nil)
	contains(t, fmt.Sprint(err), "locked")

	// The sync gives up on a neighbour whose BMC falls silent later.
	n.sim.SetSilent(true)
	neighbour := r.manageable("redfish", bmc.Config{})
	neighbour.sim.SetSilent(true)
	r.eventually("the neighbour is in maintenance", func() bool { return neighbour.get().Maintenance })
	got := n.get()
	equal(t, "passing, and maintenance", []bool{got.ProvisionState.Passing(), got.Maintenance}, "[true false]")
	n.sim.SetSilent(false)
	n.sim.ReleaseTasks()
	contains(t, n.await(lifecycle.ServiceFailed).LastError, "aborted by request before step bios.factory_reset")
	equal(t, "the version and power commands", []any{n.cached("firmware")["bmc"], n.powerCommands()[before:]}, "[2 []]")
}

func TestRedfishDeployThatGivesUpOnAnUpdateLeavesPowerOn(t *testing.T) {
	t.Parallel()
	n := newRig(t, "[redfish]\nfirmware_update_overall_timeout = 0.05\n").manageable("redfish", bmc.Config{UEFI: true}).readyToDeploy()
	n.sim.HoldTasks()
	got := n.ask("active", steps(lifecycle.DeployWork, updateOf("bios-2"))).await(lifecycle.DeployFailed)
	contains(t, got.LastError, "timed out waiting for the BMC to finish the firmware update")
	equal(t, "on", n.machine.IsOn(), true)
}

func TestRedfishFirmwareThatWaitsForAReset(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{UEFI: true})
	n.sim.Edit("/redfish/v1/Systems", func(systems map[string]any) {
		systems["Members"] = append(systems["Members"].([]any), map[string]any{"@odata.id": "/redfish/v1/Systems/2"})
	})
	sent := make(chan model.Object, 1)
	n.sim.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, updateAction) {
			// This BMC stages every image, and leaves its task Pending until the next start.
			body, _ := io.ReadAll(r.Body)
			sent <- model.Object(body)
			r.Body = io.NopCloser(strings.NewReader(model.Object(body).Without("Targets").With("@Redfish.OperationApplyTime", "OnReset").JSON()))
		}
		next.ServeHTTP(w, r)
	})
	n.clean(updateOf("bios-2"))
	equal(t, "the targets on a BMC of two systems", (<-sent).Text("Targets"), `["/redfish/v1/Systems/1"]`)
	equal(t, "the version and boots", []any{n.cached("firmware")["bios"], n.machine.Boots()}, "[2 [pxe pxe]]")
}
