package flow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// A report of an erase is held against what is known of the machine from elsewhere.

// expectedMachine is what a machine's serial number should be. The zero value means unknown.
type expectedMachine struct {
	Serials []string `json:"serials"`
	// Source is "operator", "bmc" or "inspection".
	Source string `json:"source"`
}

// inspectedHardware is the part of an inventory that an erase is held against.
type inspectedHardware struct {
	Disks  []proto.Disk `json:"disks"`
	System struct {
		Serial string `json:"serial_number"`
	} `json:"system_vendor"`
}

// inspectedByAgent leaves out an inventory from the BMC, which names disks and
// may give serial numbers otherwise than the agent does.
func inspectedByAgent(r store.Reader, n *model.Node) (inspectedHardware, error) {
	var hardware inspectedHardware
	stored, _, err := store.Inventories.Get(r, n.UUID)
	if err != nil {
		return hardware, err
	}
	_ = stored.Inventory.Decode(&hardware) // A member of another type is left out, and the rest is read.
	if !slices.ContainsFunc(hardware.Disks, func(d proto.Disk) bool { return strings.HasPrefix(d.Name, "/dev/") }) {
		return inspectedHardware{}, nil
	}
	return hardware, nil
}

// expectedMachine asks before the erase, so that hours of it are not lost to a BMC that is down at the end.
func (j *job) expectedMachine(ctx context.Context) (expectedMachine, error) {
	if properties := j.Node.Properties; properties.Has(model.MachineSerialKey) {
		return expectedMachine{[]string{properties.Text(model.MachineSerialKey)}, "operator"}, nil
	}
	if reader, ok := machine.Has[driver.SerialNumberReader](j.machine, model.ManagementInterface); ok {
		serials, err := reader.SerialNumbers(ctx, j.machine.Target)
		if err != nil {
			return expectedMachine{}, fmt.Errorf("reading the machine's serial number: %w", err)
		}
		serials = slices.DeleteFunc(serials, isPlaceholder)
		if len(serials) > 0 {
			return expectedMachine{serials, "bmc"}, nil
		}
	}
	hardware, err := inspectedByAgent(j.Store.Read(ctx), j.Node)
	if err != nil || isPlaceholder(hardware.System.Serial) {
		return expectedMachine{}, err
	}
	return expectedMachine{[]string{hardware.System.Serial}, "inspection"}, nil
}

// isPlaceholder knows what makers leave in the place of a serial number.
func isPlaceholder(serial string) bool {
	serial = strings.ToLower(strings.Trim(serial, " .0"))
	return slices.Contains([]string{
		"", "123456789", "n/a", "na", "none", "unknown", "not specified", "default string", "system serial number", "to be filled by o.e.m",
	}, serial)
}

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// inspectedDisks lists the disks that an erase must cover.
func (j *job) inspectedDisks(ctx context.Context) ([]proto.Disk, error) {
	r := j.Store.Read(ctx)
	hardware, err := inspectedByAgent(r, j.Node)
	if err != nil {
		return nil, err
	}
	// A controller's new volumes are other disks than those that were inspected.
	changedAt, _, err := store.RAIDChanges.Get(r, j.Node.UUID)
	if err != nil || changedAt.After(j.Node.InspectionFinishedAt) {
		return nil, err
	}
	return slices.DeleteFunc(hardware.Disks, isTransientDisk), nil
}

// isTransientDisk holds for what is no part of the machine: software RAID, volumes of a SAN, and the BMC's media.
func isTransientDisk(d proto.Disk) bool {
	virtualMedia := d.Transport == "usb" && strings.Contains(strings.ToLower(d.Vendor+d.Model), "virtual")
	return virtualMedia || d.Size == 0 || d.Transport == "iscsi" || d.Transport == "fc" ||
		strings.HasPrefix(d.Name, "/dev/md") || strings.HasPrefix(d.Name, "/dev/dm-")
}

// mayChangeVolumes leaves out the agent's software RAID, whose members stay the disks that they were.
func mayChangeVolumes(step model.Step) bool {
	software := step.InBand && configuresRAID(step)
	return step.Interface == model.RAIDInterface && !software && !isBuiltIn(step.Name) && !step.OnChildren
}

// noteRAIDChange returns the phase that comes before such a step.
func (j *job) noteRAIDChange() engine.Phase {
	phase := repeat("note the change of volumes", func(context.Context) error {
		j.Write(func(tx *store.Tx, n *model.Node) error { return store.RAIDChanges.Put(tx, n.UUID, model.Now()) })
		return nil
	})
	return preparatory(phase)
}

// checkIdentity fails unless a report can be that of the node's machine. One
// that is not complete, since its step failed, need not list every disk.
func checkIdentity(report *proto.EraseReport, expected expectedMachine, inspected []proto.Disk, complete bool) error {
	isReported := func(serial string) bool { return sameName(serial, report.Machine) }
	if expected.Source != "" && !slices.ContainsFunc(expected.Serials, isReported) {
		return model.DeviceFailed.Errorf("nothing is certified: the agent runs on a machine with the serial number %q, but this one's is %q (source: %s). "+
			"Check that the node's ports and BMC belong to one machine. If its firmware only shows another number, put that in properties.%s",
			model.Shorten(report.Machine, 80), model.Shorten(expected.Serials[0], 80), expected.Source, model.MachineSerialKey)
	}
	if missing := missingDisks(inspected, report.Disks); complete && len(missing) > 0 {
		return model.DeviceFailed.Errorf("nothing is certified: the agent's report lacks %s, which the last inspection found. "+
			"A disk that has failed or is hidden keeps its data. If it was taken out, inspect the node again", model.Join(missing))
	}
	return nil
}

// missingDisks knows a disk by its serial number or WWN, since names change
// between boots. Disks that have neither are counted by size.
func missingDisks(inspected []proto.Disk, reported []proto.ErasedDisk) (missing []string) {
	unmatched := slices.Clone(reported)
	for _, d := range inspected {
		if d.Serial != "" || d.WWN != "" {
			if !slices.ContainsFunc(reported, func(r proto.ErasedDisk) bool {
				return (d.Serial != "" && sameName(d.Serial, r.Serial)) || (d.WWN != "" && sameName(d.WWN, r.WWN))
			}) {
				missing = append(missing, diskLabel(d.Name, d.Serial))
			}
			continue
		}
		twin := slices.IndexFunc(unmatched, func(r proto.ErasedDisk) bool { return r.Size == d.Size })
		if twin < 0 {
			missing = append(missing, diskLabel(d.Name, ""))
			continue
		}
		unmatched = slices.Delete(unmatched, twin, twin+1)
	}
	return missing
}

func diskLabel(name, serial string) string {
	if serial == "" {
		return model.Shorten(name, 80)
	}
	return fmt.Sprintf("%s (serial %s)", model.Shorten(name, 80), model.Shorten(serial, 80))
}
