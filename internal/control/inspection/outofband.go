package inspection

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// ProcessSurvey is Process for an inventory that a BMC gave. What a BMC does
// not tell is unknown, not missing, so the hooks that need it are left out.
func (p *Processor) ProcessSurvey(r store.Reader, n *model.Node, data model.Object) (*Result, error) {
	var report Report
	if err := data.Decode(&report); err != nil {
		return nil, model.Invalid.Errorf("the inventory is malformed: %w", err)
	}
	noNICs, noRoot := len(report.nics()) == 0, report.RootDisk.Size == 0
	if hints := n.Properties.Object("root_device"); hints != "" {
		// Hints are written for the agent, which names disks in other ways.
		_, err := hintedDisk(disksOf(data.Object("inventory")), hints, listOf[model.Object](n.Properties.Raw("skip_block_devices")))
		noRoot = err != nil
	}
	skipped := map[string]bool{interfacesHook: noNICs, "ports": noNICs, "root-device": noRoot, "raid-device": true}
	survey := *p
	survey.hooks = slices.DeleteFunc(slices.Clone(p.hooks), func(name string) bool { return skipped[name] })
	survey.surveyed = &report
	if survey.options.AddPorts == "active" {
		survey.options.AddPorts = "all" // A BMC knows no addresses.
	}
	return survey.Process(r, n, data)
}

func (p *Processor) parse(data model.Object) (*Report, error) {
	if p.surveyed != nil {
		return p.surveyed, nil
	}
	return Parse(data)
}
