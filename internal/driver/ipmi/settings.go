package ipmi

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// The protocol's limits.
const (
	maxUsernameBytes   = 16
	maxPasswordBytes   = 20
	maxPassword15Bytes = 16
	maxKgBytes         = 20
	maxHostBytes       = 253
)

var privileges = map[string]types.PrivilegeLevel{
	"ADMINISTRATOR": types.PrivilegeLevelAdministrator,
	"OPERATOR":      types.PrivilegeLevelOperator,
	"USER":          types.PrivilegeLevelUser,
	"CALLBACK":      types.PrivilegeLevelCallback,
}

type settings struct {
	// address is host:port.
	address            string
	username, password string
	privilege          types.PrivilegeLevel
	version15          bool
	suites             []int
	disableBootTimeout bool
	forceBootDevice    bool
	kg                 []byte
	bridge             bridge
}

// Settings implements driver.Documented.
func (*Driver) Settings() map[string]string {
	return map[string]string{
		"ipmi_address":              "Host name or IP address of the BMC. Required.",
		"ipmi_port":                 "UDP port of the BMC; 623 by default. Optional.",
		"ipmi_username":             "User name, up to 16 bytes; the null user by default. Optional.",
		"ipmi_password":             "Password, up to 20 bytes (16 with IPMI 1.5). Optional.",
		"ipmi_priv_level":           "ADMINISTRATOR (default), OPERATOR, USER or CALLBACK. Optional.",
		"ipmi_protocol_version":     "2.0 (default) or 1.5, which does not encrypt. Optional.",
		"ipmi_cipher_suite":         "3 or 17. By default Ingot tries 17, then 3. Optional.",
		"ipmi_disable_boot_timeout": "False leaves on the timer that clears a boot device after 60 seconds. Optional.",
		"ipmi_force_boot_device":    "True sets the boot device anew before each start, for a BMC that does not keep it. Optional.",
		"ipmi_hex_kg_key":           "The BMC's Kg key in hex, up to 20 bytes. Optional.",
		"ipmi_bridging":             "no (default), single or dual: how many hops lie between the BMC and the machine's controller. Optional.",
		"ipmi_target_channel":       "Channel of the machine's controller. Required with bridging.",
		"ipmi_target_address":       "Bus address of the machine's controller, such as 0x72. Required with bridging.",
		"ipmi_transit_channel":      "Channel of the controller in between. Required with dual bridging.",
		"ipmi_transit_address":      "Bus address of the controller in between. Required with dual bridging.",
		"ipmi_local_address":        "The BMC's own bus address, for bridging; 0x20 by default. Optional.",
	}
}

// Validate implements driver.Interface.
func (d *Driver) Validate(t *driver.Target) error {
	_, err := parseSettings(t.Info, d.options)
	return err
}

func parseSettings(info model.Object, o Options) (s settings, err error) {
	if s.address, err = parseAddress(info); err != nil {
		return s, err
	}
	s.username, s.password = info.Text("ipmi_username"), info.Text("ipmi_password")
	s.privilege = privileges[strings.ToUpper(cmp.Or(info.Text("ipmi_priv_level"), "ADMINISTRATOR"))]
	version := cmp.Or(info.Text("ipmi_protocol_version"), "2.0")
	s.version15 = version == "1.5"
	switch {
	case !s.version15 && version != "2.0" && version != "2":
		return s, model.Invalid.Errorf("ipmi_protocol_version must be 2.0 or 1.5")
	case s.privilege == types.PrivilegeLevelUnspecified:
		return s, model.Invalid.Errorf("ipmi_priv_level must be ADMINISTRATOR, OPERATOR, USER or CALLBACK")
	case len(s.username) > maxUsernameBytes:
		return s, model.Invalid.Errorf("ipmi_username is longer than the %d bytes that IPMI allows", maxUsernameBytes)
	case len(s.password) > maxPasswordBytes, s.version15 && len(s.password) > maxPassword15Bytes:
		return s, model.Invalid.Errorf("ipmi_password is too long: IPMI 2.0 allows %d bytes and IPMI 1.5 allows %d", maxPasswordBytes, maxPassword15Bytes)
	}
	if s.suites, err = parseSuites(info, o, s.version15); err != nil {
		return s, err
	}
	if s.disableBootTimeout, err = info.Bool("ipmi_disable_boot_timeout", !o.KeepBootTimeout); err != nil {
		return s, err
	}
	if s.forceBootDevice, err = info.Bool("ipmi_force_boot_device", false); err != nil {
		return s, err
	}
	if s.kg, err = parseKg(info, s.version15); err != nil {
		return s, err
	}
	s.bridge, err = parseBridge(info)
	return s, err
}

// parseAddress never repeats the address in an error: it may hold a password.
func parseAddress(info model.Object) (string, error) {
	host := info.Text("ipmi_address")
	if host == "" {
		return "", model.Invalid.Errorf("driver_info is missing ipmi_address")
	}
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789-_."
	plain := func(text string) bool {
		return len(text) <= maxHostBytes && strings.Trim(strings.ToLower(text), letters) == ""
	}
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")); err == nil && plain(ip.Zone()) {
		host = ip.Unmap().String()
	} else if host = strings.ToLower(host); !plain(host) {
		return "", model.Invalid.Errorf("ipmi_address must be a host name or an IP address; a port goes in ipmi_port")
	}
	port, err := info.Int("ipmi_port", 623)
	if err != nil || port < 1 || port > 65535 {
		return "", model.Invalid.Errorf("ipmi_port must be a number from 1 to 65535")
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), nil
}

func parseSuites(info model.Object, o Options, version15 bool) ([]int, error) {
	suites, source := o.CipherSuites, "[ipmi]cipher_suite_versions"
	if info.Text("ipmi_cipher_suite") != "" {
		if version15 {
			return nil, model.Invalid.Errorf("ipmi_cipher_suite needs ipmi_protocol_version 2.0")
		}
		suite, err := info.Int("ipmi_cipher_suite", 0)
		if err != nil {
			return nil, err
		}
		suites, source = []int{suite}, "ipmi_cipher_suite"
	}
	for _, suite := range suites {
		if suite != 3 && suite != 17 {
			return nil, model.Unsupported.Errorf("%s: cipher suite %d is not supported; use 17 or 3", source, suite)
		}
	}
	return suites, nil
}

// parseKg returns nil for no key. The specification spells that as all zeros.
func parseKg(info model.Object, version15 bool) ([]byte, error) {
	key, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(info.Text("ipmi_hex_kg_key")), "0x"))
	switch {
	case err != nil || len(key) > maxKgBytes:
		return nil, model.Invalid.Errorf("ipmi_hex_kg_key must be up to %d bytes, each as two hex digits", maxKgBytes)
	case len(bytes.Trim(key, "\x00")) == 0:
		return nil, nil
	case version15:
		return nil, model.Invalid.Errorf("ipmi_hex_kg_key needs ipmi_protocol_version 2.0")
	}
	return key, nil
}
