package inspection

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// maxDisks bounds the disks that the hooks look at.
const maxDisks = 4096

func disksOf(inventory model.Object) []model.Object {
	disks := listOf[model.Object](inventory.Raw("disks"))
	return disks[:min(len(disks), maxDisks)]
}

// localGB may keep 1 GiB back for the partition table and the config drive.
func localGB(size int64, spacing bool) int64 {
	if spacing {
		return max(0, size>>30-1)
	}
	return max(0, size>>30)
}

// rootDevice takes the agent's choice of disk unless the node has hints, which
// the agent had not yet seen when it chose.
func rootDevice(w *work) error {
	size := w.report.RootDisk.Size
	if written := w.node.Properties.Object("root_device"); written != "" {
		disk, err := hintedDisk(disksOf(w.inventory), written, listOf[model.Object](w.node.Properties.Raw("skip_block_devices")))
		if err != nil {
			return err
		}
		w.note("root_disk", disk)
		size = sizeOf(disk)
	}
	usable := localGB(size, w.options.DiskSpacing)
	w.note("local_gb", usable)
	w.node.Properties = w.node.Properties.With("local_gb", usable)
	return nil
}

func hintedDisk(disks []model.Object, root model.Object, skipped []model.Object) (model.Object, error) {
	for _, entry := range skipped {
		matches, err := parseHints(entry)
		if err != nil {
			return "", model.Invalid.Errorf("properties.skip_block_devices: %w", err)
		}
		disks = slices.DeleteFunc(disks, matches)
	}
	matches, err := parseHints(root)
	if err != nil {
		return "", model.Invalid.Errorf("properties.root_device: %w", err)
	}
	if i := slices.IndexFunc(disks, matches); i >= 0 {
		return disks[i], nil
	}
	return "", model.Invalid.Errorf("no disk matches the hints in properties.root_device")
}

func serialsOf(inventory model.Object) []string {
	var serials []string
	for _, disk := range disksOf(inventory) {
		if serial := disk.Text("serial"); serial != "" {
			serials = append(serials, serial)
		}
	}
	return serials
}

// raidDevice takes the one disk that is new since the last inspection to be a
// RAID volume made for the root.
func raidDevice(w *work) error {
	if w.node.Properties.Has("root_device") {
		return nil
	}
	previous, found, err := store.Inventories.Get(w.reader, w.node.UUID)
	if err != nil || !found {
		return err
	}
	known := serialsOf(previous.Inventory)
	added := slices.DeleteFunc(serialsOf(w.inventory), func(serial string) bool { return slices.Contains(known, serial) })
	if len(added) == 1 {
		w.node.Properties = w.node.Properties.With("root_device", map[string]string{"serial": added[0]})
	}
	return nil
}
