package agent

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/boot"
	"github.com/ingot-metal/ingot/internal/agent/network"
)

// byMDNS, in place of a URL, asks the local network for one.
const byMDNS = "mdns"

// Settings steer the agent. options says what each means.
type Settings struct {
	// APIURL is one URL, several with commas, or byMDNS. So is CallbackURL.
	APIURL, APIVersion, RequestID string
	UseMDNS                       bool
	RequestTimeout                time.Duration
	// Token is one that came with the boot media, for which lookup shows a mask.
	Token string
	// BootID shows the server that this agent came from the boot script that it served.
	BootID string

	// Fingerprint is the SHA-256 of the server's certificate, or empty to trust authorities.
	Fingerprint               []byte
	fingerprint               string
	Insecure                  bool
	CAFile, CertFile, KeyFile string
	TLSMinVersion             string

	ListenHost, AdvertiseHost           string
	ListenPort, AdvertisePort           uint
	AdvertiseProtocol, NetworkInterface string
	AutoTLS, ListenTLS                  bool
	TLSCertFile, TLSKeyFile             string

	// BootInterface is BOOTIF as given, and BootMAC its address.
	BootInterface, BootMAC               string
	CallbackURL                          string
	Collectors, Benchmarks               []string
	BenchmarkTime, DHCPWait, LLDPTimeout time.Duration
	DHCPAll, CollectLLDP                 bool

	// VLANs and NTPServer have an effect only in the ramdisk.
	VLANs     []network.VLAN
	NTPServer string

	// Collect only posts inspection data: once or, with Daemon, at intervals.
	Collect, Daemon bool
	DaemonInterval  time.Duration

	StartDelay time.Duration
	ManagerDir string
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
	Debug        bool
	// Version asks for the version alone.
	Version bool
	// Ignored lists the kernel parameters and keys of files that have no effect.
	Ignored []string
}

// ParseSettings reads kernel parameters, then configuration files, then flags,
// each overriding the last. For --help it writes to usage and returns flag.ErrHelp.
func ParseSettings(kernel map[string]string, args []string, usage io.Writer) (Settings, error) {
	var s Settings
	if s.Collect = len(args) > 0 && args[0] == "collect"; s.Collect {
		args = args[1:]
	}
	// Flags name the files, so they are read first and again at the end.
	var asked Settings
	configs, err := asked.readFlags(args, usage)
	if err != nil || asked.Version {
		return asked, err
	}
	if err := s.readKernel(kernel); err != nil {
		return s, err
	}
	if len(configs) == 0 && boot.OnRamdiskRoot() {
		configs = slices.DeleteFunc(slices.Clone(usualConfigs), func(path string) bool {
			_, err := os.Stat(path)
			return err != nil
		})
	}
	for _, path := range configs {
		if err := s.readConfig(path); err != nil {
			return s, err
		}
	}
	if _, err := s.readFlags(args, usage); err != nil {
		return s, err
	}
	return s, s.finish()
}

// readKernel also sets the defaults.
func (s *Settings) readKernel(kernel map[string]string) error {
	unused := maps.Clone(kernel)
	for _, o := range s.options() {
		value, given := kernel[o.kernel]
		if given && value == "" && o.value.(setter).isBool {
			value = "true"
		}
		if value = cmp.Or(value, o.fallback); value != "" {
			if err := o.value.Set(value); err != nil {
				return fmt.Errorf("kernel parameter %s has the invalid value %q: %w", o.kernel, value, err)
			}
		}
		delete(unused, o.kernel)
	}
	for _, key := range slices.Sorted(maps.Keys(unused)) {
		if strings.HasPrefix(key, "ipa-") || strings.HasPrefix(key, "ingot-") {
			s.Ignored = append(s.Ignored, key)
		}
	}
	return nil
}

func (s *Settings) readFlags(args []string, usage io.Writer) (configs []string, err error) {
	f := flag.NewFlagSet("ingot-agent [collect]", flag.ContinueOnError)
	f.SetOutput(usage)
	for _, o := range s.options() {
		f.Var(o.value, o.name, o.help)
		f.Lookup(o.name).DefValue = o.fallback
	}
	collect := func(into *[]string) func(string) error {
		return func(path string) error { *into = append(*into, path); return nil }
	}
	f.Func("config-file", "a `file` of settings; repeatable", collect(&configs))
	f.Func("config-dir", "a `folder` of *.conf files; repeatable", collect(&configs))
	f.Func("allow-destroy", "a `device` or file that may be erased and written outside the ramdisk; repeatable", collect(&s.AllowDestroy))
	f.BoolVar(&s.Version, "version", false, "print the version")

	// ironic-python-agent spells flags with underscores, and turns one off with --noNAME.
	args = slices.Clone(args)
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		plain, isFlag := strings.CutPrefix(strings.ReplaceAll(name, "_", "-"), "--")
		if off, negated := strings.CutPrefix(plain, "no"); isFlag && negated && name == arg && f.Lookup(off) != nil {
			args[i] = "--" + off + "=false"
		} else if isFlag {
			args[i] = "--" + plain + arg[len(name):]
		}
	}
	if err := f.Parse(args); err != nil {
		return nil, err
	}
	if f.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", f.Arg(0))
	}
	return configs, nil
}

func (s *Settings) finish() (err error) {
	s.BootMAC = bootMAC(s.BootInterface)
	switch {
	case s.Collect && s.CallbackURL == "" && !s.UseMDNS:
		return errors.New("give the server's /v1/continue as --inspection-callback-url, or mdns to find it")
	case s.Collect:
		s.APIURL, s.CallbackURL = "", cmp.Or(s.CallbackURL, byMDNS)
	case s.APIURL == "" && s.CallbackURL == "" && !s.UseMDNS:
		return errors.New("give the server's URL as --api-url or the kernel parameter ipa-api-url")
	case s.APIURL == "" && s.UseMDNS:
		s.APIURL = byMDNS
	}
	if len(s.Collectors) == 0 && s.CallbackURL != "" {
		s.Collectors = []string{"default", "logs"}
	}
	if s.APIURL, err = cleanURLs("--api-url", s.APIURL, true); err != nil {
		return err
	}
	if s.CallbackURL, err = cleanURLs("--inspection-callback-url", s.CallbackURL, false); err != nil {
		return err
	}
	if _, ok := parseVersion(s.APIVersion); !ok && s.APIVersion != "" {
		return errors.New("--ironic-api-version must be like 1.84")
	}
	return s.checkTLS()
}

func (s *Settings) checkTLS() (err error) {
	if s.fingerprint != "" {
		s.Fingerprint, err = hex.DecodeString(strings.ReplaceAll(s.fingerprint, ":", ""))
		if err != nil || len(s.Fingerprint) != sha256.Size {
			return errors.New("the API fingerprint must be 64 hexadecimal digits")
		}
	}
	plain := slices.ContainsFunc(splitList(cmp.Or(s.APIURL, s.CallbackURL)), func(u string) bool { return strings.HasPrefix(u, "http:") })
	switch {
	case s.fingerprint != "" && plain:
		return errors.New("an API fingerprint needs an https URL")
	case (s.CertFile == "") != (s.KeyFile == ""):
		return errors.New("certfile and keyfile go together")
	case s.ListenTLS && (s.TLSCertFile == "" || s.TLSKeyFile == ""):
		return errors.New("listen_tls needs tls_cert_file and tls_key_file")
	case s.APIURL == byMDNS && s.Token != "" && !s.knowsServer():
		return errors.New("any machine can answer mDNS, so a token goes only to a server that a fingerprint or cafile identifies")
	}
	return nil
}

// knowsServer reports whether the operator said which certificate the server has.
func (s *Settings) knowsServer() bool { return len(s.Fingerprint) > 0 || s.CAFile != "" && !s.Insecure }

// cleanURLs checks a list of URLs. Those of an API lose a closing /v1.
func cleanURLs(name, list string, ofAPI bool) (string, error) {
	if list == byMDNS {
		return list, nil
	}
	urls := splitList(list)
	for i, text := range urls {
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.Fragment != "" || ofAPI && u.RawQuery != "" {
			return "", fmt.Errorf("%s must be mdns, or http or https URLs without a login", name)
		}
		if urls[i] = u.String(); ofAPI {
			urls[i] = strings.TrimSuffix(strings.TrimRight(urls[i], "/"), "/v1")
		}
	}
	return strings.Join(urls, ","), nil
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
