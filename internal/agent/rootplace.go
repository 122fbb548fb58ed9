package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/erase"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/agent/raid"
)

// place is where an image goes: a disk, or else an array.
type place struct {
	disk  string
	array *raid.Array
}

func (p place) String() string {
	if p.array != nil {
		return "the array " + p.array.Name
	}
	return p.disk
}

// rootPlace gives a late disk time to appear.
func (a *Agent) rootPlace(ctx context.Context, node proto.Node) (place, error) {
	policy, err := hardware.RootPolicy(node)
	if err != nil {
		return place{}, err
	}
	volumes, err := proto.SoftwareVolumes(node.RAIDConfig)
	if err != nil {
		return place{}, fmt.Errorf("raid_config: %w", err)
	}
	for {
		disks, err := a.host.disks(ctx)
		if err != nil {
			return place{}, err
		}
		found, err := choosePlace(policy, volumes, disks)
		if err == nil && found.array == nil && !policy.Hinted() && a.settings.GuardShared {
			return found, erase.RefuseShared(found.disk) // nobody chose this disk
		}
		if !errors.Is(err, hardware.ErrNoRootDisk) || ctx.Err() != nil || time.Since(a.started) >= time.Duration(a.settings.RootWaitSeconds)*time.Second {
			return found, err
		}
		pause(ctx, time.Second, nil)
	}
}

// choosePlace takes only the arrays that the node is known to have. Any other
// was made by a tenant, and its disks count as plain ones.
func choosePlace(policy hardware.Policy, volumes []proto.Volume, disks []hardware.Disk) (place, error) {
	if len(volumes) == 0 {
		root, err := policy.RootDisk(disks)
		return place{disk: root.Name}, err
	}
	arrays, err := raid.Scan(diskNames(policy.Usable(disks)))
	if err != nil {
		return place{}, err
	}
	if volume, ok := raid.RootVolume(volumes, arrays, policy); ok {
		array, ok := raid.Named(arrays, volume.Name)
		if !ok {
			return place{}, fmt.Errorf("%w: the node's raid_config has the array %s, but no usable disk does; run the step create_configuration", hardware.ErrNoRootDisk, volume.Name)
		}
		if slices.ContainsFunc(arrays, func(o raid.Array) bool { return o.Name == array.Name && o.UUID != array.UUID }) {
			return place{}, fmt.Errorf("two arrays are named %s; run the steps delete_configuration and create_configuration", array.Name)
		}
		return place{array: &array}, nil
	}
	holder := func(d hardware.Disk) int {
		return slices.IndexFunc(volumes, func(v proto.Volume) bool {
			array, _ := raid.Named(arrays, v.Name)
			return slices.Contains(array.Disks(), d.Preferred(disks).Name)
		})
	}
	if !policy.Hinted() {
		disks = slices.DeleteFunc(slices.Clone(disks), func(d hardware.Disk) bool { return holder(d) >= 0 })
	}
	root, err := policy.RootDisk(disks)
	if i := holder(root); err == nil && i >= 0 {
		return place{}, fmt.Errorf("root_device names %s, which is a member of the array %s; name the array as /dev/md%d, or remove the hints", root.Name, volumes[i].Name, volumes[i].Index)
	}
	return place{disk: root.Name}, err
}

func diskNames(disks []hardware.Disk) []string {
	var names []string
	for _, d := range disks {
		names = append(names, d.Name)
	}
	return names
}
