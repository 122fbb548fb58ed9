package hardware

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// Inventory describes the machine, but for what the caller knows better: its
// disks, the BMC's address and the boot interface.
func (m Machine) Inventory() proto.Inventory {
	dmi := m.path("sys/class/dmi/id")
	inv := proto.Inventory{
		CPU:        m.cpu(),
		Memory:     proto.Memory{Total: m.memInfo("MemTotal"), PhysicalMB: m.smbios().installedMB()},
		Disks:      []proto.Disk{},
		Interfaces: m.NICs(),
		SystemVendor: proto.SystemVendor{
			ProductName:  text(dmi, "product_name"),
			SerialNumber: text(dmi, "product_serial"),
			Manufacturer: text(dmi, "sys_vendor"),
			Firmware: proto.Firmware{
				Vendor: text(dmi, "bios_vendor"), Version: text(dmi, "bios_version"), BuildDate: text(dmi, "bios_date"),
			},
		},
		Boot:     proto.Boot{CurrentBootMode: "bios"},
		Hostname: text(m.path("proc/sys/kernel/hostname")),
	}
	// This is how lshw, and so ironic-python-agent, names the product.
	if sku := text(dmi, "product_sku"); sku != "" {
		inv.SystemVendor.ProductName += " (" + sku + ")"
	}
	if exists(m.path("sys/firmware/efi")) {
		inv.Boot.CurrentBootMode = "uefi"
	}
	inv.Memory.PhysicalMB = cmp.Or(inv.Memory.PhysicalMB, inv.Memory.Total>>20)
	return inv
}

// fields collects the values of a "key: value" file, by key.
func fields(path string) map[string][]string {
	values := map[string][]string{}
	for line := range strings.Lines(text(path)) {
		if key, value, ok := strings.Cut(line, ":"); ok {
			key = strings.TrimSpace(key)
			values[key] = append(values[key], strings.TrimSpace(value))
		}
	}
	return values
}

func (m Machine) cpu() proto.CPU {
	info := fields(m.path("proc/cpuinfo"))
	cpu := proto.CPU{
		ModelName:    cmp.Or(info["model name"]...),
		Frequency:    cmp.Or(info["cpu MHz"]...),
		Count:        len(info["processor"]),
		Architecture: cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH], runtime.GOARCH),
		Flags:        strings.Fields(cmp.Or(append(info["flags"], info["Features"]...)...)),
		SocketCount:  max(1, len(m.Sockets())),
	}
	if kHz := m.maxKHz(); kHz > 0 {
		cpu.Frequency = fmt.Sprintf("%.4f", float64(kHz)/1000)
	}
	if cpu.ModelName == "" { // Arm's kernel has only numbers
		cpu.ModelName = m.smbios().processorName()
	}
	return cpu
}

func (m Machine) maxKHz() (most int64) {
	for _, file := range glob(m.path("sys/devices/system/cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq")) {
		most = max(most, number(file))
	}
	return most
}

// Sockets lists the numbers of the logical processors in each socket.
func (m Machine) Sockets() (sockets [][]int) {
	var ids []string
	for _, cpu := range numbered(m.path("sys/devices/system/cpu"), "cpu") {
		id := text(cpu.dir, "topology/physical_package_id")
		if id == "" { // offline
			continue
		}
		if !slices.Contains(ids, id) {
			ids, sockets = append(ids, id), append(sockets, nil)
		}
		i := slices.Index(ids, id)
		sockets[i] = append(sockets[i], cpu.n)
	}
	return sockets
}

// AvailableMemory is how many bytes a program could still use.
func (m Machine) AvailableMemory() int64 { return m.memInfo("MemAvailable") }

func (m Machine) memInfo(key string) int64 {
	kB, _ := strconv.ParseInt(strings.TrimSuffix(cmp.Or(fields(m.path("proc/meminfo"))[key]...), " kB"), 10, 64)
	return kB << 10
}
