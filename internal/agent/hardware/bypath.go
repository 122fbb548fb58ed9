package hardware

import (
	"path/filepath"
	"regexp"
	"strings"
)

var (
	pciAddress  = regexp.MustCompile(`^[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	scsiAddress = regexp.MustCompile(`^\d+:(\d+):(\d+):(\d+)$`)
	usbPort     = regexp.MustCompile(`^\d+-([\d.]+:\d+\.\d+)$`)
	ataPort     = regexp.MustCompile(`^ata\d+$`)
)

// locate works out the disk's transport, SCSI address and udev's by-path name.
// The name stays empty where udev's rule is not reproduced (SAS, Fibre
// Channel, VMD), because a wrong one could match a hint for another disk.
func (m Machine) locate(d *Disk, dir string) {
	name := filepath.Base(dir)
	source := dir
	if strings.HasPrefix(name, "nvme") {
		d.Transport = "nvme"
		// With native multipath the disk hangs off a subsystem, not a controller.
		if controllers := glob(dir, "device/nvme*/transport"); len(controllers) > 0 {
			source = filepath.Dir(controllers[0])
		}
	}
	at, err := filepath.EvalSymlinks(source)
	if err != nil {
		return
	}
	var pci, usb, ata string
	var scsi []string
	known := true
	parts := strings.Split(at, "/")
	for i, part := range parts {
		switch {
		case pciAddress.MatchString(part):
			pci, known = part, known && strings.Index(part, ":") == 4
		case scsiAddress.MatchString(part):
			d.HCTL, scsi = part, scsiAddress.FindStringSubmatch(part)
		case usbPort.MatchString(part):
			d.Transport, usb = "usb", "-usb-0:"+usbPort.FindStringSubmatch(part)[1]
		case ataPort.MatchString(part):
			d.Transport, ata = "sata", text(strings.Join(parts[:i+1], "/"), "ata_port", part, "port_no")
		case strings.HasPrefix(part, "end_device-"):
			d.Transport, known = "sas", false
		case strings.HasPrefix(part, "rport-"):
			d.Transport, known = "fc", false
		}
	}
	var suffix string
	switch {
	case d.Transport == "nvme":
		suffix = "-nvme-" + text(dir, "nsid")
	case ata != "" && scsi != nil:
		suffix, known = "-ata-"+ata+"."+scsi[2], known && scsi[1] == "0"
	case scsi != nil:
		suffix = usb + "-scsi-0:" + strings.Join(scsi[1:], ":")
	case strings.HasPrefix(name, "vd"):
		d.Transport = "virtio"
	default:
		known = false
	}
	if known && pci != "" {
		d.ByPath = "/dev/disk/by-path/pci-" + pci + suffix
	}
}
