package ipmi

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// blades are two controllers behind the BMC, made by Supermicro and Lenovo.
const blades = `mc_add 0x72 0 no-device-sdrs 0x23 9 8 0x9f 10876 0xf02
mc_enable 0x72
mc_add 0x74 0 no-device-sdrs 0x23 9 8 0x9f 19046 0xf02
mc_enable 0x74
`

func ipmitool(t *testing.T, target *driver.Target, args string) string {
	t.Helper()
	login := "-I lanplus -C 3 -N 1 -R 1 -H 127.0.0.1 -U admin -P " + password + " -p " + target.Info.Text("ipmi_port") + " "
	out, err := exec.CommandContext(t.Context(), "ipmitool", strings.Fields(login+args)...).CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		t.Fatal("install the Debian package ipmitool")
	}
	return string(out)
}

func behind(target *driver.Target, bridging string) *driver.Target {
	return &driver.Target{Info: target.Info.Merge(model.Object(bridging))}
}

func TestBridgingThroughOpenIPMI(t *testing.T) {
	t.Parallel()
	d, target, _ := startOpenIPMI(t, "", blades)
	equal(t, strings.Contains(ipmitool(t, target, "-b 0 -t 0x72 mc info"), "10876"), true)
	for _, version := range []string{"2.0", "1.5"} {
		single := behind(with(target, "ipmi_protocol_version", version), `{"ipmi_bridging": "single", "ipmi_target_channel": 0}`)
		for address, want := range map[any]string{"0x72": "supermicro", 0x74: "lenovo", "0x20": ""} {
			vendor, err := d.Vendor(t.Context(), with(single, "ipmi_target_address", address))
			must(t, err)
			equal(t, vendor, want)
		}
		// The BMC in front must not act for a blade that is not there.
		fails(t, d.SetPower(t.Context(), with(single, "ipmi_target_address", "0x76"), driver.On), model.DeviceFailed, "ipmi_bridging")
		fails(t, d.Serial().Validate(with(with(single, "ipmi_protocol_version", "2.0"), "ipmi_target_address", "0x72")), model.Unsupported, "ipmi_bridging")
	}
	state, err := d.PowerState(t.Context(), target)
	must(t, err)
	equal(t, state, model.PowerOff)
}

func TestBridgedRequestsAreThoseOfIpmitool(t *testing.T) {
	t.Parallel()
	for flags, bridging := range map[string]string{
		"-b 7 -t 0x72":                      `{"ipmi_bridging": "single"}`,
		"-m 0x22 -B 2 -T 0x82 -b 7 -t 0x72": `{"ipmi_bridging": "dual", "ipmi_local_address": "0x22"}`,
		"-B 2 -T 0x82 -b 7 -t 0x72":         `{"ipmi_bridging": "dual"}`,
	} {
		q := startQuirky(t, func(_ *quirky, command types.Command, _ []byte) ([]byte, types.CompletionCode, bool) {
			return nil, 0x83, command == types.CommandSendMessage
		}, 3)
		ipmitool(t, q.target, flags+" raw 0 2 1")
		sent := q.requests(types.CommandSendMessage)
		if len(sent) == 0 {
			t.Fatalf("ipmitool %s bridged nothing", flags)
		}
		var theirs []byte
		_, err := fmt.Sscanf(strings.ReplaceAll(sent[len(sent)-1], " ", ""), "%x", &theirs)
		must(t, err)
		b, err := parseBridge(model.Object(`{"ipmi_target_channel": "7", "ipmi_target_address": "0x72", "ipmi_transit_channel": 2, "ipmi_transit_address": "0x82"}`).Merge(model.Object(bridging)))
		must(t, err)
		same(t, b.wrap(request{command: types.CommandChassisControl, data: []byte{1}}, theirs[5]>>2), theirs...)
	}
}

// replyTo answers a Send Message as a BMC that nests the reply of each hop.
func replyTo(sendMessage []byte, answer func(command byte, data []byte) []byte) []byte {
	m := sendMessage[1:]
	function, command, data := m[1]|1<<2, m[5], m[6:len(m)-1]
	if command == types.CommandSendMessage.ID {
		data = replyTo(data, answer)
	} else {
		data = answer(command, data)
	}
	return slices.Concat([]byte{m[3], function, 0, m[0], m[4], command, 0}, data, []byte{0})
}

func TestPowerOverTwoHops(t *testing.T) {
	t.Parallel()
	var power atomic.Int32
	q := startQuirky(t, func(_ *quirky, command types.Command, data []byte) ([]byte, types.CompletionCode, bool) {
		if command != types.CommandSendMessage {
			return nil, 0, false
		}
		return replyTo(data, func(command byte, data []byte) []byte {
			if command == types.CommandChassisControl.ID {
				power.Store(int32(data[0]))
				return nil
			}
			return []byte{byte(power.Load()), 0, 0}
		}), 0, true
	}, 17)
	d := newDriver(t, Options{})
	blade := behind(q.target, `{"ipmi_bridging": "dual", "ipmi_transit_channel": 0, "ipmi_transit_address": "0x82", "ipmi_target_channel": 7, "ipmi_target_address": "0x72"}`)
	must(t, d.SetPower(t.Context(), blade, driver.On))
	state, err := d.PowerState(t.Context(), blade)
	must(t, err)
	equal(t, state, model.PowerOn)
	same(t, q.requests(types.CommandChassisControl))
}

func TestTheReplyToABridgedCommand(t *testing.T) {
	reply := func(c types.Command, sequence, code byte, data ...byte) []byte {
		return append(append([]byte{0x81, byte(c.NetFn|1) << 2, 0, 0x20, sequence << 2, c.ID, code}, data...), 0)
	}
	status, envelope := types.CommandGetChassisStatus, types.CommandSendMessage
	on := reply(status, 9, 0, 1)
	for _, c := range []struct {
		message []byte
		want    string
	}{
		{on, "[1] <nil>"},
		{reply(envelope, 9, 0, on...), "[1] <nil>"},
		{reply(envelope, 9, 0, reply(envelope, 9, 0, on...)...), "[1] <nil>"},
		{reply(envelope, 9, 0), "not the reply"},
		{reply(envelope, 9, 0, reply(envelope, 9, 0)...), "not the reply"},
		{reply(status, 8, 0, 1), "not the reply"},
		{reply(types.CommandChassisControl, 9, 0), "not the reply"},
		{reply(envelope, 9, 0, reply(envelope, 9, 0x83)...), "not forwarded"},
	} {
		if got := fmt.Sprint(unwrap(c.message, status, 9)); !strings.Contains(got, c.want) {
			t.Errorf("% x: got %s, want %s", c.message, got, c.want)
		}
	}
}

func FuzzUnwrap(f *testing.F) {
	f.Add([]byte{0x81, 0x1c, 0, 0x20, 4, 0x34, 0, 0x20, 0x04, 0, 0x72, 4, 1, 0, 1, 0, 0})
	f.Fuzz(func(t *testing.T, message []byte) {
		if data, err := unwrap(message, types.CommandGetChassisStatus, 1); err == nil && len(data) > len(message)-8 {
			t.Fatalf("% x from % x", data, message)
		}
	})
}

func TestKgKeyWithOpenIPMI(t *testing.T) {
	t.Parallel()
	const text = "a-key-for-the-bmc"
	key := fmt.Sprintf("%x", text)
	d, target, _ := startOpenIPMI(t, `bmc_key "`+text+`"`, blades)
	equal(t, strings.Contains(ipmitool(t, target, "-y "+key+" power status"), "is off"), true)
	keyed := with(target, "ipmi_hex_kg_key", "0x"+key)
	must(t, read(t, d, keyed))
	vendor, err := d.Vendor(t.Context(), behind(keyed, `{"ipmi_bridging": "single", "ipmi_target_channel": 0, "ipmi_target_address": "0x74"}`))
	must(t, err)
	equal(t, vendor, "lenovo")
	for _, other := range []string{"", "abcd"} {
		err := read(t, d, with(target, "ipmi_hex_kg_key", other))
		fails(t, err, model.DeviceFailed, "check ipmi_hex_kg_key")
		equal(t, errors.Is(err, driver.ErrLoginRefused), false)
	}
}
