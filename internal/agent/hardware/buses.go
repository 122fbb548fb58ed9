package hardware

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// PCIDevice has its numbers in hexadecimal, without 0x.
type PCIDevice struct {
	VendorID  string         `json:"vendor_id"`
	ProductID string         `json:"product_id"`
	Class     string         `json:"class"`
	Revision  proto.Optional `json:"revision"`
	Bus       string         `json:"bus"`
	NUMANode  proto.Optional `json:"numa_node_id"`
}

// PCIDevices lists every PCI function.
func (m Machine) PCIDevices() []PCIDevice {
	devices := []PCIDevice{}
	for _, dir := range glob(m.path("sys/bus/pci/devices/*")) {
		hex := func(name string) string { return strings.TrimPrefix(text(dir, name), "0x") }
		if hex("vendor") != "" {
			devices = append(devices, PCIDevice{
				hex("vendor"), hex("device"), hex("class"), proto.Optional(hex("revision")), filepath.Base(dir), proto.Optional(text(dir, "numa_node")),
			})
		}
	}
	return devices
}

// USBDevice is named by what it says of itself.
type USBDevice struct {
	Product string `json:"product"`
	Vendor  string `json:"vendor"`
	// Handle is USB:BUS:DEVICE.
	Handle string `json:"handle"`
}

// USBDevices lists all but hubs.
func (m Machine) USBDevices() []USBDevice {
	const hub = "09"
	devices := []USBDevice{}
	for _, dir := range glob(m.path("sys/bus/usb/devices/*")) {
		if exists(dir, "devnum") && text(dir, "bDeviceClass") != hub {
			devices = append(devices, USBDevice{text(dir, "product"), text(dir, "manufacturer"), fmt.Sprintf("USB:%d:%d", number(dir, "busnum"), number(dir, "devnum"))})
		}
	}
	return devices
}
