package inspection

import (
	"encoding/json"
	"errors"
	"maps"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
)

// maxAccelerators bounds what an agent can add to a node's properties.
const maxAccelerators = 1024

type pciID struct {
	Vendor  string `json:"vendor_id"`
	Product string `json:"product_id"`
}

func (id pciID) canonical() pciID {
	bare := func(hex string) string { return strings.TrimPrefix(strings.ToLower(hex), "0x") }
	return pciID{bare(id.Vendor), bare(id.Product)}
}

type pciDevice struct {
	pciID
	Bus string `json:"bus"`
}

func parseAliases(text string) (map[pciID]string, error) {
	aliases := map[pciID]string{}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	for strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		var alias struct {
			pciID
			Name string `json:"name"`
		}
		if decoder.Decode(&alias) != nil || alias.Vendor == "" || alias.Product == "" || alias.Name == "" || strings.ContainsAny(alias.Name, ",:") {
			return nil, errors.New(`write each as {"vendor_id": "8086", "product_id": "1572", "name": "x710"}, with no comma or colon in the name`)
		}
		aliases[alias.canonical()] = alias.Name
	}
	return aliases, nil
}

func countPCIDevices(w *work) error {
	counts, capabilities := map[string]int{}, map[string]string{}
	for _, device := range listOf[pciDevice](w.pluginData["pci_devices"]) {
		if name, ok := w.aliases[device.canonical()]; ok {
			counts[name]++
			capabilities[name] = strconv.Itoa(counts[name])
		}
	}
	rules.SetCapabilities(w.node, capabilities)
	return nil
}

// accelerator is an entry of [inspector]known_accelerators, whose keys besides
// vendor_id and device_id are the operator's own.
type accelerator map[string]string

func defaultAccelerators() map[pciID]accelerator {
	known := map[pciID]accelerator{}
	for id, name := range map[string]string{"1eb8": "Tesla T4", "1df6": "GV100GL", "2236": "A10", "2235": "A40", "26b9": "L40S", "26ba": "L20"} {
		known[pciID{"10de", id}] = accelerator{"vendor_id": "10de", "device_id": id, "type": "GPU", "device_info": "NVIDIA Corporation " + name}
	}
	return known
}

func parseAccelerators(data []byte) (map[pciID]accelerator, error) {
	var file struct {
		Devices []accelerator `yaml:"pci_devices"`
	}
	if err := yaml.Unmarshal(data, &file); err != nil {
		return nil, err
	} else if file.Devices == nil {
		return nil, errors.New("it has no list pci_devices")
	}
	known := map[pciID]accelerator{}
	for _, device := range file.Devices {
		id := pciID{device["vendor_id"], device["device_id"]}
		if id.Vendor == "" || id.Product == "" {
			return nil, errors.New("each of pci_devices needs a vendor_id and a device_id")
		}
		known[id.canonical()] = device
	}
	return known, nil
}

func findAccelerators(w *work) error {
	devices := listOf[pciDevice](w.pluginData["pci_devices"])
	if len(devices) == 0 {
		// The collector did not run, which does not mean that the cards are gone.
		return nil
	}
	found := []accelerator{}
	for _, device := range devices {
		if known, ok := w.accelerators[device.canonical()]; ok && len(found) < maxAccelerators {
			entry := maps.Clone(known)
			entry["pci_address"] = device.Bus
			found = append(found, entry)
		}
	}
	w.node.Properties = w.node.Properties.With("accelerators", found)
	return nil
}
