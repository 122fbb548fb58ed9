package api_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
)

const hardwareQuick = "[redfish]\nconnection_retry_interval=0.001\npost_boot_retry_delay=0.001\n[ingot]\nreset_pause=0.001\n"

// newRedfishRig manages a node whose BMC is simulated.
func newRedfishRig(t *testing.T, config bmc.Config, on bool, node model.Object) (hardwareRig, *bmc.Server) {
	t.Helper()
	machine := bmc.NewFakeMachine()
	if on {
		_ = machine.PowerOn("")
	}
	config.Addr, config.Username, config.Password, config.UEFI, config.Machine = "127.0.0.1:0", "admin", "bmc-s3cret", true, machine
	sim, err := bmc.StartRedfish(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sim.Close() })
	r := newHardwareRig(t, hardwareQuick, node.With("driver", "redfish").With("driver_info", sim.DriverInfo()))
	r.provision(`{"target":"manage"}`, "manageable")
	return r, sim
}

func (r hardwareRig) saw(sim *bmc.Server, want ...string) {
	r.Helper()
	if got := sim.Actions(); !slices.Equal(got, want) {
		r.Errorf("the BMC saw %q, want %q", got, want)
	}
}

func TestVerifyCachesRedfishHardware(t *testing.T) {
	r, sim := newRedfishRig(t, bmc.Config{}, false, "")
	r.check([]hardwareCase{
		{115, "GET ~", "", 200, `"vendor":"Ingot"|"boot_mode":"uefi"|"secure_boot":false|"last_error":null`},
		{40, "GET ~/bios", "", 200, `"name":"QuietBoot"|"value":"True"|"value":"3"|/v1/nodes/n/bios/QuietBoot|!attribute_type`},
		{74, "GET ~/bios?detail=true", "", 200, `"allowable_values":["Enabled","Disabled"]|"upper_bound":10|!AdminPhrase|!Password|!` + bmc.BIOSSecret},
		{74, "GET ~/bios?fields=name,read_only", "", 200, `"read_only":false|"created_at"|!"value"`},
		{73, "GET ~/bios/BootRetries", "", 200, `{"BootRetries":{|!lower_bound`},
		{74, "GET ~/bios/BootRetries", "", 200, `"lower_bound":0|"attribute_type":"Integer"|"allowable_values":[]`},
		{86, "GET ~/firmware", "", 200, `"component":"bios"|"initial_version":"2.1.0"|"component":"bmc"|"nic:NIC0001"|"last_version_flashed":null|!"model"`},
		{114, "GET ~/firmware", "", 200, `"model":"Lab NIC"`},
		{114, "GET ~/firmware?fields=component", "", 200, `"component"|!version`},
	}...)
	r.saw(sim)

	r, _ = newRedfishRig(t, bmc.Config{}, false, `{"properties":{"vendor":"Mine"},"bios_interface":"no-bios"}`)
	r.check(hardwareCase{115, "GET ~", "", 200, `"vendor":"Mine"`}, hardwareCase{115, "GET ~/bios", "", 200, `{"bios":[]}`})
}

func TestRedfishHardwareRoutes(t *testing.T) {
	const (
		passthru = " ~/vendor_passthru?method="
		image    = `{"device_type":"cdrom","image_url":"http://user:s3cret@127.0.0.1/a.iso?sig=s3cret"}`
	)
	r, sim := newRedfishRig(t, bmc.Config{}, true, "")
	r.check([]hardwareCase{
		{89, "POST ~/vmedia", `{"device_type":"cdrom","image_url":"http://127.0.0.1/a.iso","image_download_source":"swift"}`, 400, ""},
		{89, "POST ~/vmedia", image, 204, ""},
		{89, "POST ~/vmedia", `{"device_type":"disk","image_url":"nfs://127.0.0.1/b.img"}`, 204, ""},
		{89, "POST ~/vmedia", `{"device_type":"floppy","image_url":"http://127.0.0.1/c.img"}`, 409, "detach it first"},
		{93, "GET ~/vmedia", "", 200, `{"media_types":["CD","DVD"],"inserted":true|a.iso|"image":null|!s3cret`},
		{89, "DELETE ~/vmedia?device_types=cdrom", "", 204, ""},
		{93, "GET ~/vmedia", "", 200, "b.img|!a.iso"},
		{89, "POST ~/vmedia", image, 204, ""},
		{89, "DELETE ~/vmedia", `{"device_types":["disk"]}`, 204, ""},
		{89, "POST" + passthru + "eject_vmedia", `{"bootdevice":"usb"}`, 400, ""},
		{89, "POST" + passthru + "eject_vmedia", `{"boot_device":"cd"}`, 202, ""},
		{93, "GET ~/vmedia", "", 200, `!"inserted":true`},

		{89, "POST" + passthru + "create_subscription", `{"Destination":"nowhere"}`, 400, "URL"},
		{89, "POST" + passthru + "create_subscription", `{"Destination":"https://127.0.0.1/e","EventTypes":["Gossip"]}`, 400, "Alert"},
		{89, "POST" + passthru + "create_subscription", `{"Destination":"https://127.0.0.1/e","Context":"c","HttpHeaders":[{"Authorization":"s3cret"}]}`,
			200, `{"Id":"1","Destination":"https://127.0.0.1/e","Protocol":"Redfish","Context":"c","EventTypes":["Alert"]}`},
		{89, "GET" + passthru + "get_subscription", `{"id":"1"}`, 200, `"Context":"c"|!s3cret`},
		{89, "GET" + passthru + "get_all_subscriptions", "", 200, `"Members":[{"@odata.id":"/redfish/v1/EventService/Subscriptions/1"}],"Members@odata.count":1`},
		{89, "DELETE" + passthru + "delete_subscription", `{"id":"../../SessionService/Sessions/1"}`, 404, ""},
		{89, "DELETE" + passthru + "delete_subscription", `{"id":"1"}`, 200, "null"},
		{89, "DELETE" + passthru + "delete_subscription", `{"id":"1"}`, 404, ""},

		{63, "PUT ~/management/indicators/1@system", `{"state":"purple"}`, 400, "blinking"},
		{63, "PUT ~/management/indicators/1@system", `{"state":"blinking"}`, 204, ""},
		{63, "GET ~/management/indicators/1@system", "", 200, "blinking"},
		{29, "PUT ~/management/inject_nmi", "{}", 204, ""},

		{76, "PUT ~/states/boot_mode", `{"target":"bios"}`, 202, ""},
		{76, "PUT ~/states/secure_boot", `{"target":true}`, 400, "uefi"},
		{76, "GET ~/states", "", 200, `"boot_mode":"bios"|"secure_boot":false|"target_power_state":null`},
		{115, "GET ~/history?detail=true", "", 200, "Injected an NMI|!s3cret"},
	}...)
	r.saw(sim, "insert 2", "insert 1", "eject 2", "insert 2", "eject 1", "eject 2", "subscribe", "unsubscribe", "indicator Blinking", "nmi", "boot none")
}

func TestStagedHardwareChangeReboots(t *testing.T) {
	const neverOff = `{"disable_power_off":true}`
	for name, c := range map[string]struct {
		on      bool
		node    model.Object
		actions []string
	}{
		"on":                {true, "", []string{"off", "on"}},
		"never off":         {true, neverOff, []string{"reset"}},
		"off":               {false, "", []string{"on", "off"}},
		"off and never off": {false, neverOff, []string{"on"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, sim := newRedfishRig(t, bmc.Config{StageBootSettings: true}, c.on, c.node)
			r.check(hardwareCase{76, "PUT ~/states/secure_boot", `{"target":true}`, 202, ""})
			r.until(`"target_power_state":null`)
			r.check(hardwareCase{115, "GET ~", "", 200, `"secure_boot":true|"last_error":null|"provision_state":"manageable"`})
			r.saw(sim, append([]string{"secure boot true"}, c.actions...)...)
		})
	}
}

func TestStagedHardwareChangeIsNotShownIfTheRebootFails(t *testing.T) {
	r, _ := newRedfishRig(t, bmc.Config{StageBootSettings: true, OnAction: func(action string) error {
		if action == "off" {
			return errors.New("the button is stuck")
		}
		return nil
	}}, true, "")
	r.check(hardwareCase{76, "PUT ~/states/boot_mode", `{"target":"bios"}`, 202, ""})
	r.until(`"target_power_state":null`)
	r.check(hardwareCase{115, "GET ~", "", 200, `"boot_mode":"uefi"|the button is stuck`})
}
