package api_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
)

// hardwareRig is a server with one node, named n.
type hardwareRig struct {
	*testing.T
	*servertest.Server
}

func newHardwareRig(t *testing.T, conf string, node model.Object) hardwareRig {
	t.Helper()
	r := hardwareRig{t, servertest.Start(t, servertest.Options{Conf: conf, Seams: server.Seams{Abrupt: true}})}
	r.check(hardwareCase{115, "POST /v1/nodes", node.With("name", "n").JSON(), 201, ""})
	return r
}

// hardwareCase is a request and its reply. want lists, apart by |, texts that
// the reply holds or, after a !, lacks.
type hardwareCase struct {
	version       int
	request, body string
	status        int
	want          string
}

func (r hardwareRig) send(version int, request, body string) (int, string) {
	r.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(r.Context(), method, r.URL+strings.Replace(path, "~", "/v1/nodes/n", 1), strings.NewReader(body))
	if err != nil {
		r.Fatal(err)
	}
	req.Header.Set("X-OpenStack-Ironic-API-Version", fmt.Sprint("1.", version))
	req.Header.Set("Content-Type", "application/json")
	response, err := r.Client.HTTP.Do(req)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		r.Fatal(err)
	}
	var compact bytes.Buffer
	if len(data) > 0 && json.Compact(&compact, data) != nil {
		r.Fatalf("%s: the reply is not JSON: %s", request, data)
	}
	return response.StatusCode, compact.String()
}

func hardwareReplyHolds(reply, want string) bool {
	for part := range strings.SplitSeq(want, "|") {
		if text, lacks := strings.CutPrefix(part, "!"); strings.Contains(reply, text) == lacks {
			return false
		}
	}
	return true
}

func (r hardwareRig) check(cases ...hardwareCase) {
	r.Helper()
	for _, c := range cases {
		if status, reply := r.send(c.version, c.request, c.body); status != c.status || !hardwareReplyHolds(reply, c.want) {
			r.Errorf("%s %s at 1.%d: got %d %s, want %d with %s", c.request, model.Shorten(c.body, 200), c.version, status, reply, c.status, c.want)
		}
	}
}

// until waits for the node to show something. The test binary's limit ends a
// wait in vain.
func (r hardwareRig) until(want string) {
	r.Helper()
	for !r.Failed() {
		if _, node := r.send(115, "GET ~", ""); hardwareReplyHolds(node, want) {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
	r.FailNow()
}

func (r hardwareRig) provision(body, state string) {
	r.Helper()
	r.check(hardwareCase{115, "PUT ~/states/provision", body, 202, ""})
	r.until(`"provision_state":"` + state + `"|"reservation":null`)
}

const hardwareFake = model.Object(`{"driver":"fake-hardware"}`)

func TestDriverRoutes(t *testing.T) {
	const fake = "GET /v1/drivers/fake-hardware"
	newHardwareRig(t, "", hardwareFake).check([]hardwareCase{
		{1, "GET /v1/drivers", "", 200, `"name":"redfish"|!properties|!"type"`},
		{14, "GET /v1/drivers", "", 200, `"properties"|!"type"`},
		{29, "GET /v1/drivers?type=dynamic", "", 406, ""},
		{29, "GET /v1/drivers?detail=true", "", 406, ""},
		{30, "GET /v1/drivers?type=dynamic", "", 200, `"type":"dynamic"|!default_`},
		{30, "GET /v1/drivers?type=classic", "", 200, `{"drivers":[]}`},
		{30, "GET /v1/drivers?type=other", "", 400, ""},
		{30, "GET /v1/drivers?detail=true", "", 200, "default_network_interface|!storage"},
		{85, fake, "", 200, "enabled_bios_interfaces|!firmware"},
		{86, fake, "", 200, `"default_firmware_interface":"fake"`},
		{76, fake + "?fields=name", "", 406, ""},
		{77, fake + "?fields=name", "", 200, `"name"|"links"|!hosts`},
		{77, fake + "?fields=default_firmware_interface", "", 400, ""},
		{77, "GET /v1/drivers?fields=hosts", "", 200, `"hosts"|!"name"`},
		{77, "GET /v1/drivers?fields=name&detail=true", "", 400, ""},
		{1, "GET /v1/drivers/nope", "", 404, ""},
		{1, fake + "/properties", "", 200, `"B1"`},
		{11, fake + "/raid/logical_disk_properties", "", 406, ""},
		{12, fake + "/raid/logical_disk_properties", "", 200, `"size_gb":"The size`},
		{12, "GET /v1/drivers/ipmi/raid/logical_disk_properties", "", 404, "no-raid"},
		{1, fake + "/vendor_passthru/methods", "", 200, "{}"},
		{1, fake + "/vendor_passthru?method=nope", "", 400, "no vendor method"},
	}...)
}

func TestFakeHardwareRoutes(t *testing.T) {
	const raid = `{"logical_disks":[{"raid_level":"1","size_gb":"MAX"}]}`
	newHardwareRig(t, "", hardwareFake).check([]hardwareCase{
		{5, "GET ~/validate", "", 200, `"power":{"result":true}|!vendor`},
		{5, "GET /v1/nodes/validate?node=n", "", 200, `"power":{"result":true}`},
		{4, "GET /v1/nodes/validate?node=n", "", 406, ""},
		{5, "PUT ~/management/boot_device", `{"boot_device":"pxe"}`, 204, ""},
		{5, "PUT ~/management/boot_device", `{"boot_device":"disk"}`, 400, ""},
		{28, "PUT ~/management/inject_nmi", "{}", 404, ""},
		{29, "PUT ~/management/inject_nmi", "{}", 400, "cannot inject an NMI"},
		{63, "GET ~/management/indicators", "", 200, `"name":"led-0@chassis","component":"chassis","readonly":true`},
		{63, "GET ~/management/indicators/led@system", "", 200, `{"state":"on"}`},
		{63, "GET ~/management/indicators/led", "", 400, "led@system"},
		{63, "PUT ~/management/indicators/led@system", `{"state":"off"}`, 400, "cannot set indicators"},

		{5, "GET ~/states/console", "", 200, `{"console_enabled":false,"console_info":null}`},
		{5, "PUT ~/states/console", `{}`, 400, ""},
		{5, "PUT ~/states/console", `{"enabled":"true"}`, 202, ""},
		{5, "GET ~/states/console", "", 200, `{"console_enabled":true,"console_info":{}}`},
		{5, "GET /v1/nodes/states/console/n", "", 200, `"console_enabled":true`},
		{5, "PUT ~/states/console", `{"enabled":false}`, 202, ""},
		{5, "GET ~", "", 200, `"console_enabled":false`},

		{75, "PUT ~/states/boot_mode", `{"target":"bios"}`, 404, ""},
		{76, "PUT ~/states/boot_mode", `{"target":"efi"}`, 400, ""},
		{76, "PUT ~/states/boot_mode", `{"target":"uefi"}`, 202, ""},
		{76, "PUT ~/states/secure_boot", `{"target":null}`, 400, ""},
		{76, "PUT ~/states/secure_boot", `{"target":true}`, 202, ""},
		{76, "GET ~/states", "", 200, `"boot_mode":"uefi"|"secure_boot":true`},

		{115, "PUT ~/states/target_raid_config", raid, 405, ""},
		{115, "DELETE ~/vifs", "", 400, "Name the VIF"},
		{11, "PUT ~/states/raid", raid, 406, ""},
		{12, "PUT ~/states/raid", raid, 204, ""},
		{12, "PUT ~/states/raid", `{"logical_disks":[{"raid_level":"1"}]}`, 400, "size_gb"},
		{12, "PUT ~/states/raid", `null`, 400, ""},
		{12, "PUT ~/states/raid", `[]`, 400, ""},
		{12, "GET ~/states", "", 200, `"target_raid_config":` + raid},
		{12, "PUT ~/states/raid", `{}`, 204, ""},
		{12, "GET ~/states", "", 200, `"target_raid_config":{}`},

		{5, "GET ~/vendor_passthru/methods", "", 200, `"third_method_sync":{"http_methods":["POST"],"async":false|"require_exclusive_lock":false`},
		{5, "POST ~/vendor_passthru?method=third_method_sync", `{"bar":"meow"}`, 200, "true"},
		{5, "POST ~/vendor_passthru?method=second_method", `{"bar":"x"}`, 202, ""},
		{5, "POST ~/vendor_passthru?method=second_method", "", 400, "bar"},
		{5, "GET ~/vendor_passthru?method=second_method", "", 400, "takes POST"},
		{5, "POST ~/vendor_passthru", "{}", 400, "method"},

		{92, "GET ~/vmedia", "", 404, ""},
		{88, "DELETE ~/vmedia", "", 404, ""},
		{93, "GET ~/vmedia", "", 400, "cannot handle virtual media"},
		{89, "POST ~/vmedia", `{"device_type":"cdrom","image_url":"file:///etc/passwd"}`, 400, "schemes"},
		{89, "DELETE ~/vmedia?device_types=tape", "", 400, "tape"},
		{39, "GET ~/bios", "", 404, ""},
		{40, "GET ~/bios", "", 200, `{"bios":[]}`},
		{73, "GET ~/bios?detail=true", "", 400, ""},
		{74, "GET ~/bios?fields=nope", "", 400, ""},
		{40, "GET ~/bios/nope", "", 404, ""},
		{85, "GET ~/firmware", "", 404, ""},
		{86, "GET ~/firmware", "", 200, `{"firmware":[]}`},
		{113, "GET ~/firmware?fields=vendor", "", 400, ""},
	}...)
}

func TestMissingHardwareCapabilitiesAreRefused(t *testing.T) {
	node := hardwareFake.With("console_interface", "no-console").With("raid_interface", "no-raid").With("vendor_interface", "no-vendor")
	newHardwareRig(t, "", node).check([]hardwareCase{
		{5, "GET ~/validate", "", 200, `"console":{"result":false,"reason":`},
		{5, "PUT ~/states/console", `{"enabled":true}`, 400, "no-console"},
		{12, "PUT ~/states/raid", `{"logical_disks":[{"raid_level":"1","size_gb":1}]}`, 404, "no-raid"},
		{12, "PUT ~/states/raid", `{}`, 204, ""},
		{5, "GET ~/vendor_passthru/methods", "", 200, "{}"},
		{5, "POST ~/vendor_passthru?method=second_method", "{}", 400, "no-vendor"},
	}...)
}

func TestHardwareWritesRespectTheLock(t *testing.T) {
	r := newHardwareRig(t, "[fake]\npower_delay=3600\n[ingot]\nlock_wait=0.01\n", hardwareFake)
	r.check([]hardwareCase{
		{115, "PUT ~/states/provision", `{"target":"manage"}`, 202, ""},
		{115, "PUT ~/management/boot_device", `{"boot_device":"pxe"}`, 409, "locked"},
		{115, "PUT ~/states/console", `{"enabled":true}`, 409, "locked"},
		{115, "PUT ~/states/boot_mode", `{"target":"bios"}`, 409, "locked"},
		{115, "PUT ~/states/raid", `{}`, 409, "locked"},
		{115, "POST ~/vendor_passthru?method=second_method", `{"bar":"x"}`, 409, "locked"},
		{115, "POST ~/vendor_passthru?method=fourth_method_shared_lock", `{"bar":"x"}`, 202, ""},
		{115, "GET ~/management/boot_device", "", 200, "pxe"},
	}...)
}

func TestUndeployStopsTheConsoleOfFakeHardware(t *testing.T) {
	r := newHardwareRig(t, "", hardwareFake)
	r.provision(`{"target":"manage"}`, "manageable")
	r.provision(`{"target":"adopt"}`, "active")
	r.check(hardwareCase{115, "PUT ~/states/console", `{"enabled":true}`, 202, ""})
	r.provision(`{"target":"deleted"}`, "available")
	r.check(hardwareCase{115, "GET ~/states/console", "", 200, `"console_enabled":false`})
}

func TestHardwareIsLeftAloneDuringAService(t *testing.T) {
	r := newHardwareRig(t, "", hardwareFake)
	r.provision(`{"target":"manage"}`, "manageable")
	r.provision(`{"target":"adopt"}`, "active")
	r.provision(`{"target":"service","service_steps":[{"interface":"vendor","step":"trigger_servicewait"}]}`, "service wait")
	r.check(hardwareCase{115, "PUT ~/states/boot_mode", `{"target":"bios"}`, 409, "service wait"})
}
