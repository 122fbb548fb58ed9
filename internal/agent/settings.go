package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/agentproto"
)

// Settings steer the agent.
type Settings struct {
	APIURL string
	// Fingerprint is the SHA-256 of the server's certificate, or empty to trust the usual authorities.
	Fingerprint []byte
	Collectors  []string
	// Token is one that came with the boot media, for which lookup shows a mask.
	Token string
	// BootInterface is BOOTIF as given, and BootMAC its address.
	BootInterface, BootMAC string

	ListenHost, AdvertiseHost string
	ListenPort, AdvertisePort uint

	// SettleSeconds is how long no device must appear before the disks count as found.
	SettleSeconds uint
	// RootWaitSeconds is how long to wait for the root disk.
	RootWaitSeconds uint
	GuardShared     bool
	// IgnoreDriverless lets an erase succeed beside a storage controller that has no driver.
	IgnoreDriverless bool

	// AllowDestroy names the only disks that may be written outside the ramdisk.
	AllowDestroy []string
	StateDir     string
	// Version asks for the version alone.
	Version bool
	// Ignored lists the agent parameters on the kernel's command line that have no effect.
	Ignored []string
}

const paramToken = "ipa-agent-token"

// kernelFlags maps each kernel parameter to the flag that it sets.
// --allow-destroy has none, so that it is always given in person.
var kernelFlags = map[string]string{
	agentproto.ParamAPIURL:          "api-url",
	agentproto.ParamFingerprint:     "api-fingerprint",
	agentproto.ParamCollectors:      "inspection-collectors",
	"BOOTIF":                        "boot-interface",
	"ipa-listen-host":               "listen-host",
	"ipa-listen-port":               "listen-port",
	"ipa-advertise-host":            "advertise-host",
	"ipa-advertise-port":            "advertise-port",
	"ipa-guard-special-filesystems": "guard-special-filesystems",
	"ingot-disk-settle":             "disk-settle",
	"ingot-root-wait":               "root-wait",
	"ingot-ignore-driverless":       "ignore-driverless",
}

// ParseSettings reads kernel parameters, then flags, which override them.
// For --help it writes to usage and returns flag.ErrHelp.
func ParseSettings(kernel map[string]string, args []string, usage io.Writer) (Settings, error) {
	s := Settings{Token: kernel[paramToken]}
	var fingerprint, collectors string
	f := flag.NewFlagSet("ingot-agent", flag.ContinueOnError)
	f.SetOutput(usage)
	f.StringVar(&s.APIURL, "api-url", "", "the server's `URL`")
	f.StringVar(&fingerprint, "api-fingerprint", "", "SHA-256 of the server's certificate, in `hex`")
	f.StringVar(&collectors, "inspection-collectors", "", "post inspection data from these `collectors` (default, logs)")
	f.StringVar(&s.BootInterface, "boot-interface", "", "`MAC` of the interface that booted")
	f.StringVar(&s.ListenHost, "listen-host", "", "`address` of the command API (default all)")
	f.UintVar(&s.ListenPort, "listen-port", 9999, "`port` of the command API")
	f.StringVar(&s.AdvertiseHost, "advertise-host", "", "`address` for the server to call (default the one that reaches it)")
	f.UintVar(&s.AdvertisePort, "advertise-port", 0, "`port` for the server to call (default the one listened on)")
	f.BoolVar(&s.GuardShared, "guard-special-filesystems", true, "refuse to erase cluster file systems")
	f.UintVar(&s.SettleSeconds, "disk-settle", 2, "`seconds` without a new device before the disks count as found")
	f.UintVar(&s.RootWaitSeconds, "root-wait", 30, "`seconds` after start to wait for the root disk")
	f.BoolVar(&s.IgnoreDriverless, "ignore-driverless", false, "erase although a storage controller has no driver")
	f.StringVar(&s.StateDir, "state-dir", "/run/ingot-agent", "`folder` that keeps the token across restarts")
	f.BoolVar(&s.Version, "version", false, "print the version")
	f.Func("allow-destroy", "a `device` or file that may be erased and written outside the ramdisk; repeatable", func(path string) error {
		s.AllowDestroy = append(s.AllowDestroy, path)
		return nil
	})
	for key, value := range kernel {
		name, known := kernelFlags[key]
		if known && f.Set(name, value) != nil {
			return s, fmt.Errorf("kernel parameter %s has the invalid value %q", key, value)
		}
		if !known && key != paramToken && (strings.HasPrefix(key, "ipa-") || strings.HasPrefix(key, "ingot-")) {
			s.Ignored = append(s.Ignored, key)
		}
	}
	if err := f.Parse(args); err != nil || s.Version {
		return s, err
	}
	if f.NArg() > 0 {
		return s, fmt.Errorf("unexpected argument %q", f.Arg(0))
	}
	s.Collectors = strings.FieldsFunc(collectors, func(r rune) bool { return r == ',' })
	s.BootMAC = bootMAC(s.BootInterface)
	return s, s.finish(fingerprint)
}

func (s *Settings) finish(fingerprint string) error {
	u, err := url.Parse(s.APIURL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || strings.Contains(s.APIURL, ",") {
		return errors.New("give one http or https URL of the server, without a login, as --api-url or the kernel parameter ipa-api-url")
	}
	s.APIURL = strings.TrimSuffix(strings.TrimRight(s.APIURL, "/"), "/v1")
	if s.ListenPort > 65535 || s.AdvertisePort > 65535 {
		return errors.New("a port must be at most 65535")
	}
	if s.SettleSeconds > 3600 || s.RootWaitSeconds > 3600 {
		return errors.New("a wait for disks must be at most 3600 seconds")
	}
	if fingerprint == "" {
		return nil
	}
	s.Fingerprint, err = hex.DecodeString(strings.ReplaceAll(fingerprint, ":", ""))
	if err != nil || len(s.Fingerprint) != sha256.Size {
		return errors.New("the API fingerprint must be 64 hexadecimal digits")
	}
	if u.Scheme != "https" {
		return errors.New("an API fingerprint needs an https URL")
	}
	return nil
}

// bootMAC takes a MAC with or without PXELINUX's "01-" before it.
func bootMAC(bootif string) string {
	if len(bootif) == len("01-aa-bb-cc-dd-ee-ff") {
		bootif = bootif[3:]
	}
	mac, _ := net.ParseMAC(bootif)
	return mac.String()
}

func hostPort(host string, port uint) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
