package agent

import (
	"errors"
	"flag"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/boot"
	"github.com/ingot-metal/ingot/internal/agent/network"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// option is one setting. Its name is that of the flag and, with underscores, of
// the key in a configuration file.
type option struct {
	name string
	// kernel is its kernel parameter, if it has one.
	kernel string
	value  flag.Value
	// fallback is the default.
	fallback, help string
}

const paramToken = "ipa-agent-token"

// options lists the settings, under ironic-python-agent's names where it has
// them. --allow-destroy is not among them, so that it is always given in person.
func (s *Settings) options() []option {
	const day = 86400
	return []option{
		{"api-url", proto.ParamAPIURL, text(&s.APIURL), "", "the server's `URL`, several with commas, or mdns"},
		{"api-fingerprint", proto.ParamFingerprint, text(&s.fingerprint), "", "SHA-256 of the server's certificate, in `hex`"},
		{"boot-id", proto.ParamBootID, text(&s.BootID), "", "the `ID` that the server's boot script gives this boot"},
		{"ironic-api-version", "ipa-ironic-api-version", text(&s.APIVersion), "", "the API `version` to use (default the server's, up to 1.84)"},
		{"use-mdns", "ipa-use-mdns", boolean(&s.UseMDNS), "", "find the server by multicast DNS if no URL is given"},
		{"agent-token", paramToken, text(&s.Token), "", "a `token` that came with the boot media"},
		{"global-request-id", "ipa-global-request-id", text(&s.RequestID), "", "an `ID` for the server's log"},
		{"http-request-timeout", "ipa-http-request-timeout", seconds(&s.RequestTimeout, 1, day), "60", "`seconds` that a call to the server may take"},
		{"insecure", "ipa-insecure", boolean(&s.Insecure), "", "accept any certificate of the server and of image servers"},
		{"cafile", "", text(&s.CAFile), "", "PEM `file` of the authorities to trust for the server"},
		{"certfile", "", text(&s.CertFile), "", "PEM `file` with a client certificate"},
		{"keyfile", "", text(&s.KeyFile), "", "PEM `file` with its key"},
		{"tls-min-version", "ipa-tls-min-version", choice(&s.TLSMinVersion, "1.2", "1.3"), "1.2", "the oldest `version` of TLS to speak"},

		{"listen-host", "ipa-listen-host", text(&s.ListenHost), "", "`address` of the command API (default all)"},
		{"listen-port", "ipa-listen-port", number(&s.ListenPort, 65535), "9999", "`port` of the command API"},
		{"advertise-host", "ipa-advertise-host", text(&s.AdvertiseHost), "", "`address` for the server to call (default the one that reaches it)"},
		{"advertise-port", "ipa-advertise-port", number(&s.AdvertisePort, 65535), "", "`port` for the server to call (default the one listened on)"},
		{"advertise-protocol", "ipa-advertise-protocol", choice(&s.AdvertiseProtocol, "http", "https"), "http", "`scheme` for the server to call when the agent itself has no TLS"},
		{"network-interface", "ipa-network-interface", text(&s.NetworkInterface), "", "advertise the address of this `interface`"},
		{"enable-auto-tls", "", boolean(&s.AutoTLS), "true", "serve commands with a certificate that the agent makes"},
		{"listen-tls", "", boolean(&s.ListenTLS), "", "serve commands with --tls-cert-file instead"},
		{"tls-cert-file", "", text(&s.TLSCertFile), "", "PEM `file` with the command API's certificate"},
		{"tls-key-file", "", text(&s.TLSKeyFile), "", "PEM `file` with its key"},

		{"boot-interface", "BOOTIF", text(&s.BootInterface), "", "`MAC` of the interface that booted"},
		{"enable-vlan-interfaces", "ipa-enable-vlan-interfaces", vlans(&s.VLANs), "", "`VLANs` to bring up: NIC.ID, or NIC or all for those that LLDP names"},
		{"ntp-server", "ipa-ntp-server", text(&s.NTPServer), "", "set the clock from this `host`"},
		{"inspection-callback-url", "ipa-inspection-callback-url", text(&s.CallbackURL), "", "post inspection data to this `URL`, several with commas, or mdns"},
		{"inspection-collectors", proto.ParamCollectors, list(&s.Collectors), "", "post inspection data from these `collectors`"},
		{"inspection-benchmarks", "ipa-inspection-benchmarks", list(&s.Benchmarks), "", "`benchmarks` for extra-hardware: cpu, mem, disk"},
		{"benchmark-time", "ingot-benchmark-time", seconds(&s.BenchmarkTime, 0.001, 3600), "2", "`seconds` for each measurement of a benchmark"},
		{"inspection-dhcp-wait-timeout", "ipa-inspection-dhcp-wait-timeout", seconds(&s.DHCPWait, 0, 3600), "60", "`seconds` to wait for addresses before an inspection"},
		{"inspection-dhcp-all-interfaces", "ipa-inspection-dhcp-all-interfaces", boolean(&s.DHCPAll), "", "wait for every interface, not only the one that booted"},
		{"lldp-timeout", "ipa-lldp-timeout", seconds(&s.LLDPTimeout, 0, 3600), "30", "`seconds` to listen for LLDP"},
		{"collect-lldp", "ipa-collect-lldp", boolean(&s.CollectLLDP), "", "put LLDP data into the inventory's interfaces"},
		{"introspection-daemon", "", boolean(&s.Daemon), "", "collect: go on posting at intervals"},
		{"introspection-daemon-post-interval", "", seconds(&s.DaemonInterval, 0.001, 30*day), "300", "collect: `seconds` between posts"},

		{"hardware-initialization-delay", "ipa-hardware-initialization-delay", seconds(&s.StartDelay, 0, 3600), "", "`seconds` to wait before anything else"},
		{"hardware-manager-dir", "", text(&s.ManagerDir), boot.ManagerDir, "`folder` with the programs of hardware managers"},
		{"guard-special-filesystems", "ipa-guard-special-filesystems", boolean(&s.GuardShared), "true", "refuse to erase cluster file systems"},
		{"disk-settle", "ingot-disk-settle", number(&s.SettleSeconds, 3600), "2", "`seconds` without a new device before the disks count as found"},
		{"root-wait", "ingot-root-wait", number(&s.RootWaitSeconds, 3600), "30", "`seconds` after start to wait for the root disk"},
		{"ignore-driverless", "ingot-ignore-driverless", boolean(&s.IgnoreDriverless), "", "erase although a storage controller has no driver"},
		{"debug", "ipa-debug", boolean(&s.Debug), "", "log every command and heartbeat"},
		{"state-dir", "", text(&s.StateDir), "/run/ingot-agent", "`folder` that keeps the token across restarts"},
	}
}

// setter is a flag.Value that only reads text.
type setter struct {
	set    func(string) error
	isBool bool
}

func (setter) String() string          { return "" }
func (v setter) Set(text string) error { return v.set(strings.TrimSpace(text)) }
func (v setter) IsBoolFlag() bool      { return v.isBool }

func text(into *string) setter {
	return setter{set: func(v string) error { *into = v; return nil }}
}

func splitList(v string) []string {
	return strings.FieldsFunc(v, func(r rune) bool { return r == ',' || r == ' ' })
}

func list(into *[]string) setter {
	return setter{set: func(v string) error { *into = splitList(v); return nil }}
}

func vlans(into *[]network.VLAN) setter {
	return setter{set: func(v string) (err error) {
		*into, err = network.ParseVLANs(v)
		return err
	}}
}

func choice(into *string, choices ...string) setter {
	return setter{set: func(v string) error {
		if *into = strings.ToLower(v); !slices.Contains(choices, *into) {
			return errors.New("it must be " + strings.Join(choices, " or "))
		}
		return nil
	}}
}

func boolean(into *bool) setter {
	return setter{isBool: true, set: func(v string) error {
		v = strings.ToLower(v)
		if *into = slices.Contains([]string{"true", "1", "yes", "on"}, v); !*into && !slices.Contains([]string{"false", "0", "no", "off"}, v) {
			return errors.New("it must be true or false")
		}
		return nil
	}}
}

func number(into *uint, most uint64) setter {
	return setter{set: func(v string) error {
		n, err := strconv.ParseUint(v, 10, 32)
		if err != nil || n > most {
			return errors.New("it must be a whole number of at most " + strconv.FormatUint(most, 10))
		}
		*into = uint(n)
		return nil
	}}
}

func seconds(into *time.Duration, least, most float64) setter {
	return setter{set: func(v string) error {
		if n, err := strconv.ParseFloat(v, 64); err == nil && n >= least && n <= most {
			*into = time.Duration(n * float64(time.Second))
			return nil
		}
		return errors.New("it must be " + strconv.FormatFloat(least, 'f', -1, 64) + " to " + strconv.FormatFloat(most, 'f', -1, 64) + " seconds")
	}}
}
