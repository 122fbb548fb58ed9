package proto

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// The steps of the RAID interface.
const (
	StepCreateRAID = "create_configuration"
	StepDeleteRAID = "delete_configuration"
	StepApplyRAID  = "apply_configuration"
)

// ESPVolume is the name of the array that mirrors the EFI system partition.
const ESPVolume = "esp"

// Volume is a logical disk of software RAID.
type Volume struct {
	Controller string     `json:"controller"`
	Level      string     `json:"raid_level"`
	Size       VolumeSize `json:"size_gb"`
	Name       string     `json:"volume_name"`
	Root       *bool      `json:"is_root_volume"`
	// Disks holds device hints, one object for each member. None means every disk.
	Disks []map[string]json.RawMessage `json:"physical_disks"`
	// Index is the volume's place on the disks, and the N of the name /dev/mdN
	// that root device hints know it by.
	Index int `json:"-"`
}

// VolumeSize is the size of each member in GiB, or 0 for "MAX".
type VolumeSize int64

// UnmarshalJSON implements json.Unmarshaler.
func (s *VolumeSize) UnmarshalJSON(data []byte) error {
	var n Count
	if string(data) != `"MAX"` && (n.UnmarshalJSON(data) != nil || n == 0) {
		return fmt.Errorf(`size_gb is %.40s, neither a positive whole number nor "MAX"`, data)
	}
	*s = VolumeSize(n)
	return nil
}

// MinDisks is the fewest members that the volume's level needs, or 0 if
// software RAID lacks the level.
func (v Volume) MinDisks() int {
	return map[string]int{"0": 2, "1": 2, "5": 3, "6": 4, "1+0": 4}[v.Level]
}

var volumeName = regexp.MustCompile(`^[A-Za-z0-9_.][A-Za-z0-9_.-]{0,31}$`)

// SoftwareVolumes reads a RAID configuration and gives each volume its name
// and index. It returns none if the configuration asks for no software RAID.
func SoftwareVolumes(config json.RawMessage) ([]Volume, error) {
	var kinds struct {
		Disks []struct{ Controller string } `json:"logical_disks"`
	}
	if len(config) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(config, &kinds); err != nil {
		return nil, errors.New("the RAID configuration must be an object with a list of logical_disks")
	}
	if !slices.ContainsFunc(kinds.Disks, func(d struct{ Controller string }) bool { return d.Controller == "software" }) {
		return nil, nil
	}
	if slices.ContainsFunc(kinds.Disks, func(d struct{ Controller string }) bool { return d.Controller != "software" }) {
		return nil, errors.New(`software RAID needs "controller": "software" in every logical disk`)
	}
	var plan struct {
		Volumes []Volume `json:"logical_disks"`
	}
	if err := json.Unmarshal(config, &plan); err != nil {
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
			err = errors.New("raid_level and volume_name must be text, is_root_volume true or false, and physical_disks a list of device hints")
		}
		return nil, fmt.Errorf("software RAID: %w", err)
	}
	if err := number(plan.Volumes); err != nil {
		return nil, fmt.Errorf("software RAID: %w", err)
	}
	return plan.Volumes, nil
}

// number puts the volume that takes the rest of the disks last, and checks each.
func number(volumes []Volume) error {
	const maxVolumes = 32
	if len(volumes) > maxVolumes {
		return fmt.Errorf("there may be at most %d logical disks", maxVolumes)
	}
	var fixed, roots int
	taken, haveMax := []string{ESPVolume}, false
	for i := range volumes {
		v := &volumes[i]
		if v.Index = len(volumes) - 1; v.Size > 0 {
			v.Index, fixed = fixed, fixed+1
		}
		if v.Root != nil && *v.Root {
			roots++
		}
		switch v.Name = cmp.Or(v.Name, fmt.Sprintf("md%d", v.Index)); {
		case v.MinDisks() == 0:
			return fmt.Errorf("there is no level %.20q; use 0, 1, 5, 6 or 1+0", v.Level)
		case i == 0 && v.Level != "1":
			return errors.New("the first logical disk must be RAID 1, so that each disk can boot")
		case v.Size == 0 && haveMax:
			return errors.New(`only one logical disk may have the size "MAX"`)
		case roots > 1:
			return errors.New("only one logical disk may be the root volume")
		case !volumeName.MatchString(v.Name):
			return fmt.Errorf("the volume_name %.40q must be up to 32 letters, digits, dots, dashes and underscores", v.Name)
		case slices.Contains(taken, v.Name):
			return fmt.Errorf("the volume_name %q is taken", v.Name)
		case v.Disks != nil && len(v.Disks) < v.MinDisks():
			return fmt.Errorf("RAID %s needs at least %d physical_disks", v.Level, v.MinDisks())
		}
		taken, haveMax = append(taken, v.Name), haveMax || v.Size == 0
	}
	return nil
}

// FilterRAID returns the part of target_raid_config that the arguments of
// StepCreateRAID ask for.
func FilterRAID(target, args json.RawMessage) (json.RawMessage, error) {
	want := struct {
		Root    Flag `json:"create_root_volume"`
		Nonroot Flag `json:"create_nonroot_volumes"`
	}{true, true}
	if len(args) > 0 && json.Unmarshal(args, &want) != nil {
		return nil, errors.New("create_root_volume and create_nonroot_volumes must be true or false")
	}
	var config struct {
		Disks []map[string]json.RawMessage `json:"logical_disks"`
	}
	if json.Unmarshal(target, &config) != nil || len(config.Disks) == 0 {
		return nil, errors.New("the node has no target_raid_config")
	}
	config.Disks = slices.DeleteFunc(config.Disks, func(d map[string]json.RawMessage) bool {
		if string(d["is_root_volume"]) == "true" {
			return !bool(want.Root)
		}
		return !bool(want.Nonroot)
	})
	if len(config.Disks) == 0 {
		return nil, errors.New("create_root_volume and create_nonroot_volumes leave nothing of target_raid_config to create")
	}
	return json.Marshal(config)
}
