package inband

import (
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func imageOf(info model.Object) (proto.ImageInfo, error) {
	return Image(&driver.Target{InstanceInfo: info.With("image_source", "file:///image"), Properties: `{"capabilities":"disk_label:gpt"}`, BootMode: model.BIOS}, false)
}

func TestLayout(t *testing.T) {
	image, err := imageOf(`{"kernel":"k","ramdisk":"r","root_gb":"10","swap_mb":512,"ephemeral_gb":1,"preserve_ephemeral":"True"}`)
	want := proto.Layout{RootMB: 10240, SwapMB: 512, EphemeralMB: 1024, EphemeralFormat: "ext4", PreserveEphemeral: true, BootMode: "bios", DiskLabel: "gpt"}
	if err != nil || image.Type != proto.PartitionImage || *image.Layout != want {
		t.Errorf("got %+v, %v", image.Layout, err)
	}
	for info, cause := range map[model.Object]string{
		`{"image_type":"tarball"}`:                                                   "whole-disk or partition",
		`{"image_type":"partition"}`:                                                 "needs instance_info.root_gb",
		`{"image_type":"partition","root_gb":-1}`:                                    "root_gb must be a whole number",
		`{"image_type":"partition","root_gb":1.5}`:                                   "root_gb must be a whole number",
		`{"swap_mb":1}`:                                                              "brings its own partitions",
		`{"preserve_ephemeral":"perhaps"}`:                                           "true or false",
		`{"image_type":"partition","root_gb":1,"ephemeral_format":"ntfs"}`:           "ephemeral_format",
		`{"image_type":"partition","root_gb":1,"capabilities":{"disk_label":"sun"}}`: "gpt or msdos",
	} {
		if _, err := imageOf(info); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", info, err)
		}
	}
}

func TestCheckRAID(t *testing.T) {
	for members, cause := range map[string]string{
		`"raid_level":"1","physical_disks":[{"size":"> 100"},{"serial":"a"}]`: "",
		`"raid_level":"5"`: "must be RAID 1",
		`"raid_level":"1","physical_disks":[{"size":"large"},{"serial":"a"}]`: "physical_disks",
	} {
		err := agentRAID{}.CheckRAID(model.Object(`{"logical_disks":[{"controller":"software","size_gb":"MAX",` + members + `}]}`))
		if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", members, err)
		}
	}
}
