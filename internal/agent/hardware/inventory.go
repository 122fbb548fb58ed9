package hardware

import (
	"cmp"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/u-root/u-root/pkg/ipmi"
	"github.com/u-root/u-root/pkg/smbios"

	"github.com/ingot-metal/ingot/internal/agentproto"
)

// Inventory describes the machine, but for what the caller knows better: its
// disks, the BMC's address and the boot interface.
func (m Machine) Inventory() agentproto.Inventory {
	dmi := m.path("sys/class/dmi/id")
	inv := agentproto.Inventory{
		CPU:        m.cpu(),
		Memory:     agentproto.Memory{Total: m.memInfo("MemTotal"), PhysicalMB: m.installedMB()},
		Disks:      []agentproto.Disk{},
		Interfaces: m.NICs(),
		SystemVendor: agentproto.SystemVendor{
			ProductName:  text(dmi, "product_name"),
			SerialNumber: text(dmi, "product_serial"),
			Manufacturer: text(dmi, "sys_vendor"),
			Firmware: agentproto.Firmware{
				Vendor: text(dmi, "bios_vendor"), Version: text(dmi, "bios_version"), BuildDate: text(dmi, "bios_date"),
			},
		},
		Boot:     agentproto.Boot{CurrentBootMode: "bios"},
		Hostname: text(m.path("proc/sys/kernel/hostname")),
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

func (m Machine) cpu() agentproto.CPU {
	info := fields(m.path("proc/cpuinfo"))
	cpu := agentproto.CPU{
		ModelName:    cmp.Or(info["model name"]...),
		Frequency:    cmp.Or(info["cpu MHz"]...),
		Count:        len(info["processor"]),
		Architecture: cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH], runtime.GOARCH),
		Flags:        strings.Fields(cmp.Or(append(info["flags"], info["Features"]...)...)),
		SocketCount:  max(1, len(slices.Compact(slices.Sorted(slices.Values(info["physical id"]))))),
	}
	if kHz := number(m.path("sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq")); kHz > 0 {
		cpu.Frequency = strconv.FormatInt(kHz/1000, 10)
	}
	return cpu
}

// AvailableMemory is how many bytes a program could still use.
func (m Machine) AvailableMemory() int64 { return m.memInfo("MemAvailable") }

func (m Machine) memInfo(key string) int64 {
	kB, _ := strconv.ParseInt(strings.TrimSuffix(cmp.Or(fields(m.path("proc/meminfo"))[key]...), " kB"), 10, 64)
	return kB << 10
}

// installedMB adds up the memory modules in SMBIOS, or returns 0.
func (m Machine) installedMB() (total int64) {
	tables := m.path("sys/firmware/dmi/tables")
	info, err := smbios.ParseInfo(raw(tables, "smbios_entry_point"), raw(tables, "DMI"))
	if err != nil {
		return 0
	}
	modules, err := info.GetMemoryDevices()
	if err != nil {
		return 0
	}
	const unknownSize = 0xffff
	for _, module := range modules {
		if module.Size != unknownSize {
			total += int64(module.GetSizeBytes() >> 20)
		}
	}
	return total
}

// NICs lists the physical Ethernet interfaces.
func (m Machine) NICs() []agentproto.NIC {
	nics := []agentproto.NIC{}
	for _, dir := range glob(m.path("sys/class/net/*")) {
		mac := text(dir, "address")
		if permanent := text(dir, "bonding_slave/perm_hwaddr"); permanent != "" {
			mac = permanent
		}
		if !exists(dir, "device") || text(dir, "type") != "1" || mac == "" || m.sharedMAC(dir, mac) {
			continue
		}
		nics = append(nics, agentproto.NIC{
			Name:        filepath.Base(dir),
			MACAddress:  mac,
			IPv4Address: ipv4Address(filepath.Base(dir)),
			HasCarrier:  text(dir, "carrier") == "1",
			Vendor:      text(dir, "device/vendor"),
			Product:     text(dir, "device/device"),
			SpeedMbps:   int(max(0, number(dir, "speed"))),
		})
	}
	return nics
}

// sharedMAC recognises addresses that many machines have: the unset one, and
// that of the internal link to the BMC in HPE servers.
func (m Machine) sharedMAC(dir, mac string) bool {
	if mac == "00:00:00:00:00:00" {
		return true
	}
	at, _ := filepath.EvalSymlinks(dir)
	return strings.HasPrefix(mac, "fa:") &&
		(strings.Contains(at, "/usb") || text(m.path("sys/class/dmi/id/sys_vendor")) == "HPE")
}

func ipv4Address(name string) string {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return ""
	}
	addrs, _ := link.Addrs()
	for _, a := range addrs {
		if n, ok := a.(*net.IPNet); ok && n.IP.To4() != nil {
			return n.IP.String()
		}
	}
	return ""
}

// BMCAddress asks the BMC for its IPv4 address in-band. It returns "" when
// there is no BMC or it does not say.
func (m Machine) BMCAddress() string {
	bmc, err := ipmi.OpenPath(m.path("dev/ipmi0"))
	if err != nil {
		return ""
	}
	defer bmc.Close()
	const lastChannel, ipAddress = 11, 3
	for channel := byte(1); channel <= lastChannel; channel++ {
		// The reply is a completion code, a revision and the address.
		reply, err := bmc.GetLanConfig(channel, ipAddress)
		if err == nil && len(reply) >= 6 && reply[0] == 0 && !net.IP(reply[2:6]).IsUnspecified() {
			return net.IP(reply[2:6]).String()
		}
	}
	return ""
}
