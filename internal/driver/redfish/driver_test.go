package redfish

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	os.Exit(m.Run())
}

func TestPower(t *testing.T) {
	r := newRig(t, quick())
	fails(t, r.SetPower(t.Context(), r.target, driver.Reset), model.DeviceFailed, "is off")
	fails(t, r.SetPower(t.Context(), r.target, "cycle"), model.Unsupported, "cycle")
	for _, command := range []driver.PowerCommand{
		driver.Off, driver.SoftOff, driver.On, driver.On, driver.Reset, driver.SoftReset, driver.SoftOff, driver.On, driver.Off,
	} {
		must(t, r.SetPower(t.Context(), r.target, command))
		state, err := r.PowerState(t.Context(), r.target)
		must(t, err)
		equal(t, state, map[bool]model.PowerState{true: model.PowerOn, false: model.PowerOff}[r.machine.IsOn()])
	}
	same(t, r.bmc.Actions(), "on", "reset", "soft reset", "soft off", "on", "off")
	equal(t, r.count(postReset), 6)

	r.change(getSystem, object{"PowerState": "PoweringOff"})
	state, err := r.PowerState(t.Context(), r.target)
	must(t, err)
	equal(t, state, "")
	r.change(getSystem, object{"PowerState": nil})
	fails(t, r.read(t, r.target), model.DeviceFailed, "no known power state")
}

func TestResetHasNoSubstitute(t *testing.T) {
	r := newRig(t, quick())
	must(t, r.machine.PowerOn(""))
	r.change(getSystem, object{"Actions": object{"#ComputerSystem.Reset": object{
		"target": postReset[5:], "ResetType@Redfish.AllowableValues": []string{"On", "ForceOff", "PowerCycle", "GracefulRestart"},
	}}})
	fails(t, r.SetPower(t.Context(), r.target, driver.Reset), model.Unsupported, "ForceRestart")
	equal(t, r.count(postReset), 0)
}

func TestAmbiguousWriteIsSentOnce(t *testing.T) {
	r := newRig(t, quick())
	r.on(postReset, r.loseAnswer)
	r.on(patchSystem, r.loseAnswer)
	must(t, r.SetBootDevice(t.Context(), r.target, driver.BootOverride{Device: model.BootPXE}))
	must(t, r.SetPower(t.Context(), r.target, driver.On))
	fails(t, r.SetPower(t.Context(), r.target, driver.Reset), model.DeviceFailed, "not sent again")
	same(t, r.bmc.Actions(), "boot pxe", "on", "reset")

	for _, handler := range []http.HandlerFunc{hangUp, answer(500, ""), answer(503, "")} {
		r.on(postReset, handler)
		r.on(patchSystem, handler)
		before := r.count(postReset) + r.count(patchSystem)
		fails(t, r.SetPower(t.Context(), r.target, driver.Reset), model.DeviceFailed, "not sent again")
		fails(t, r.SetPower(t.Context(), r.target, driver.Off), model.DeviceFailed, "not sent again")
		fails(t, r.SetBootDevice(t.Context(), r.target, driver.BootOverride{Device: model.BootDisk}), model.DeviceFailed, "not sent again")
		equal(t, r.count(postReset)+r.count(patchSystem), before+3)
	}
}

func TestPassingRefusals(t *testing.T) {
	for id, status := range map[string]int{
		"iLO.2.15.UnableToModifyDuringSystemPOST": 400, "iLO.2.15.InvalidOperationForSystemState": 400,
		"IDRAC.2.8.SYS518": 500, "Base.1.18.ActionParameterValueConflict": 409,
	} {
		for _, shape := range []string{"[%s]", "%s"} {
			info := fmt.Sprintf(shape, `{"MessageId":"`+id+`","Message":"Try later."}`)
			refuse := answer(status, `{"error":{"@Message.ExtendedInfo":`+info+`}}`)
			r := newRig(t, quick())
			r.on(postReset, refuse)
			fails(t, r.SetPower(t.Context(), r.target, driver.On), model.DeviceFailed, "Try later.")
			equal(t, r.count(postReset), 4)
			r.first(3, postReset, refuse)
			must(t, r.SetPower(t.Context(), r.target, driver.On))
			same(t, r.bmc.Actions(), "on")
		}
	}
}

func TestBootDeviceMatchesTheBMC(t *testing.T) {
	r := newRig(t, quick())
	devices, err := r.BootDevices(t.Context(), r.target)
	must(t, err)
	same(t, devices, model.BootSetup, model.BootCDROM, model.BootDisk, model.BootPXE)
	fails(t, r.SetBootDevice(t.Context(), r.target, driver.BootOverride{Device: model.BootSafe}), model.Unsupported, "safe")
	rapid.Check(t, func(rt *rapid.T) {
		want := driver.BootOverride{Device: rapid.SampledFrom(append(devices, "")).Draw(rt, "device")}
		want.Persistent = want.Device != "" && rapid.Bool().Draw(rt, "persistent")
		err := r.SetBootDevice(context.Background(), r.target, want)
		got, unreadable := r.BootDevice(context.Background(), r.target)
		if err != nil || unreadable != nil || got != want || r.bmc.Boot() != (bmc.Boot{Device: string(want.Device), Persistent: want.Persistent, UEFI: true}) {
			rt.Fatalf("set %v (%v), read %v (%v), the BMC holds %v", want, err, got, unreadable, r.bmc.Boot())
		}
	})
}

func TestBootDeviceIsReadBack(t *testing.T) {
	r := newRig(t, quick())
	disk := driver.BootOverride{Device: model.BootDisk, Persistent: true}
	replace := func(old, with string) http.HandlerFunc {
		return func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			setBody(req, bytes.Replace(body, []byte(old), []byte(with), 1))
			r.pass.ServeHTTP(w, req)
		}
	}
	r.on(patchSystem, answer(204, ""))
	fails(t, r.SetBootDevice(t.Context(), r.target, disk), model.DeviceFailed, "reports None/Disabled")
	r.on(patchSystem, replace("Continuous", "Once"))
	fails(t, r.SetBootDevice(t.Context(), r.target, disk), model.DeviceFailed, "reports Hdd/Once")

	// A mode that is left out turns to Legacy; one that is sent comes later and wins.
	r.on(patchSystem, replace(`"Boot":{`, `"Boot":{"BootSourceOverrideMode":"Legacy",`))
	must(t, r.SetBootDevice(t.Context(), r.target, disk))
	equal(t, r.bmc.Boot(), bmc.Boot{Device: "disk", Persistent: true, UEFI: true})

	r.change(getSystem, object{"Boot": object{"BootSourceOverrideTarget@Redfish.AllowableValues": []string{"Pxe"}}})
	fails(t, r.SetBootDevice(t.Context(), r.target, disk), model.Unsupported, `only ["pxe"]`)
}

func TestETags(t *testing.T) {
	for _, c := range []struct {
		etag, accepted string
		want           []string
	}{
		{`W/"x"`, `W/"x"`, []string{`W/"x"`}},
		{`W/"x"`, `"x"`, []string{`W/"x"`, `"x"`}},
		{`W/"x"`, "none", []string{`W/"x"`, `"x"`, "none"}},
		{`"x"`, "none", []string{`"x"`, "none"}},
		{`""`, "none", []string{"none"}},
		{"", "*", []string{"none", "*"}},
	} {
		r := newRig(t, quick())
		r.change(getSystem, object{"@odata.etag": c.etag})
		sent := make(chan string, 10)
		r.on(patchSystem, func(w http.ResponseWriter, req *http.Request) {
			equal(t, req.Header.Get("Accept-Encoding"), "")
			match, status := "none", http.StatusPreconditionRequired
			if values := req.Header["If-Match"]; values != nil {
				match, status = values[0], http.StatusPreconditionFailed
			}
			if sent <- match; match != c.accepted {
				w.WriteHeader(status)
				return
			}
			req.Header.Del("If-Match")
			r.pass.ServeHTTP(w, req)
		})
		must(t, r.SetBootDevice(t.Context(), r.target, driver.BootOverride{Device: model.BootPXE}))
		var got []string
		for len(sent) > 0 {
			got = append(got, <-sent)
		}
		same(t, got, c.want...)
	}
}

func TestChoiceOfSystem(t *testing.T) {
	r := newRig(t, quick())
	unnamed := r.with("redfish_system_id", nil)
	r.change("GET /redfish/v1/Systems", object{"Members": []object{link("/redfish/v1/Systems/1"), link("/redfish/v1/Systems/2")}})
	fails(t, r.read(t, unnamed), model.Invalid, "has 2 systems")
	r.on("GET /redfish/v1/Systems", nil)
	must(t, r.read(t, unnamed))
	fails(t, r.read(t, r.with("redfish_system_id", "/redfish/v1/Systems/9")), model.DeviceFailed, "check redfish_system_id")
	fails(t, r.read(t, r.with("redfish_system_id", "/redfish/v1/Chassis/1")), model.Invalid, "not a ComputerSystem")
}

func TestMACs(t *testing.T) {
	const ports = "/redfish/v1/Systems/1/EthernetInterfaces"
	r := newRig(t, quick())
	check := func(want ...string) {
		t.Helper()
		macs, err := r.MACs(t.Context(), r.target)
		must(t, err)
		same(t, macs, want...)
	}
	r.change("GET "+ports, object{"Members": []object{link(ports + "/1")}, "Members@odata.nextLink": ports + "?page=2"})
	r.change("GET "+ports+"?page=2", object{"Members": []object{link(ports + "/2"), link(ports + "/gone"), link(ports + "/1")}})
	check("52:54:00:aa:bb:01", "52:54:00:aa:bb:02")
	for _, unusable := range []object{
		{"MACAddress": "00:00:00:00:00:00", "PermanentMACAddress": nil},
		{"Status": object{"State": "Disabled"}},
		{"Id": "ToManager"},
	} {
		r.change("GET "+ports+"/2", unusable)
		check("52:54:00:aa:bb:01")
	}
	r.change("GET "+ports+"?page=2", object{"Members@odata.nextLink": ports + "?page=2"})
	_, err := r.MACs(t.Context(), r.target)
	fails(t, err, model.DeviceFailed, "more than")

	r.on("GET "+ports, answer(404, ""))
	check()
	r.change(getSystem, object{"EthernetInterfaces": nil})
	check()
}

func TestSensors(t *testing.T) {
	const chassis = "/redfish/v1/Chassis/1"
	r := newRig(t, quick())
	check := func(want ...model.Sensor) {
		t.Helper()
		sensors, err := r.Sensors(t.Context(), r.target)
		must(t, err)
		same(t, sensors, want...)
	}
	check(model.Sensor{Type: "Temperature", Name: "CPU Temp", Value: 42, Unit: "Cel"}, model.Sensor{Type: "Fan", Name: "Fan 1", Value: 5400, Unit: "RPM"},
		model.Sensor{Type: "Voltage", Name: "12V", Value: 12, Unit: "V"}, model.Sensor{Type: "Power", Name: "System Power", Value: 180, Unit: "W"})

	r.on("GET "+chassis+"/Power", answer(404, ""))
	r.on("GET "+chassis+"/Thermal", answer(200, `{"Temperatures":[{"ReadingCelsius":null},{"ReadingCelsius":"N/A"},{"ReadingCelsius":0,"Status":{"State":"Absent"}}]}`))
	check()
	r.change("GET "+chassis, object{"Sensors": link("/s")})
	r.on("GET /s", answer(200, `{"Members":[{"@odata.id":"/s/1"}]}`))
	r.on("GET /s/1", answer(200, `{"Name":"fan","ReadingType":"Rotational","Reading":0,"ReadingUnits":"{rev}/min"}`))
	check(model.Sensor{Type: "Fan", Name: "fan", Unit: "RPM"})
}

func TestRunningUpdate(t *testing.T) {
	const getTask = "GET /redfish/v1/TaskService/Tasks/1"
	r := newRig(t, quick())
	check := func(want string) {
		t.Helper()
		got, err := r.RunningUpdate(t.Context(), r.target)
		must(t, err)
		equal(t, got, want)
	}
	check("")
	r.bmc.SetUpdateRunning(true)
	check("Firmware update")
	for _, state := range []string{"New", "Pending", "Starting"} {
		r.change(getTask, object{"Name": "Task 0", "TaskState": state})
		check("Task 0")
	}
	r.change(getTask, object{"Name": "Export logs", "Payload": nil})
	check("")
	r.on(getTask, answer(404, ""))
	check("")
	// A task that cannot be read may be an update.
	r.on(getTask, answer(500, ""))
	_, err := r.RunningUpdate(t.Context(), r.target)
	fails(t, err, model.DeviceFailed, "500")
	r.on("GET /redfish/v1/TaskService", answer(404, ""))
	check("")
}
