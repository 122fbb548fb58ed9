package inspection

import (
	"cmp"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/model"
)

// Apply writes into a node the properties that the default hooks would.
func (r *Report) Apply(n *model.Node) {
	r.setArchitecture(n)
	r.setCPUs(n)
	r.setMemory(n)
	r.setBootMode(n)
	n.Properties = n.Properties.With("local_gb", localGB(r.RootDisk.Size, true))
}

func (r *Report) setArchitecture(n *model.Node) {
	if arch := r.Inventory.CPU.Architecture; arch != "" {
		n.Properties = n.Properties.With("cpu_arch", model.Shorten(arch, 255))
	}
}

func (r *Report) setCPUs(n *model.Node) {
	if count := r.Inventory.CPU.Count; count > 0 {
		n.Properties = n.Properties.With("cpus", count)
	}
}

func (r *Report) setMemory(n *model.Node) {
	if size := cmp.Or(r.Inventory.Memory.PhysicalMB, r.Inventory.Memory.Total>>20); size > 0 {
		n.Properties = n.Properties.With("memory_mb", size)
	}
}

func (r *Report) setBootMode(n *model.Node) {
	mode := r.Inventory.Boot.Mode
	if mode != model.BIOS && mode != model.UEFI {
		return
	}
	// An operator's choice of mode stands.
	if n.BootMode = mode; model.Capabilities(n.Properties)["boot_mode"] == "" {
		rules.SetCapabilities(n, map[string]string{"boot_mode": string(mode)})
	}
}

func cpuCapabilities(w *work) error {
	names := w.options.CPUCapabilities
	if names == nil {
		names = map[string]string{
			"vmx": "cpu_vt", "svm": "cpu_vt", "aes": "cpu_aes", "pse": "cpu_hugepages", "pdpe1gb": "cpu_hugepages_1g", "smx": "cpu_txt",
		}
	}
	flags, found := listOf[string](w.inventory.Object("cpu").Raw("flags")), map[string]string{}
	for flag, name := range names {
		if slices.Contains(flags, flag) {
			found[name] = "true"
		}
	}
	rules.SetCapabilities(w.node, found)
	return nil
}
