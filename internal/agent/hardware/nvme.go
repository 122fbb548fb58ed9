package hardware

import (
	"path/filepath"
	"slices"
)

// NVMeDrive is a local NVMe drive as a whole. Each of its namespaces that is
// attached to this machine is a Disk; it may have none.
type NVMeDrive struct {
	// Controller is the device that takes the drive's admin commands.
	Controller    string
	Serial, Model string
	// Disks holds the device of each namespace that Linux shows, by its number.
	Disks map[uint32]string
}

// NVMeDrives lists the drives on PCI Express. One with several controllers is listed once.
func (m Machine) NVMeDrives() []NVMeDrive {
	var drives []NVMeDrive
	for _, subsystem := range glob(m.path("sys/class/nvme-subsystem/*")) {
		controllers := numbered(subsystem, "nvme")
		local := slices.IndexFunc(controllers, func(c numberedDir) bool { return text(c.dir, "transport") == "pcie" })
		if local < 0 {
			continue
		}
		controller := controllers[local].dir
		drive := NVMeDrive{
			Controller: "/dev/" + filepath.Base(controller), Disks: map[uint32]string{},
			Serial: singleSpaced(text(controller, "serial")), Model: singleSpaced(text(controller, "model")),
		}
		// With native multipath a disk hangs off the subsystem, and otherwise off a controller.
		for _, file := range slices.Concat(glob(subsystem, "nvme*/nsid"), glob(subsystem, "nvme*/nvme*/nsid")) {
			drive.addDisk(filepath.Dir(file))
		}
		drives = append(drives, drive)
	}
	return drives
}

func (d NVMeDrive) addDisk(dir string) {
	namespace := uint32(number(dir, "nsid")) //nolint:gosec // NVMe gives it 32 bits.
	if text(dir, "hidden") != "1" && d.Disks[namespace] == "" {
		d.Disks[namespace] = "/dev/" + filepath.Base(dir)
	}
}
