package inband

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const wholeDisk = "whole-disk"

// IsPartition reports whether instance_info names a partition image. With no
// image_type, a kernel and a ramdisk say so, as in Ironic.
func IsPartition(info model.Object) bool {
	kind := info.Text("image_type")
	return kind == proto.PartitionImage || kind == "" && info.Has("kernel") && info.Has("ramdisk")
}

// layout reads the image's type and, for a partition image, the partitions around it.
func layout(t *driver.Target, image *proto.ImageInfo) error {
	const maxSize = 1 << 21 // in GiB or MiB; either fits the wire's 32 bits of MiB
	info := t.InstanceInfo
	sizes := map[string]proto.Count{}
	for _, key := range []string{"root_gb", "swap_mb", "ephemeral_gb"} {
		size, err := info.Int(key, 0)
		if err != nil || size < 0 || size > maxSize {
			return model.Invalid.Errorf("instance_info.%s must be a whole number from 0 to %d", key, maxSize)
		}
		sizes[key] = proto.Count(size)
	}
	preserve, err := info.Bool("preserve_ephemeral", false)
	if err != nil {
		return model.Invalid.Errorf("instance_info.preserve_ephemeral must be true or false")
	}
	want := proto.Layout{
		RootMB: sizes["root_gb"] << 10, SwapMB: sizes["swap_mb"], EphemeralMB: sizes["ephemeral_gb"] << 10,
		EphemeralFormat: cmp.Or(info.Text("ephemeral_format"), "ext4"), PreserveEphemeral: proto.Flag(preserve),
		BootMode: string(t.BootMode), DiskLabel: strings.ToLower(cmp.Or(model.Capabilities(info)["disk_label"], model.Capabilities(t.Properties)["disk_label"])),
	}
	switch kind := info.Text("image_type"); {
	case !slices.Contains([]string{"", wholeDisk, "whole-disk-image", proto.PartitionImage}, kind):
		return model.Invalid.Errorf("instance_info.image_type must be whole-disk or partition")
	case !IsPartition(info) && want.EphemeralMB > 0:
		return model.Invalid.Errorf("a whole-disk image brings its own partitions, so instance_info.ephemeral_gb must be 0")
	case !IsPartition(info) && want.SwapMB > 0:
		return model.Invalid.Errorf("a whole-disk image brings its own partitions, so instance_info.swap_mb must be 0")
	case !IsPartition(info):
		image.Type = wholeDisk
	case want.RootMB == 0:
		return model.Invalid.Errorf("a partition image needs instance_info.root_gb, the size of its partition")
	case !slices.Contains(proto.EphemeralFormats(), want.EphemeralFormat):
		return model.Invalid.Errorf("instance_info.ephemeral_format must be one of %s", model.Join(proto.EphemeralFormats()))
	case !slices.Contains([]string{"", "gpt", "msdos"}, want.DiskLabel):
		return model.Invalid.Errorf("the capability disk_label must be gpt or msdos")
	default:
		image.Type, image.Layout = proto.PartitionImage, &want
	}
	return nil
}
