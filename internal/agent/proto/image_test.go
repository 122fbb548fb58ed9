package proto

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestLayoutAsIronicSendsIt(t *testing.T) {
	var info ImageInfo
	sent := `{"image_type": "partition", "kernel": null, "root_mb": 1024, "swap_mb": "16", "ephemeral_mb": null, "ephemeral_format": null, "preserve_ephemeral": "True"}`
	if err := json.Unmarshal([]byte(sent), &info); err != nil || *info.Layout != (Layout{RootMB: 1024, SwapMB: 16, PreserveEphemeral: true}) {
		t.Errorf("got %+v, %v", info.Layout, err)
	}
	for _, bad := range []string{`{"root_mb": -1}`, `{"root_mb": 1e30}`, `{"preserve_ephemeral": "perhaps"}`} {
		if json.Unmarshal([]byte(bad), &info) == nil {
			t.Errorf("took %s", bad)
		}
	}
}

func TestSoftwareVolumesRefuses(t *testing.T) {
	const mirror = `{"controller": "software", "raid_level": "1", "size_gb": 1}`
	second := func(members string) string { return mirror + `, {"controller": "software", ` + members + `}` }
	for want, disks := range map[string]string{
		"in every logical disk":   mirror + `, {"raid_level": "1", "size_gb": 1}`,
		"must be RAID 1":          `{"controller": "software", "raid_level": "0", "size_gb": 1}`,
		"no level":                second(`"raid_level": "5+0", "size_gb": 1`),
		"size_gb is 0":            second(`"raid_level": "1", "size_gb": 0`),
		`the size "MAX"`:          strings.ReplaceAll(mirror+","+mirror, ": 1", `: "MAX"`),
		`"esp" is taken`:          second(`"raid_level": "1", "size_gb": 1, "volume_name": "esp"`),
		`"md0" is taken`:          second(`"raid_level": "1", "size_gb": 1, "volume_name": "md0"`),
		"up to 32 letters":        second(`"raid_level": "1", "size_gb": 1, "volume_name": "a:b"`),
		"at least 4 physical":     second(`"raid_level": "6", "size_gb": 1, "physical_disks": [{}, {}, {}]`),
		"a list of device hints":  second(`"raid_level": "1", "size_gb": 1, "physical_disks": ["sda", "sdb"]`),
		"at most 32 logical disk": mirror + strings.Repeat(","+mirror, 32),
	} {
		if _, err := SoftwareVolumes([]byte(`{"logical_disks": [` + disks + `]}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCapability(t *testing.T) {
	for _, capabilities := range []string{`"a:b, boot_mode:UEFI"`, `{"boot_mode": "uefi", "a": true}`, `"{\"boot_mode\": \"uefi\"}"`} {
		n := Node{InstanceInfo: []byte(`{"capabilities": ` + capabilities + `}`), Properties: []byte(`{"capabilities": "boot_mode:bios,disk_label:gpt"}`)}
		if got := n.Capability("boot_mode") + " " + n.Capability("disk_label") + n.Capability("other"); got != "uefi gpt" {
			t.Errorf("%s: got %q", capabilities, got)
		}
	}
}
