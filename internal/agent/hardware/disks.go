package hardware

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agentproto"
)

// Disk is a whole disk, with the facts that the guards need.
type Disk struct {
	agentproto.Disk
	// Transport is "nvme", "sata", "sas", "fc", "usb", "virtio" or empty.
	Transport string
	ReadOnly  bool
	// VirtualMedia is a disk that the BMC presents.
	VirtualMedia bool
	// WWNs holds every world-wide name that the disk reports.
	WWNs []string
	// ShortModel is SCSI's form of the model, which cuts an ATA disk's to 16 characters.
	ShortModel string
}

// notDisk matches optical and floppy drives and the boot areas of eMMC.
var notDisk = regexp.MustCompile(`^(sr\d+|fd\d+|mmcblk\d+(boot\d+|rpmb))$`)

// Disks lists the physical disks, those of size zero included.
func (m Machine) Disks() ([]Disk, error) {
	entries, err := os.ReadDir(m.path("sys/block"))
	if err != nil {
		return nil, fmt.Errorf("list the disks: %w", err)
	}
	var disks []Disk
	for _, e := range entries {
		dir := m.path("sys/block", e.Name())
		// Loop, RAM, md and mapper devices have no device link, and single
		// paths to an NVMe namespace are hidden.
		if exists(dir, "device") && text(dir, "hidden") != "1" && !notDisk.MatchString(e.Name()) {
			disks = append(disks, m.describe(dir))
		}
	}
	return disks, nil
}

// NamedDisks describes the devices or files that an operator named.
func (m Machine) NamedDisks(paths []string) ([]Disk, error) {
	var disks []Disk
	for _, path := range paths {
		path, err := filepath.EvalSymlinks(path)
		if err != nil {
			return nil, err
		}
		dev, err := disk.OpenReadOnly(path)
		if err != nil {
			return nil, err
		}
		dev.Close()
		var d Disk
		if dir := m.path("sys/block", filepath.Base(path)); filepath.Dir(path) == "/dev" && exists(dir) {
			d = m.describe(dir)
		}
		d.Name, d.Size = path, dev.Size
		if !slices.ContainsFunc(disks, func(o Disk) bool { return o.Name == path }) {
			disks = append(disks, d)
		}
	}
	return disks, nil
}

func (m Machine) describe(dir string) Disk {
	d := Disk{ReadOnly: text(dir, "ro") == "1"}
	d.Name = "/dev/" + strings.ReplaceAll(filepath.Base(dir), "!", "/")
	d.Size = number(dir, "size") * 512 // whatever the sector size
	d.Rotational = text(dir, "queue/rotational") == "1"
	d.ShortModel, d.Vendor = text(dir, "device/model"), text(dir, "device/vendor")
	d.Model = cmp.Or(vpdATAModel(raw(dir, "device/vpd_pg89")), d.ShortModel)
	d.Serial = cmp.Or(text(dir, "serial"), text(dir, "device/serial"), vpdSerial(raw(dir, "device/vpd_pg80")))
	d.WWNs = vpdWWNs(raw(dir, "device/vpd_pg83"))
	if len(d.WWNs) > 0 {
		const short = len("0x") + 16
		d.WWN, d.WWNWithExtension = d.WWNs[0][:short], d.WWNs[0]
		if extension := d.WWNs[0][short:]; extension != "" {
			d.WWNVendorExtension = "0x" + extension
		}
	} else if d.WWN = text(dir, "wwid"); d.WWN != "" {
		d.WWNs = []string{d.WWN}
	}
	m.locate(&d, dir)
	// The label alone proves nothing: a tenant could set it to escape the erase.
	d.VirtualMedia = d.Transport == "usb" &&
		(strings.Contains(strings.ToLower(d.Vendor+d.Model), "virtual") || hasMediaLabel(m.path(d.Name)))
	return d
}

// hasMediaLabel looks for the label of the floppy image that Ironic attaches.
func hasMediaLabel(path string) bool {
	dev, err := disk.OpenReadOnly(path)
	if err != nil {
		return false
	}
	defer dev.Close()
	const maxMedia = 64 * disk.MiB
	if dev.Size > maxMedia {
		return false
	}
	_, found, err := dev.FindLabel("ir-vfd-dev")
	return err == nil && found
}

// vpdSerial reads SCSI's Unit Serial Number page.
func vpdSerial(page []byte) string { return clean(vpdBody(page)) }

// vpdATAModel reads SCSI's ATA Information page, which holds the drive's
// IDENTIFY data from byte 60. The model is words 27 to 46, with swapped bytes.
func vpdATAModel(page []byte) string {
	const start, end = 60 + 2*27, 60 + 2*47
	if len(page) < end {
		return ""
	}
	model := slices.Clone(page[start:end])
	for word := range slices.Chunk(model, 2) {
		slices.Reverse(word)
	}
	return clean(model)
}

func vpdBody(page []byte) []byte {
	if len(page) < 4 {
		return nil
	}
	return page[4:min(len(page), 4+int(binary.BigEndian.Uint16(page[2:])))]
}

// vpdWWNs returns the logical unit's NAA names from SCSI's Device Identification page.
func vpdWWNs(page []byte) (names []string) {
	const logicalUnitNAA = 0x03
	for p := vpdBody(page); len(p) >= 4 && len(p) >= 4+int(p[3]); p = p[4+int(p[3]):] {
		if p[1]&0x3f == logicalUnitNAA && (p[3] == 8 || p[3] == 16) {
			names = append(names, "0x"+hex.EncodeToString(p[4:4+p[3]]))
		}
	}
	return names
}

// DriverlessControllers lists the PCI storage controllers that no driver
// serves. Disks behind them cannot be seen.
func (m Machine) DriverlessControllers() (found []string) {
	storage := []string{"0x0100", "0x0104", "0x0106", "0x0107", "0x0108"} // SCSI, RAID, SATA, SAS, NVMe
	for _, dir := range glob(m.path("sys/bus/pci/devices/*")) {
		class := text(dir, "class")
		if len(class) >= 6 && slices.Contains(storage, class[:6]) && !exists(dir, "driver") {
			found = append(found, fmt.Sprintf("%s (%s:%s)", filepath.Base(dir), text(dir, "vendor"), text(dir, "device")))
		}
	}
	return found
}

// ControllersStarting reports whether an NVMe controller has yet to show its namespaces.
func (m Machine) ControllersStarting() bool {
	return slices.ContainsFunc(glob(m.path("sys/class/nvme/*/state")), func(state string) bool {
		return slices.Contains([]string{"new", "resetting", "connecting"}, text(state))
	})
}
