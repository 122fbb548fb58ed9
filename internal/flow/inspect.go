package flow

import (
	"context"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/engine"
	"github.com/ingot-metal/ingot/internal/inspection"
	"github.com/ingot-metal/ingot/internal/machine"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

func (j *job) inspect(ctx context.Context) ([]engine.Phase, error) {
	if j.machine.Method(model.InspectInterface) != driver.ViaAgent {
		return []engine.Phase{then(repeat("inspect", j.inspectOutOfBand), j.inspected)}, nil
	}
	boot, err := j.bootAgent(ctx, "the ramdisk to boot and post its inventory", func() bool { return j.Op.Mail.Report != "" })
	return append(boot, then(repeat("apply the inventory", j.applyInventory), j.inspected)), err
}

func (j *job) inspected() {
	now := model.Now()
	j.Update(func(n *model.Node) { n.InspectionStartedAt, n.InspectionFinishedAt = time.Time{}, now })
}

func (j *job) inspectOutOfBand(ctx context.Context) error {
	inspector, err := machine.Needs[driver.Inspector](j.machine, model.InspectInterface, "inspect")
	if err != nil {
		return err
	}
	properties, err := inspector.Inspect(ctx, j.machine.Target)
	if err == nil {
		j.Update(func(n *model.Node) { n.Properties = n.Properties.Merge(properties) })
	}
	return err
}

func (j *job) applyInventory(context.Context) error {
	data := j.Op.Mail.Report
	report, err := inspection.Parse(data)
	if err != nil {
		return err
	}
	if report.Error != "" {
		return model.DeviceFailed.Errorf("the agent reports: %s", report.Error)
	}
	j.Update(report.Apply)
	for _, port := range report.Ports(j.Config.Inspector.AddPorts) {
		j.addPort(port)
	}
	j.Write(func(tx *store.Tx, n *model.Node) error {
		return store.Inventories.Put(tx, n.UUID, inspection.Stored(data))
	})
	return nil
}
