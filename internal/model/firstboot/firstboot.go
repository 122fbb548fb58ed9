// Package firstboot reads what instance_info says a deployed system is to be
// told at its first boot, and turns that into the parts of a config drive.
package firstboot

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// The members of instance_info.
const (
	HostnameKey = "os_hostname"
	SSHKeysKey  = "os_ssh_keys"
	UserDataKey = "os_user_data"
	NetworksKey = "os_networks"
	DNSKey      = "os_dns"
)

// maxItems bounds each list: of keys, of networks and of name servers.
const maxItems = 100

// Settings are those members, checked.
type Settings struct {
	Hostname string
	SSHKeys  []string
	// UserData is model.Masked unless instance_info was revealed.
	UserData string
	Networks []Network
	DNS      []netip.Addr
}

// Given reports whether instance_info has any of the members.
func Given(info model.Object) bool {
	return slices.ContainsFunc([]string{HostnameKey, SSHKeysKey, UserDataKey, NetworksKey, DNSKey}, info.Has)
}

// Read checks all that can be judged without the node's ports. No error quotes
// a key or the user data.
func Read(info model.Object) (Settings, error) {
	var s Settings
	for _, member := range []struct {
		key  string
		read func(json.RawMessage) error
	}{
		{HostnameKey, s.readHostname}, {SSHKeysKey, s.readSSHKeys}, {UserDataKey, s.readUserData},
		{NetworksKey, s.readNetworks}, {DNSKey, s.readDNS},
	} {
		if !info.Has(member.key) {
			continue
		}
		if err := member.read(info.Raw(member.key)); err != nil {
			return Settings{}, model.Invalid.Errorf("instance_info.%s: %w", member.key, err)
		}
	}
	return s, nil
}

// items returns the entries of a list, or a single value as the only entry.
func items(value json.RawMessage) ([]json.RawMessage, error) {
	var list []json.RawMessage
	if json.Unmarshal(value, &list) != nil {
		return []json.RawMessage{value}, nil //nolint:nilerr // It is no list.
	}
	return list, checkCount(len(list))
}

func checkCount(count int) error {
	if count > maxItems {
		return fmt.Errorf("it has more than %d entries", maxItems)
	}
	return nil
}

// joinedText reads a text, or a list of texts as the lines of one.
func joinedText(value json.RawMessage) (string, error) {
	list, err := items(value)
	if err != nil {
		return "", err
	}
	lines := make([]string, len(list))
	for i, item := range list {
		if json.Unmarshal(item, &lines[i]) != nil {
			return "", errors.New("it must be a text, or a list of texts")
		}
	}
	return strings.Join(lines, "\n"), nil
}

// maxHostname is Linux's limit.
const maxHostname = 64

var (
	hostLabel    = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)
	notInAnyHost = strings.NewReplacer("_", "-", "~", "-")
)

func isHostname(name string) bool {
	labels := strings.Split(name, ".")
	badLabel := slices.ContainsFunc(labels, func(label string) bool { return !hostLabel.MatchString(label) })
	return !badLabel && len(name) <= maxHostname
}

func (s *Settings) readHostname(value json.RawMessage) error {
	if json.Unmarshal(value, &s.Hostname) != nil || !isHostname(s.Hostname) {
		return fmt.Errorf("a host name is a text of at most %d letters, digits, hyphens and dots", maxHostname)
	}
	return nil
}

func (s *Settings) readDNS(value json.RawMessage) error {
	text, err := joinedText(value)
	if err != nil {
		return err
	}
	for _, word := range split(text, ",; \t\r\n") {
		server, err := netip.ParseAddr(word)
		if err != nil || server.Zone() != "" {
			return fmt.Errorf("%.60q is not an IP address", word)
		}
		s.DNS = append(s.DNS, server)
	}
	return checkCount(len(s.DNS))
}

func split(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// Drive returns base, a config drive in JSON, with each part replaced that the
// settings have. The node's name is the host name if neither gives one.
func (s Settings) Drive(base model.Object, nodeName string, wiring Wiring) (model.Object, error) {
	if base.Has("meta_data") && base.Raw("meta_data")[0] != '{' {
		return "", model.Invalid.Errorf("the config drive's meta_data must be a JSON object")
	}
	meta := base.Object("meta_data")
	fromNode := notInAnyHost.Replace(nodeName)
	if s.Hostname != "" {
		meta = meta.With("hostname", s.Hostname)
	} else if !meta.Has("hostname") && !meta.Has("local-hostname") && isHostname(fromNode) {
		meta = meta.With("hostname", fromNode)
	}
	if len(s.SSHKeys) > 0 {
		numbered := map[string]string{}
		for i, key := range s.SSHKeys {
			numbered[strconv.Itoa(i)] = key
		}
		meta = meta.With("public_keys", numbered)
	}
	drive := base.With("meta_data", meta)
	if s.UserData != "" {
		drive = drive.With("user_data", s.UserData)
	}
	if len(s.Networks) == 0 && len(s.DNS) == 0 {
		return drive, nil
	}
	data, err := s.networkData(wiring)
	if err != nil {
		return "", model.Invalid.Errorf("instance_info.%s: %w", NetworksKey, err)
	}
	return drive.With("network_data", data), nil
}
