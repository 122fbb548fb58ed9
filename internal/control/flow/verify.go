package flow

import (
	"context"
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// verify proves that driver_info opens the BMC, and caches what the BMC knows.
func (j *job) verify(ctx context.Context) error {
	if err := j.machine.Validate(model.PowerInterface, model.ManagementInterface); err != nil {
		return err
	}
	state, err := j.machine.PowerState(ctx)
	if err != nil {
		return err
	}
	if state != "" {
		j.Update(func(n *model.Node) { n.ObservePower(state) })
	}
	for _, cache := range []struct {
		what    string
		refresh func(context.Context) error
	}{
		{"vendor", j.cacheVendor}, {"boot mode and secure boot", j.cacheBootSettings},
		{"BIOS settings", host{j, j.machine}.RefreshBIOS}, {"firmware versions", host{j, j.machine}.RefreshFirmware},
	} {
		// A machine is usable without these, so a BMC's fault only leaves the cache as it was.
		if err := cache.refresh(ctx); err != nil {
			text := model.Redact("Could not read the "+cache.what+": "+err.Error(), j.machine.Target.Info.Secrets()...)
			j.Record(model.Event{Severity: model.Failure, Text: model.Shorten(text, model.MaxMessage)})
		}
	}
	if ctx.Err() == nil && j.Op.Work == lifecycle.VerifyWork && len(j.Op.Plan) == 1 {
		return j.planVerifySteps()
	}
	return ctx.Err()
}

// planVerifySteps puts the steps that have a priority between two verifications,
// since a step may reset the BMC whose answers the first has cached.
func (j *job) planVerifySteps() error {
	offers, err := j.offers(j.machine, lifecycle.VerifyWork, nil)
	if err != nil {
		return err
	}
	steps, err := defaultSteps(offers)
	if len(steps) > 0 {
		j.Op.Plan = slices.Concat(j.Op.Plan, steps, internalSteps(stepVerify))
	}
	return err
}

// cacheVendor keeps a vendor that the operator has set.
func (j *job) cacheVendor(ctx context.Context) error {
	reader, ok := machine.Has[driver.VendorReader](j.machine, model.ManagementInterface)
	if !ok || j.Node.Properties.Text("vendor") != "" {
		return nil
	}
	vendor, err := reader.Vendor(ctx, j.machine.Target)
	if err == nil && vendor != "" {
		j.Update(func(n *model.Node) { n.Properties = n.Properties.With("vendor", vendor) })
	}
	return err
}

func (j *job) cacheBootSettings(ctx context.Context) error {
	configurer, ok := machine.Has[driver.BootConfigurer](j.machine, model.ManagementInterface)
	if !ok {
		return nil
	}
	// The mode is worth having even if secure boot could not be read.
	settings, err := configurer.BootSettings(ctx, j.machine.Target)
	j.Update(settings.ShowOn)
	return err
}

func (h host) RefreshBIOS(ctx context.Context) error {
	reader, ok := machine.Has[driver.BIOSReader](h.m, model.BIOSInterface)
	if !ok {
		return nil
	}
	values, registry, err := reader.BIOS(ctx, h.m.Target)
	if err != nil {
		return err
	}
	n := h.m.Node
	h.job.Write(func(tx *store.Tx, _ *model.Node) error {
		old, _, err := store.BIOSSettings.Get(tx.Reader, n.UUID)
		if err != nil {
			return err
		}
		if err := store.BIOSRegistries.Put(tx, n.UUID, registry); err != nil {
			return err
		}
		return store.BIOSSettings.Put(tx, n.UUID, mergeBIOS(old, values))
	})
	return nil
}

// mergeBIOS returns the values as settings, which keep their times from old.
func mergeBIOS(old []model.BIOSSetting, values map[string]string) []model.BIOSSetting {
	known := map[string]model.BIOSSetting{}
	for _, s := range old {
		known[s.Name] = s
	}
	var merged []model.BIOSSetting
	now := model.Now()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s, seen := known[name]
		if !seen {
			s = model.BIOSSetting{Name: name, Value: values[name], CreatedAt: now}
		} else if s.Value != values[name] {
			s.Value, s.UpdatedAt = values[name], now
		}
		merged = append(merged, s)
	}
	return merged
}

func (h host) RefreshFirmware(ctx context.Context) error {
	reader, ok := machine.Has[driver.FirmwareReader](h.m, model.FirmwareInterface)
	if !ok {
		return nil
	}
	found, err := reader.Firmware(ctx, h.m.Target)
	if n := h.m.Node; len(found) > 0 {
		h.job.Write(func(tx *store.Tx, _ *model.Node) error {
			records, _, err := store.FirmwareRecords.Get(tx.Reader, n.UUID)
			if err != nil {
				return err
			}
			return store.FirmwareRecords.Put(tx, n.UUID, mergeFirmware(records, found))
		})
	}
	return err
}

// mergeFirmware keeps the components that were not found, since many BMCs
// hide the network adapters of a machine that is off.
func mergeFirmware(records []model.FirmwareRecord, found []model.Firmware) []model.FirmwareRecord {
	now := model.Now()
	for _, f := range found {
		i := slices.IndexFunc(records, func(r model.FirmwareRecord) bool { return r.Component == f.Component })
		if i < 0 {
			records = append(records, model.FirmwareRecord{Firmware: f, InitialVersion: f.Version, CreatedAt: now})
		} else if r := &records[i]; r.Firmware != f {
			if r.Version != f.Version {
				r.LastFlashed = f.Version
			}
			r.Firmware, r.UpdatedAt = f, now
		}
	}
	return records
}

// NewBootChange returns the power operation that makes a staged change of the
// boot settings take effect, and verifies it before the node shows it.
func NewBootChange(want driver.BootSettings, request model.Request, thenOff bool) *model.Operation {
	op := NewOperation(lifecycle.PowerWork, request)
	await := model.Step{Interface: model.ManagementInterface, Name: driver.AwaitBootStep, Args: model.NewObject(want)}
	op.Plan = slices.Concat(internalSteps(stepAwaitUpdates), op.Plan, []model.Step{await}, internalSteps(stepVerify))
	if thenOff {
		op.Plan = append(op.Plan, model.Step{Interface: model.PowerInterface, Name: "power_off"})
	}
	return op
}

// adopt takes over a running machine and touches nothing on it.
func (j *job) adopt(ctx context.Context) error {
	if err := j.verify(ctx); err != nil {
		return err
	}
	j.Update(func(n *model.Node) { n.Boot, n.Agent = model.BootState{}, model.AgentSession{} })
	if j.machine.Method(model.DeployInterface) != driver.Ramdisk {
		return nil
	}
	if err := j.machine.Validate(model.DeployInterface); err != nil {
		return err
	}
	return j.offerInstance(ctx)
}
