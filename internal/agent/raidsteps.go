package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/erase"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/image"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/agent/raid"
)

func (a *Agent) raidSteps() []step {
	const raidInterface = "raid"
	maintenance := []proto.StepKind{proto.Clean, proto.Service}
	return []step{
		{Step: proto.Step{Interface: raidInterface, Name: proto.StepCreateRAID, ArgsInfo: map[string]proto.ArgInfo{
			"create_root_volume":     {Description: "Whether to create the volume that is marked is_root_volume. The default is true."},
			"create_nonroot_volumes": {Description: "Whether to create the other volumes. The default is true."},
		}}, kinds: maintenance, run: a.createRAID},
		{Step: proto.Step{Interface: raidInterface, Name: proto.StepDeleteRAID}, kinds: maintenance, run: a.deleteRAID},
		{Step: proto.Step{Interface: raidInterface, Name: proto.StepApplyRAID, ArgsInfo: map[string]proto.ArgInfo{
			"raid_config":     {Description: "The RAID configuration to apply.", Required: true},
			"delete_existing": {Description: "Whether to delete the present arrays first. The default is true."},
		}}, kinds: []proto.StepKind{proto.Deploy, proto.Service}, run: a.applyRAID},
	}
}

// raidDisks returns the disks that arrays may be made on, and all the disks.
func (a *Agent) raidDisks(ctx context.Context, node proto.Node) (usable, all []hardware.Disk, err error) {
	policy, err := hardware.SkipPolicy(node)
	if err != nil {
		return nil, nil, err
	}
	if all, err = a.host.disks(ctx); err != nil {
		return nil, nil, err
	}
	return policy.Usable(all), all, policy.CheckSkips(all)
}

func (a *Agent) createRAID(ctx context.Context, c stepCall) (any, error) {
	config, err := proto.FilterRAID(c.node.TargetRAIDConfig, c.args)
	if err != nil {
		return nil, err
	}
	return a.build(ctx, c.node, config, false)
}

func (a *Agent) applyRAID(ctx context.Context, c stepCall) (any, error) {
	args := proto.ApplyRAIDArgs{DeleteExisting: true}
	if err := decode(c.args, &args); err != nil {
		return nil, fmt.Errorf("invalid arguments: %w", err)
	}
	return a.build(ctx, c.node, args.Config, bool(args.DeleteExisting))
}

// build returns the configuration, which the server keeps as raid_config.
func (a *Agent) build(ctx context.Context, node proto.Node, config json.RawMessage, deleteFirst bool) (any, error) {
	volumes, err := proto.SoftwareVolumes(config)
	if err != nil {
		return nil, err
	} else if len(volumes) == 0 {
		return nil, errors.New(`the agent makes only software RAID, and no logical disk has "controller": "software"`)
	}
	disks, _, err := a.raidDisks(ctx, node)
	if err != nil {
		return nil, err
	}
	members, err := raid.Members(volumes, disks)
	if err != nil {
		return nil, err
	}
	if err := a.refuseShared(members); err != nil {
		return nil, err
	}
	if deleteFirst {
		if _, err := a.deleteRAID(ctx, stepCall{node: node}); err != nil {
			return nil, err
		}
	}
	if err := raid.Create(ctx, a.host.guard(), volumes, disks, a.firmware(node)); err != nil {
		return nil, err
	}
	return config, nil
}

func (a *Agent) refuseShared(paths []string) error {
	for _, path := range paths {
		if a.settings.GuardShared {
			if err := erase.RefuseShared(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// firmware goes by what the node asks for, and else by how the ramdisk was booted.
func (a *Agent) firmware(node proto.Node) raid.Firmware {
	mode := node.Capability("boot_mode")
	return raid.Firmware{UEFI: mode == "uefi" || mode != "bios" && a.underUEFI(), GPT: node.Capability("disk_label") == "gpt"}
}

// deleteRAID leaves alone the arrays on skipped disks. One that is partly on
// them can be neither kept nor deleted.
func (a *Agent) deleteRAID(ctx context.Context, c stepCall) (any, error) {
	disks, all, err := a.raidDisks(ctx, c.node)
	if err != nil {
		return nil, err
	}
	usable := diskNames(disks)
	arrays, err := raid.Scan(diskNames(slices.DeleteFunc(hardware.Volumes(all), func(d hardware.Disk) bool { return d.VirtualMedia })))
	if err != nil {
		return nil, err
	}
	var doomed []raid.Array
	result := map[string][]string{"deleted": {}, "skipped": {}}
	for _, array := range arrays {
		skipped := slices.DeleteFunc(array.Disks(), func(path string) bool { return slices.Contains(usable, path) })
		switch len(skipped) {
		case 0:
			if err := a.refuseShared(array.Disks()); err != nil {
				return nil, err
			}
			doomed, result["deleted"] = append(doomed, array), append(result["deleted"], array.Name)
		case len(array.Disks()):
			result["skipped"] = append(result["skipped"], array.Name)
		default:
			return nil, fmt.Errorf("the array %q also lies on %s, which is skipped or read-only; list all its disks in skip_block_devices, or none", array.Name, strings.Join(skipped, ", "))
		}
	}
	if err := raid.Delete(ctx, a.host.guard(), doomed); err != nil {
		return nil, err
	}
	return result, nil
}

// keepingArrays wraps a step that erases whole disks, so that the arrays of the
// node's raid_config outlast it. They are laid out anew from that record and
// not from what was on the disks, which the tenant could change.
func (a *Agent) keepingArrays(run func(context.Context, stepCall) (any, error)) func(context.Context, stepCall) (any, error) {
	return func(ctx context.Context, c stepCall) (any, error) {
		result, err := run(ctx, c)
		if err != nil {
			return result, err
		}
		if err := a.restoreArrays(ctx, c.node); err != nil {
			return result, fmt.Errorf("the disks were erased, but the arrays of raid_config could not be made again: %w", err)
		}
		return result, nil
	}
}

func (a *Agent) restoreArrays(ctx context.Context, node proto.Node) error {
	volumes, err := proto.SoftwareVolumes(node.RAIDConfig)
	if err != nil || len(volumes) == 0 {
		return err
	}
	disks, all, err := a.raidDisks(ctx, node)
	if err != nil {
		return err
	}
	kept, err := raid.Scan(diskNames(hardware.Volumes(all)))
	if err != nil {
		return err
	}
	volumes = slices.DeleteFunc(volumes, func(v proto.Volume) bool {
		_, skipped := raid.Named(kept, v.Name)
		return skipped
	})
	return raid.Create(ctx, a.host.guard(), volumes, disks, a.firmware(node))
}

// writeArray runs the array only while the image is written, so that every
// other step finds plain disks.
func (a *Agent) writeArray(ctx context.Context, w image.Writer, array raid.Array, args proto.WriteImageArgs) (image.Result, error) {
	running, err := array.Start(ctx, a.host.guard(), a.loadModule)
	if err != nil {
		return image.Result{}, err
	}
	result, err := w.Write(ctx, running.Path, args)
	ctx = context.WithoutCancel(ctx)
	if err = errors.Join(err, running.CheckWhole(), running.Stop(ctx)); result.Touched {
		err = errors.Join(err, array.ClearBoot(ctx, a.host.guard()))
	}
	return result, err
}
