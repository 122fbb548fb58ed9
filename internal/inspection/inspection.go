// Package inspection turns what an agent reports into a node's properties and
// ports.
package inspection

import (
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// Report is the part of an agent's data that the server acts on. It leaves out
// the rest, so that an agent may shape that as it likes.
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
		Interfaces []struct {
			MAC  string `json:"mac_address"`
			IPv4 string `json:"ipv4_address"`
			IPv6 string `json:"ipv6_address"`
		} `json:"interfaces"`
		Boot struct {
			Mode model.BootMode `json:"current_boot_mode"`
			PXE  string         `json:"pxe_interface"`
		} `json:"boot"`
	} `json:"inventory"`
	RootDisk struct {
		Size int64 `json:"size"`
	} `json:"root_disk"`
	Error string `json:"error"`
}

// Parse reads the body of an inspection callback.
func Parse(data model.Object) (*Report, error) {
	var r Report
	if err := data.Decode(&r); err != nil {
		return nil, model.Invalid.Errorf("The inspection data is malformed: %w", err)
	}
	if len(r.Inventory.Interfaces) == 0 {
		return nil, model.Invalid.Errorf("The inspection data must list inventory.interfaces.")
	}
	return &r, nil
}

// Stored splits the data as the inventory route serves it, without the logs.
func Stored(data model.Object) model.Inventory {
	return model.Inventory{Inventory: data.Object("inventory"), PluginData: data.Without("inventory", "logs").Masked()}
}

// Apply writes the findings into a node.
func (r *Report) Apply(n *model.Node) {
	inventory := r.Inventory
	found := struct {
		Arch         string `json:"cpu_arch,omitempty"`
		CPUs         int    `json:"cpus,omitempty"`
		MemoryMB     int64  `json:"memory_mb,omitempty"`
		LocalGB      int64  `json:"local_gb"`
		Capabilities string `json:"capabilities,omitempty"`
	}{
		Arch: inventory.CPU.Architecture, CPUs: inventory.CPU.Count, MemoryMB: inventory.Memory.PhysicalMB,
		// One GiB is kept back for the partition table and the config drive.
		LocalGB: max(0, r.RootDisk.Size>>30-1),
	}
	if found.MemoryMB == 0 {
		found.MemoryMB = inventory.Memory.Total >> 20
	}
	if mode := inventory.Boot.Mode; mode == model.BIOS || mode == model.UEFI {
		n.BootMode = mode
		// An operator's choice of mode stands.
		if capabilities := model.Capabilities(n.Properties); capabilities["boot_mode"] == "" {
			capabilities["boot_mode"] = string(mode)
			var pairs []string
			for _, key := range slices.Sorted(maps.Keys(capabilities)) {
				pairs = append(pairs, key+":"+capabilities[key])
			}
			found.Capabilities = strings.Join(pairs, ",")
		}
	}
	n.Properties = n.Properties.Merge(model.NewObject(found))
}

// MACs lists the valid addresses of the machine's NICs.
func (r *Report) MACs() []string {
	var macs []string
	for _, p := range r.Ports("all") {
		macs = append(macs, p.Address)
	}
	return macs
}

// Ports returns the ports that the machine should have under a value of
// [inspector]add_ports.
func (r *Report) Ports(policy string) []model.Port {
	// BOOTIF is written with hyphens, after the hardware type 01.
	booted, err := model.ParseMAC(r.Inventory.Boot.PXE)
	if err != nil {
		booted, _ = model.ParseMAC(strings.TrimPrefix(r.Inventory.Boot.PXE, "01-"))
	}
	if policy == "pxe" && booted == "" {
		policy = "active"
	}
	var ports []model.Port
	for _, nic := range r.Inventory.Interfaces {
		mac, err := model.ParseMAC(nic.MAC)
		if err != nil || slices.ContainsFunc(ports, func(p model.Port) bool { return p.Address == mac }) {
			continue
		}
		active := nic.IPv4 != "" || (nic.IPv6 != "" && !strings.HasPrefix(nic.IPv6, "fe80:"))
		if policy == "all" || (policy == "active" && active) || (policy == "pxe" && mac == booted) {
			ports = append(ports, model.Port{Address: mac, PXEEnabled: booted == "" || mac == booted, ForDynamicPortGroup: true})
		}
	}
	return ports
}
