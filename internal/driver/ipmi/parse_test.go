package ipmi

import (
	"encoding/json"
	"net"
	"strings"
	"testing"

	"github.com/bougou/go-ipmi/pkg/client"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func TestValidate(t *testing.T) {
	d := New(Options{})
	good := &driver.Target{Info: `{"ipmi_address":"2001:db8::1","ipmi_port":"6230","ipmi_bridging":"no","ipmi_force_boot_device":"False"}`}
	s, err := parseSettings(good.Info, d.options)
	must(t, err)
	equal(t, s.address, "[2001:db8::1]:6230")
	for key, values := range map[string][]any{
		"ipmi_address":              {nil, "bmc:623", "u:s3cr@bmc", "bmc; reboot"},
		"ipmi_port":                 {0, 65536, "x"},
		"ipmi_username":             {strings.Repeat("u", 17)},
		"ipmi_password":             {strings.Repeat("s3cr", 6)},
		"ipmi_priv_level":           {"ROOT"},
		"ipmi_protocol_version":     {"3.0"},
		"ipmi_cipher_suite":         {"best"},
		"ipmi_disable_boot_timeout": {"perhaps"},
		"ipmi_force_boot_device":    {"perhaps"},
		"ipmi_hex_kg_key":           {"s3cr", "abc", strings.Repeat("ab", 21)},
		"ipmi_bridging":             {"triple", "single"},
	} {
		equal(t, d.Settings()[key] != "", true)
		for _, value := range values {
			fails(t, d.Validate(with(good, key, value)), model.Invalid, key)
		}
	}
	fails(t, d.Validate(with(good, "ipmi_cipher_suite", 0)), model.Unsupported, "ipmi_cipher_suite")
}

func FuzzAddress(f *testing.F) {
	for _, address := range []string{"bmc", "[::1]", "fe80::1%eth0", "::1%]:"} {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, host string) {
		address, err := parseAddress(model.Object("").With("ipmi_address", host))
		if _, port, malformed := net.SplitHostPort(address); err == nil && (malformed != nil || port != "623") {
			t.Errorf("%q became %q", host, address)
		}
	})
}

func FuzzReplies(f *testing.F) {
	record := append(make([]byte, 48), "fan"...)
	record[3], record[4], record[5], record[13], record[24], record[47] = 1, 46, 0x20, 1, 1, 0xc3
	f.Add(record, []byte{9, 0xc0, 0})
	f.Add(record[:49], []byte{1, 5, 0xe0, 0x24})
	f.Fuzz(func(t *testing.T, data, reply []byte) {
		if b, err := parseBootFlags(reply); err == nil && b.override() == (driver.BootOverride{Persistent: true}) {
			t.Error("a persistent override with no device")
		}
		record := parseRecord(data)
		if record == nil {
			return
		}
		if sensor, ok := convert(record, reply); ok {
			if _, err := json.Marshal(sensor); err != nil || sensor.Name == "" {
				t.Errorf("%+v: %v", sensor, err)
			}
		}
	})
}

// FuzzDatagram holds that whatever the socket lets through is safe to parse.
func FuzzDatagram(f *testing.F) {
	f.Add([]byte{6, 0, 0xff, 7, 6, 0xc0, 1, 0, 0, 0, 1, 0, 0, 0, 2, 0, 1, 2})
	f.Add([]byte{6, 0, 0xff, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 1, 2, 3, 4, 5, 6, 7})
	f.Fuzz(func(t *testing.T, datagram []byte) {
		c, err := client.NewClient("", 0, "", "")
		must(t, err)
		if datagram = padRefusal(datagram); (&socket{client: c}).survives(datagram) {
			_ = c.ParseRmcpResponse(t.Context(), datagram, (&client.CommandRawRequest{}).Command(), &client.CommandRawResponse{})
		}
	})
}
