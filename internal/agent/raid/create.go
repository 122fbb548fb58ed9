package raid

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/diskhints"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// Where the first array starts. What boots the machine goes before it.
const (
	// uefiStart leaves room for an EFI system partition of 600 MiB and its superblock.
	uefiStart = 602 * disk.MiB
	biosStart = 8 * disk.MiB

	minMember = 2 * dataOffset
)

// Firmware says how the disks will be booted.
type Firmware struct {
	UEFI bool
	// GPT asks for one under BIOS too. A disk beyond an MBR's reach always gets one.
	GPT bool
}

// planned is a volume with its place on each disk.
type planned struct {
	proto.Volume
	members []Member
}

// Create lays the volumes out on disks that have no partitions. It changes
// nothing unless all of them fit.
func Create(ctx context.Context, guard disk.Guard, volumes []proto.Volume, disks []hardware.Disk, firmware Firmware) error {
	plan, err := chooseDisks(volumes, disks)
	if err != nil {
		return err
	}
	return withDisks(ctx, guard, disksOf(plan), func(devs map[string]*disk.Device) error {
		tables, err := place(plan, devs, firmware)
		if err != nil {
			return err
		}
		for path, dev := range devs {
			if err := dev.WipeSignatures(ctx); err != nil {
				return fmt.Errorf("wipe %s: %w", path, err)
			}
			if err := dev.WriteTable(*tables[path]); err != nil {
				return err
			}
		}
		for _, v := range plan {
			if err := v.label(ctx, devs); err != nil {
				return fmt.Errorf("create the array %s: %w", v.Name, err)
			}
		}
		return nil
	})
}

// Members lists the disks that Create would take, without looking at what they hold.
func Members(volumes []proto.Volume, disks []hardware.Disk) ([]string, error) {
	plan, err := chooseDisks(volumes, disks)
	return disksOf(plan), err
}

func disksOf(plan []planned) []string {
	var all Array
	for _, v := range plan {
		all.Members = append(all.Members, v.members...)
	}
	return all.Disks()
}

// chooseDisks returns the volumes in the order of their places.
func chooseDisks(volumes []proto.Volume, disks []hardware.Disk) ([]planned, error) {
	var plan []planned
	for _, v := range volumes {
		p := planned{Volume: v}
		for i, raw := range v.Disks {
			hints, err := diskhints.Parse(raw)
			if err != nil {
				return nil, fmt.Errorf("physical_disks of the volume %s: %w", v.Name, err)
			}
			next := slices.IndexFunc(disks, func(d hardware.Disk) bool {
				return d.Matches(hints) && !slices.Contains(p.members, Member{Disk: d.Name})
			})
			if next < 0 {
				return nil, fmt.Errorf("no usable disk is left that matches entry %d of physical_disks of the volume %s", i+1, v.Name)
			}
			p.members = append(p.members, Member{Disk: disks[next].Name})
		}
		if len(v.Disks) == 0 {
			for _, d := range disks {
				p.members = append(p.members, Member{Disk: d.Name})
			}
		}
		if n := len(p.members); n < v.MinDisks() || n > maxMembers {
			return nil, fmt.Errorf("the volume %s is RAID %s, which takes %d to %d disks, and %d are usable", v.Name, v.Level, v.MinDisks(), maxMembers, n)
		}
		plan = append(plan, p)
	}
	slices.SortFunc(plan, func(a, b planned) int { return a.Index - b.Index })
	return plan, nil
}

// place gives each member its extent, and returns the table of each disk.
func place(plan []planned, devs map[string]*disk.Device, firmware Firmware) (map[string]*disk.Table, error) {
	tables, next := map[string]*disk.Table{}, map[string]int64{}
	for path, dev := range devs {
		if parts, err := dev.Partitions(); err != nil {
			return nil, err
		} else if len(parts) > 0 {
			return nil, fmt.Errorf("%s has partitions; run delete_configuration and erase_devices_metadata first", path)
		}
		tables[path] = &disk.Table{GPT: firmware.UEFI || firmware.GPT || dev.Size/dev.SectorSize > math.MaxUint32}
		if next[path] = biosStart; firmware.UEFI {
			next[path] = uefiStart
		}
	}
	for _, v := range plan {
		size := int64(v.Size) << 30
		if size == 0 {
			size = math.MaxInt64
			for _, m := range v.members {
				size = max(minMember, min(size, devs[m.Disk].Room(tables[m.Disk].GPT).End()-next[m.Disk]))
			}
		}
		for i := range v.members {
			m := &v.members[i]
			if first := devs[v.members[0].Disk]; devs[m.Disk].SectorSize != first.SectorSize {
				return nil, fmt.Errorf("the volume %s mixes sector sizes: %s and %s differ", v.Name, first.Path, m.Disk)
			}
			m.Extent = disk.Extent{Start: next[m.Disk], Size: size}
			next[m.Disk] += size
			t := tables[m.Disk]
			t.Entries = append(t.Entries, disk.Entry{Partition: disk.Partition{Extent: m.Extent, Type: disk.TypeRAID}, Name: v.Name, Active: len(t.Entries) == 0})
			if err := devs[m.Disk].CheckTable(*t); err != nil {
				return nil, fmt.Errorf("the volume %s does not fit: %w", v.Name, err)
			}
		}
	}
	return tables, nil
}

func (v planned) label(ctx context.Context, devs map[string]*disk.Device) error {
	s := newSuperblock(v.Name, v.Level, len(v.members), v.members[0].Size)
	for i, m := range v.members {
		// An earlier array in the same place must not show through at either end.
		for _, area := range []disk.Extent{{Start: m.Start, Size: dataOffset + 5*disk.MiB}, {Start: m.End() - 2*disk.MiB, Size: 2 * disk.MiB}} {
			if err := devs[m.Disk].Zero(ctx, area.Start, area.Size); err != nil {
				return err
			}
		}
		if err := s.write(devs[m.Disk], m.Start, i); err != nil {
			return err
		}
	}
	return nil
}
