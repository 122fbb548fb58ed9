package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agentproto"
)

// report is the inspection data, with the members that collectors add.
type report struct {
	agentproto.Inspection
	Configuration struct {
		Collectors []string  `json:"collectors"`
		Managers   []manager `json:"managers"`
	} `json:"configuration"`
	Logs []byte `json:"logs,omitempty"`
}

type manager struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type collector struct {
	name    string
	collect func(context.Context, *report) error
}

// collectors are in the order they run: logs come last, to cover the others.
func (a *Agent) collectors() []collector {
	return []collector{
		{"default", a.collectDefault},
		{"logs", func(_ context.Context, r *report) (err error) {
			r.Logs, err = a.logTarball()
			return err
		}},
	}
}

// inspect puts failures into the report, where they fail the inspection with their cause.
func (a *Agent) inspect(ctx context.Context) *report {
	r := &report{}
	r.Configuration.Collectors = a.settings.Collectors
	r.Configuration.Managers = []manager{{managerName, managerVersion}}
	var errs []error
	var known []string
	for _, c := range a.collectors() {
		known = append(known, c.name)
		// The server finds the node by the inventory, so that is always sent.
		if c.name == "default" || slices.Contains(a.settings.Collectors, c.name) {
			if err := c.collect(ctx, r); err != nil {
				errs = append(errs, fmt.Errorf("collector %s: %w", c.name, err))
			}
		}
	}
	for _, name := range a.settings.Collectors {
		if !slices.Contains(known, name) {
			errs = append(errs, fmt.Errorf("unknown collector %q; this agent has %v", name, known))
		}
	}
	if err := errors.Join(errs...); err != nil {
		a.log.Error("inspection failed", "error", err)
		r.Error = err.Error()
	}
	return r
}

func (a *Agent) collectDefault(ctx context.Context, r *report) error {
	err := a.host.settle(ctx)
	r.Inventory = a.machine.Inventory()
	r.Inventory.BMCAddress = a.host.bmcAddress()
	r.Inventory.Boot.PXEInterface, r.BootInterface = a.settings.BootMAC, a.settings.BootInterface
	if err != nil {
		return err
	}
	disks, err := a.machine.Disks()
	if err != nil {
		return err
	}
	var noHints hardware.Policy // the node is not known yet
	for _, d := range disks {
		if noHints.Excluded(d, disks) == "" {
			r.Inventory.Disks = append(r.Inventory.Disks, d.Disk)
		}
	}
	if root, err := noHints.RootDisk(disks); err == nil {
		r.RootDisk = &root.Disk
	}
	return nil
}
