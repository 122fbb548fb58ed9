package inspection

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// work is what the hooks of one inspection read and change.
type work struct {
	*Processor
	reader     store.Reader
	report     *Report
	inventory  model.Object
	pluginData map[string]json.RawMessage
	node       *model.Node
	ports      []*model.Port
}

// note adds to the plugin data.
func (w *work) note(key string, value any) {
	w.pluginData[key], _ = json.Marshal(value) // The hooks note only what came from JSON.
}

// listOf reads the items of a JSON list that are a T, so that one odd record
// from a collector costs no others.
func listOf[T any](data json.RawMessage) []T {
	var raws []json.RawMessage
	if json.Unmarshal(data, &raws) != nil {
		return nil
	}
	var items []T
	for _, raw := range raws {
		var item T
		if json.Unmarshal(raw, &item) == nil {
			items = append(items, item)
		}
	}
	return items
}

type hook struct {
	run func(*work) error
	// after, if set, is a hook that must come earlier.
	after string
}

func onNode(set func(*Report, *model.Node)) hook {
	return hook{run: func(w *work) error {
		set(w.report, w.node)
		return nil
	}}
}

const interfacesHook = "validate-interfaces"

var hooks = map[string]hook{
	"ramdisk-error":         {run: ramdiskError},
	interfacesHook:          {run: validateInterfaces},
	"ports":                 {updatePorts, interfacesHook},
	"local-link-connection": {localLinks, interfacesHook},
	"physical-network":      {physicalNetworks, interfacesHook},
	"parse-lldp":            {run: parseLLDP},
	"architecture":          onNode((*Report).setArchitecture),
	"cpus":                  onNode((*Report).setCPUs),
	"memory":                onNode((*Report).setMemory),
	"boot-mode":             onNode((*Report).setBootMode),
	"cpu-capabilities":      {run: cpuCapabilities},
	"root-device":           {run: rootDevice},
	"raid-device":           {run: raidDevice},
	"accelerators":          {run: findAccelerators},
	"pci-devices":           {run: countPCIDevices},
	"extra-hardware":        {run: extraHardware},
}

// chooseHooks returns the names of the hooks to run, each once.
func chooseHooks(listed, defaults []string) ([]string, error) {
	var chosen []string
	for _, entry := range listed {
		names := []string{entry}
		if entry == "$default_hooks" || entry == "${default_hooks}" {
			names = defaults
		}
		for _, name := range names {
			switch h, known := hooks[name]; {
			case !known:
				all := slices.Sorted(maps.Keys(hooks))
				return nil, fmt.Errorf("the hook %q is unknown; there are: %s.%s", name, model.Join(all), model.Suggest(name, all))
			case h.after != "" && !slices.Contains(chosen, h.after):
				return nil, fmt.Errorf("the hook %s needs %s before it", name, h.after)
			case !slices.Contains(chosen, name):
				chosen = append(chosen, name)
			}
		}
	}
	return chosen, nil
}

func ramdiskError(w *work) error {
	if w.report.Error != "" {
		return model.DeviceFailed.Errorf("the agent reports: %s", model.Shorten(w.report.Error, model.MaxMessage))
	}
	return nil
}
