package firstboot

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// Method is how a network gets its address, in the words of network_data.json.
type Method string

// The methods.
const (
	Static4 Method = "ipv4"
	Static6 Method = "ipv6"
	DHCP4   Method = "ipv4_dhcp"
	DHCP6   Method = "ipv6_dhcp"
	SLAAC   Method = "ipv6_slaac"
)

// A Network is one address of the deployed system, and the link that it is on.
type Network struct {
	Method Method
	// Address and Gateway are for the static methods.
	Address netip.Prefix
	Gateway netip.Addr
	Routes  []Route
	// VLAN and MTU are 0 if they are not given.
	VLAN, MTU int
	// Port names a port or a port group. Bond, in its place, names ports to
	// bond in Mode, or is allPorts.
	Port string
	Bond []string
	Mode string
}

// A Route leads to another network than the default one.
type Route struct {
	To  netip.Prefix
	Via netip.Addr
}

const allPorts = "all"

var (
	networkKeys = []string{"ip", "gateway", "vlan", "port", "bond", "mode", "mtu"}
	automatic   = map[string]Method{"dhcp": DHCP4, "dhcp6": DHCP6, "slaac": SLAAC}
	// bondModes are in the order of the kernel's numbers for them.
	bondModes = []string{"balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"}
)

// readNetworks takes objects, and texts of KEY=VALUE pairs in which a semicolon
// or a new line starts the next network.
func (s *Settings) readNetworks(value json.RawMessage) error {
	list, err := items(value)
	if err != nil {
		return err
	}
	var specs [][]string
	for _, item := range list {
		more, err := pairsOf(item)
		if err != nil {
			return err
		}
		specs = append(specs, more...)
	}
	if len(specs) == 0 {
		return errors.New("it names no network")
	}
	if err := checkCount(len(specs)); err != nil {
		return err
	}
	for i, pairs := range specs {
		network, err := parseNetwork(pairs)
		if err != nil {
			return fmt.Errorf("network %d: %w", i+1, err)
		}
		s.Networks = append(s.Networks, network)
	}
	return checkTogether(s.Networks)
}

// pairsOf returns the KEY=VALUE pairs of each network in an item.
func pairsOf(item json.RawMessage) ([][]string, error) {
	var text string
	if json.Unmarshal(item, &text) == nil {
		var specs [][]string
		for _, spec := range split(text, ";\n") {
			if pairs := split(spec, ", \t\r"); len(pairs) > 0 {
				specs = append(specs, pairs)
			}
		}
		return specs, nil
	}
	var object model.Object
	if object.UnmarshalJSON(item) != nil {
		return nil, errors.New("a network is a text such as ip=192.0.2.10/24,gateway=192.0.2.1, or an object with those keys")
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(object.Fields())) {
		value := object.Text(key)
		var list []string
		if json.Unmarshal(object.Raw(key), &list) == nil {
			value = strings.Join(list, "+")
		}
		pairs = append(pairs, key+"="+value)
	}
	return [][]string{pairs}, nil
}

func parseNetwork(pairs []string) (Network, error) {
	var n Network
	seen := map[string]bool{}
	for i, pair := range pairs {
		key, value, isPair := strings.Cut(pair, "=")
		if !isPair && i == 0 {
			key, value = "ip", pair
		}
		key = strings.ToLower(key)
		switch {
		case !slices.Contains(networkKeys, key):
			return n, fmt.Errorf("%.40q is not one of %s.%s", key, model.Join(networkKeys), model.Suggest(key, networkKeys))
		case value == "":
			return n, fmt.Errorf("%s has no value", key)
		case seen[key]:
			return n, fmt.Errorf("%s is given twice; each address is a network of its own", key)
		}
		seen[key] = true
		if err := n.set(key, value); err != nil {
			return n, fmt.Errorf("%s is %.60q, but %w", key, value, err)
		}
	}
	return n, n.check()
}

func (n *Network) set(key, value string) error {
	var err error
	switch key {
	case "ip":
		err = n.setAddress(value)
	case "gateway":
		n.Gateway, err = netip.ParseAddr(value)
		if err != nil || n.Gateway.Zone() != "" {
			err = errors.New("must be an IP address")
		}
	case "vlan":
		n.VLAN, err = number(value, 1, 4094)
	case "mtu":
		n.MTU, err = number(value, 576, 65535)
	case "port":
		n.Port = value
	case "bond":
		n.Bond = strings.SplitN(value, "+", maxItems)
	case "mode":
		n.Mode, err = bondMode(value)
	}
	return err
}

func (n *Network) setAddress(value string) error {
	if method, ok := automatic[strings.ToLower(value)]; ok {
		n.Method = method
		return nil
	}
	prefix, err := netip.ParsePrefix(value)
	address := prefix.Addr()
	if err != nil || prefix.Bits() == 0 || address.Is4In6() {
		return errors.New("must be an address with the length of its prefix, such as 192.0.2.10/24, or dhcp, dhcp6 or slaac")
	}
	// The first and the last address of an IPv4 network stand for all of it.
	reserved := address.Is4() && prefix.Bits() < 31 && (!prefix.Contains(address.Prev()) || !prefix.Contains(address.Next()))
	if reserved || (!address.IsGlobalUnicast() && !address.IsLinkLocalUnicast()) {
		return errors.New("no machine can have that address")
	}
	n.Method, n.Address = Static6, prefix
	if address.Is4() {
		n.Method = Static4
	}
	return nil
}

func number(text string, least, most int) (int, error) {
	value, err := strconv.Atoi(text)
	if err != nil || value < least || value > most {
		return 0, fmt.Errorf("must be a number from %d to %d", least, most)
	}
	return value, nil
}

// bondMode also takes a mode's number, as port groups often have it.
func bondMode(text string) (string, error) {
	if i, err := number(text, 0, len(bondModes)-1); err == nil {
		return bondModes[i], nil
	}
	mode := strings.ToLower(text)
	if mode == "lacp" {
		mode = "802.3ad"
	}
	if !slices.Contains(bondModes, mode) {
		return "", fmt.Errorf("must be one of %s", model.Join(bondModes))
	}
	return mode, nil
}

func (n *Network) check() error {
	switch {
	case n.Method == "":
		return errors.New("it needs ip, such as ip=192.0.2.10/24 or ip=dhcp")
	case n.Port != "" && n.Bond != nil:
		return errors.New("give either port or bond")
	case n.Mode != "" && n.Bond == nil:
		return errors.New("mode goes with bond; a port group has a mode of its own")
	case !n.Gateway.IsValid():
		return nil
	case !n.Address.IsValid():
		return errors.New("gateway goes with a static address")
	case !n.reachesGateway():
		return fmt.Errorf("the gateway %s is not another address in %s", n.Gateway, n.Address.Masked())
	}
	return nil
}

func (n *Network) reachesGateway() bool {
	if n.Gateway.Is4() != n.Address.Addr().Is4() || n.Gateway == n.Address.Addr() {
		return false
	}
	return n.Address.Contains(n.Gateway) || n.Gateway.IsLinkLocalUnicast() || n.Address.IsSingleIP()
}

func checkTogether(networks []Network) error {
	for i, n := range networks {
		for _, earlier := range networks[:i] {
			if n.Address.IsValid() && n.Address.Addr() == earlier.Address.Addr() {
				return fmt.Errorf("the address %s is given twice", n.Address.Addr())
			}
			if n.Gateway.IsValid() && earlier.Gateway.IsValid() && n.Method == earlier.Method {
				return fmt.Errorf("%s and %s would both be the default route; give one gateway", earlier.Gateway, n.Gateway)
			}
		}
	}
	return nil
}
