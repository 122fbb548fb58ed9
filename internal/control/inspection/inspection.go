// Package inspection turns what an agent reports into a node's properties and
// ports, by way of hooks and then rules.
package inspection

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ingot-metal/ingot/internal/model"
)

// maxInterfaces is more NICs than a machine has, virtual functions included.
const maxInterfaces = 1024

// Report is the part of an agent's data that every inspection acts on. It
// leaves out the rest, so that an agent may shape that as it likes.
type Report struct {
	Inventory struct {
		CPU struct {
			Count        int    `json:"count"`
			Architecture string `json:"architecture"`
		} `json:"cpu"`
		Memory struct {
			Total      int64 `json:"total"`
			PhysicalMB int64 `json:"physical_mb"`
		} `json:"memory"`
		Interfaces nicList `json:"interfaces"`
		Boot       struct {
			Mode model.BootMode `json:"current_boot_mode"`
			PXE  string         `json:"pxe_interface"`
		} `json:"boot"`
		BMC    string `json:"bmc_address"`
		BMCv6  string `json:"bmc_v6address"`
		Vendor struct {
			Manufacturer string `json:"manufacturer"`
		} `json:"system_vendor"`
	} `json:"inventory"`
	RootDisk struct {
		Size int64 `json:"size"`
	} `json:"root_disk"`
	Error string `json:"error"`
}

// NIC is one of the inventory's interfaces.
type NIC struct {
	Name string `json:"name"`
	MAC  string `json:"mac_address"`
	IPv4 string `json:"ipv4_address"`
	IPv6 string `json:"ipv6_address"`
	// ClientID is what an InfiniBand interface is known by in DHCP.
	ClientID string          `json:"client_id"`
	LLDP     json.RawMessage `json:"lldp"`

	// index is its place in the inventory.
	index int
}

var errInterfaceCount = model.Invalid.Errorf("The inspection data must list from 1 to %d inventory.interfaces.", maxInterfaces)

type nicList []NIC

// UnmarshalJSON counts the interfaces before it builds any, since anyone can send them.
func (l *nicList) UnmarshalJSON(data []byte) error {
	if gjson.GetBytes(data, "#").Int() > maxInterfaces {
		return errInterfaceCount
	}
	return json.Unmarshal(data, (*[]NIC)(l))
}

// Parse reads the body of an inspection callback.
func Parse(data model.Object) (*Report, error) {
	var r Report
	err := data.Decode(&r)
	switch {
	case errors.Is(err, errInterfaceCount):
		return nil, err
	case err != nil:
		return nil, model.Invalid.Errorf("The inspection data is malformed: %w", err)
	case len(r.Inventory.Interfaces) == 0:
		return nil, errInterfaceCount
	}
	return &r, nil
}

// Stored splits the data as the inventory route serves it, without the logs.
func Stored(data model.Object) model.Inventory { return withoutSecrets(split(data)) }

func split(data model.Object) model.Inventory {
	return model.Inventory{Inventory: data.Object("inventory"), PluginData: data.Without("inventory", "logs")}
}

func withoutSecrets(data model.Inventory) model.Inventory {
	return model.Inventory{Inventory: data.Inventory.Masked(), PluginData: data.PluginData.Masked()}
}

func (nic NIC) addresses() []netip.Addr {
	var found []netip.Addr
	for _, text := range []string{nic.IPv4, nic.IPv6} {
		if address, err := netip.ParseAddr(text); err == nil {
			found = append(found, address.WithZone(""))
		}
	}
	return found
}

// active leaves out a link-local address, which a NIC gives itself.
func (nic NIC) active() bool { return slices.ContainsFunc(nic.addresses(), netip.Addr.IsGlobalUnicast) }

// shared reports whether other machines may have the same address. Virtual
// machines in OpenStack also start with fa:, so the prefix alone is not enough.
func (r *Report) shared(mac string) bool {
	maker := strings.ToLower(r.Inventory.Vendor.Manufacturer)
	byHPE := strings.HasPrefix(maker, "hp") || strings.HasPrefix(maker, "hewlett")
	return mac == "00:00:00:00:00:00" || mac == "ff:ff:ff:ff:ff:ff" || (byHPE && strings.HasPrefix(mac, "fa:"))
}

// nics lists the interfaces whose address can stand for the machine.
func (r *Report) nics() []NIC {
	var nics []NIC
	for i, nic := range r.Inventory.Interfaces {
		mac, err := model.ParseMAC(nic.MAC)
		if err != nil || r.shared(mac) || nic.Name == "lo" || slices.ContainsFunc(nic.addresses(), netip.Addr.IsLoopback) {
			continue
		}
		if nic.MAC, nic.index = mac, i; nic.Name == "" {
			nic.Name = mac
		}
		nics = append(nics, nic)
	}
	return nics
}

// booted returns the address of the NIC that the machine booted from, or "".
func (r *Report) booted() string {
	mac, err := model.ParseMAC(r.Inventory.Boot.PXE)
	if err != nil {
		// BOOTIF is written with hyphens, after the hardware type 01.
		mac, _ = model.ParseMAC(strings.TrimPrefix(r.Inventory.Boot.PXE, "01-"))
	}
	return mac
}

// wanted lists the NICs that a value of [inspector]add_ports selects.
func (r *Report) wanted(policy string) []NIC {
	nics, booted := r.nics(), r.booted()
	if policy == "pxe" && booted == "" && slices.ContainsFunc(nics, NIC.active) {
		policy = "active"
	}
	return slices.DeleteFunc(nics, func(nic NIC) bool {
		return (policy == "active" && !nic.active()) || (policy == "pxe" && booted != "" && nic.MAC != booted)
	})
}

// MACs lists the addresses by which the machine can be told from others.
func (r *Report) MACs() []string { return macsOf(r.nics()) }

func macsOf(nics []NIC) []string {
	var macs []string
	for _, nic := range nics {
		if !slices.Contains(macs, nic.MAC) {
			macs = append(macs, nic.MAC)
		}
	}
	return macs
}

// Ports returns the ports that the machine should have under a value of
// [inspector]add_ports.
func (r *Report) Ports(policy string) []model.Port {
	if policy == "disabled" {
		return nil
	}
	var ports []model.Port
	booted := r.booted()
	for _, mac := range macsOf(r.wanted(policy)) {
		ports = append(ports, model.Port{Address: mac, PXEEnabled: booted == "" || mac == booted, ForDynamicPortGroup: true})
	}
	return ports
}
