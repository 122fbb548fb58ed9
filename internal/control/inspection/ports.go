package inspection

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/control/inspection/lldp"
	"github.com/ingot-metal/ingot/internal/model"
)

func validateInterfaces(w *work) error {
	all, wanted := w.report.nics(), w.report.wanted(w.options.AddPorts)
	switch {
	case len(all) == 0:
		return model.Invalid.Errorf("the inventory has no interface with a usable MAC address")
	case len(wanted) == 0:
		return model.Invalid.Errorf("no interface is one that [inspector]add_ports = %s selects", w.options.AddPorts)
	}
	written, booted := listOf[model.Object](w.inventory.Raw("interfaces")), w.report.booted()
	byName := func(nics []NIC) map[string]model.Object {
		named := map[string]model.Object{}
		for _, nic := range nics {
			var entry model.Object
			// The decoder also takes "Interfaces" for a key, which Raw does not.
			if nic.index < len(written) {
				entry = written[nic.index]
			}
			if address, _, zoned := strings.Cut(nic.IPv6, "%"); zoned {
				entry = entry.With("ipv6_address", address)
			}
			named[nic.Name] = entry.With("mac_address", nic.MAC).With("pxe_enabled", nic.MAC == booted)
		}
		return named
	}
	w.note("all_interfaces", byName(all))
	w.note("valid_interfaces", byName(wanted))
	w.note("macs", macsOf(wanted))
	return nil
}

func (w *work) port(mac string) *model.Port {
	if i := slices.IndexFunc(w.ports, func(p *model.Port) bool { return p.Address == mac }); i >= 0 {
		return w.ports[i]
	}
	return nil
}

// eachPort calls fn for each NIC that has a port.
func (w *work) eachPort(fn func(NIC, *model.Port)) {
	for _, nic := range w.report.nics() {
		if p := w.port(nic.MAC); p != nil {
			fn(nic, p)
		}
	}
}

func updatePorts(w *work) error {
	for _, p := range w.report.Ports(w.options.AddPorts) {
		if w.port(p.Address) == nil {
			p.UUID, p.NodeUUID = uuid.NewString(), w.node.UUID
			w.ports = append(w.ports, &p)
		}
	}
	if w.options.KeepPorts != "all" {
		kept := w.report.MACs()
		if w.options.KeepPorts == "added" {
			kept = macsOf(w.report.wanted(w.options.AddPorts))
		}
		w.ports = slices.DeleteFunc(w.ports, func(p *model.Port) bool { return !slices.Contains(kept, p.Address) })
	}
	// Clearing the flag on every port would leave the node unable to boot.
	if booted := w.port(w.report.booted()); w.options.UpdatePXEEnabled && booted != nil {
		for _, p := range w.ports {
			p.PXEEnabled = p == booted
		}
	}
	w.eachPort(func(nic NIC, p *model.Port) {
		if nic.ClientID != "" && nic.ClientID != p.Extra.Text("client-id") {
			p.Extra = p.Extra.With("client-id", model.Shorten(nic.ClientID, 255))
		}
	})
	return nil
}

// neighbours returns what the switch said on each interface that heard one.
func (w *work) neighbours() map[string]*lldp.Neighbour {
	var collected map[string]json.RawMessage
	_ = json.Unmarshal(w.pluginData["lldp_raw"], &collected) // Without it, the inventory's copy serves.
	found := map[string]*lldp.Neighbour{}
	for _, nic := range w.report.nics() {
		records := listOf[json.RawMessage](collected[nic.Name])
		if len(records) == 0 {
			records = listOf[json.RawMessage](nic.LLDP)
		}
		if n := lldp.Parse(records); n != nil {
			found[nic.Name] = n
		}
	}
	return found
}

func parseLLDP(w *work) error {
	if found := w.neighbours(); len(found) > 0 {
		w.note("parsed_lldp", found)
	}
	return nil
}

func localLinks(w *work) error {
	found := w.neighbours()
	w.eachPort(func(nic NIC, p *model.Port) {
		n := found[nic.Name]
		if n == nil {
			return
		}
		for key, value := range map[string]string{"switch_id": n.ChassisMAC, "port_id": n.PortID, "switch_info": n.SystemName} {
			// What an operator wrote stands.
			if value != "" && !p.LocalLinkConnection.Has(key) {
				p.LocalLinkConnection = p.LocalLinkConnection.With(key, value)
			}
		}
	})
	return nil
}

// network is an entry of [inspector]physical_network_cidr_map.
type network struct {
	subnet netip.Prefix
	name   string
}

func parseNetworks(entries []string) ([]network, error) {
	var networks []network
	for _, entry := range entries {
		colon := strings.LastIndex(entry, ":")
		subnet, err := netip.ParsePrefix(entry[:max(colon, 0)])
		name := entry[colon+1:]
		if err != nil || name == "" || len(name) > 64 {
			return nil, fmt.Errorf("%q is not like 192.0.2.0/24:name, with a name of at most 64 bytes", entry)
		}
		networks = append(networks, network{subnet, name})
	}
	return networks, nil
}

func physicalNetworks(w *work) error {
	w.eachPort(func(nic NIC, p *model.Port) {
		for _, address := range nic.addresses() {
			if i := slices.IndexFunc(w.networks, func(n network) bool { return n.subnet.Contains(address) }); i >= 0 {
				p.PhysicalNetwork = w.networks[i].name
				return
			}
		}
	})
	return nil
}
