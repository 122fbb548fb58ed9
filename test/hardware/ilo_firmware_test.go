package hardware

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestILOFirmware(t *testing.T) {
	t.Parallel()
	folder, conf := allowedFolder(t)
	r := newRig(t, conf)
	n := r.vendorNode("ilo", bmc.Config{UEFI: true})
	// Each image holds its own name.
	image := func(name, component, content string) string {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(name), 0o600))
		return fmt.Sprintf(`{"url": "file://%s/%s", "checksum": "%x", "component": %q}`, folder, name, md5.Sum([]byte(content)), component)
	}
	update := func(images ...string) string {
		return `management.update_firmware {"firmware_update_mode": "ilo", "firmware_images": [` + strings.Join(images, ",") + `]}`
	}
	served := func(request bmc.Request) string {
		var body struct{ ImageURI string }
		must(t, json.Unmarshal([]byte(request.Body), &body))
		response, err := http.Get(body.ImageURI)
		must(t, err)
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		must(t, err)
		return fmt.Sprint(response.StatusCode, " ", string(content))
	}
	bios, ilo := image("bios-3.0.flash", "bios", "bios-3.0.flash"), image("bmc-2.99.bin", "ilo", "bmc-2.99.bin")

	// No image is flashed unless all are sound.
	n.cleanFails(update(bios, image("nic-9.bin", "cpld", "damaged")), "image 2", "checksum").wrote()

	n.sim.HoldTasks()
	n.crashAt(http.MethodPost, "SimpleUpdate", true, func() { n.startClean(update(bios, ilo)) }).awaitWait("flash the bios firmware")
	r.restart()
	equal(t, "the iLO's copy", served(n.sim.Sent(http.MethodPost, "SimpleUpdate")[0]), "200 bios-3.0.flash")
	n.sim.ReleaseTasks()
	n.await(lifecycle.Manageable)
	sent := n.sim.Sent(http.MethodPost, "SimpleUpdate")
	equal(t, "updates sent", len(sent), 2)
	equal(t, "versions", n.sim.Firmware(), "map[bios:3.0 bmc:2.99 nic:7.3]")
	contains(t, served(sent[1]), "404")

	// The state that one image leaves says nothing of the next.
	n.clean(update(image("nic-8.bin", "cpld", "nic-8.bin"), image("nic-9.bin", "cpld", "nic-9.bin")))
	equal(t, "version", n.sim.Firmware()["nic"], 9)
	n.sim.FailTasks("The image is not signed.")
	n.sim.ClearRequests()
	n.cleanFails(update(bios, ilo), "did not flash the bios firmware", "not signed")
	sent = n.sim.Sent(http.MethodPost, "SimpleUpdate")
	equal(t, "updates sent", len(sent), 1)
	contains(t, served(sent[0]), "404")
}

func TestILOServicePack(t *testing.T) {
	t.Parallel()
	const (
		iso    = "http://images.invalid/spp.iso"
		args   = `{"checksum":"00000000000000000000000000000000","components":["cp01.scexe"],"url":"` + iso + `"}`
		drive  = "POST Managers/1/VirtualMedia/2/Actions/VirtualMedia."
		insert = drive + `InsertMedia {"Image":"` + iso + `"}`
	)
	n := newRig(t, "").vendorNode("ilo", bmc.Config{UEFI: true})
	n.cleanFails("management.update_firmware_sum "+args, "needs a hardware manager").wrote()

	var ran atomic.Value
	offer := func(name string) {
		n.machine.mu.Lock()
		defer n.machine.mu.Unlock()
		n.machine.steps = `{"interface": "management", "step": "` + name + `", "priority": 0}`
		n.machine.onCommand = func(request proto.Request) {
			if text, _ := json.Marshal(request); strings.Contains(string(text), `"params":{"step":{"interface":"management","step":"`+name) {
				ran.Store(n.sim.Media()[1].Image + " was in the drive for " + string(text))
			}
		}
	}
	offer("update_firmware_sum")
	n.clean("management.update_firmware_sum "+args).wrote(insert, drive+"EjectMedia {}")
	contains(t, fmt.Sprint(ran.Load()), iso+" was in the drive", "execute_clean_step", "cp01.scexe")

	offer("flash_firmware_sum")
	n.deploy(steps(lifecycle.DeployWork, "management.flash_firmware_sum "+args))
	contains(t, fmt.Sprint(ran.Load()), iso+" was in the drive", "execute_deploy_step", "cp01.scexe")
	equal(t, "the tenant's drive", n.sim.Media()[1].Image, "")
}
