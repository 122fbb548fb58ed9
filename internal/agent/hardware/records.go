package hardware

import (
	"cmp"
	"fmt"
	"math/big"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// Records are the collector extra-hardware's data, in the form and under the
// names of hardware-detect: a kind, a name, a key, and a text or a number.
type Records [][4]any

// Add leaves out an empty value.
func (r *Records) Add(kind, name, key string, value any) {
	if value != "" {
		*r = append(*r, [4]any{kind, name, key, value})
	}
}

// addFiles adds a record for each pair of a key and a file in dir.
func (r *Records) addFiles(kind, name, dir string, pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		r.Add(kind, name, pair[0], text(dir, pair[1]))
	}
}

// Records describes the machine, given its inventory.
func (m Machine) Records(inv proto.Inventory) Records {
	var r Records
	m.diskRecords(&r, inv.Disks)
	dmi := m.path("sys/class/dmi/id")
	r.addFiles("system", "product", dmi, "serial", "product_serial", "vendor", "sys_vendor", "version", "product_version", "uuid", "product_uuid")
	r.Add("system", "product", "name", inv.SystemVendor.ProductName)
	r.addFiles("system", "motherboard", dmi, "name", "board_name", "vendor", "board_vendor", "version", "board_version", "serial", "board_serial")
	r.addFiles("firmware", "bios", dmi, "version", "bios_version", "date", "bios_date", "vendor", "bios_vendor")
	r.addFiles("system", "kernel", m.path("proc"), "version", "sys/kernel/osrelease")
	r.Add("system", "kernel", "arch", inv.CPU.Architecture)
	// The command line can hold the token.
	r.Add("system", "kernel", "cmdline", strings.Join(slices.DeleteFunc(strings.Fields(text(m.path("proc/cmdline"))), func(word string) bool {
		return strings.Contains(word, "token") || strings.Contains(word, "password")
	}), " "))
	m.memoryRecords(&r, inv.Memory)
	for _, nic := range inv.Interfaces {
		m.networkRecords(&r, nic)
	}
	m.cpuRecords(&r, inv.CPU)
	m.sensorRecords(&r)
	m.raidRecords(&r)
	if inv.BMCAddress != "" {
		r.Add("ipmi", "lan", "ip-address", string(inv.BMCAddress))
		r.Add("ipmi", "lan", "mac-address", string(inv.BMCMAC))
	}
	return r
}

func (m Machine) diskRecords(r *Records, disks []proto.Disk) {
	r.Add("disk", "logical", "count", strconv.Itoa(len(disks)))
	for _, d := range disks {
		name := filepath.Base(d.Name)
		dir := m.path("sys/block", name)
		r.Add("disk", name, "size", strconv.FormatInt(d.Size/1e9, 10))
		r.addFiles("disk", name, dir, "vendor", "device/vendor", "model", "device/model", "rev", "device/rev", "optimal_io_size", "queue/optimal_io_size",
			"physical_block_size", "queue/physical_block_size", "rotational", "queue/rotational", "nr_requests", "queue/nr_requests")
		_, chosen, _ := strings.Cut(text(dir, "queue/scheduler"), "[")
		chosen, _, _ = strings.Cut(chosen, "]")
		r.Add("disk", name, "scheduler", chosen)
		if d.WWN != "" {
			r.Add("disk", name, "wwn-id", "wwn-"+cmp.Or(d.WWNWithExtension, d.WWN))
		}
	}
}

func (m Machine) memoryRecords(r *Records, memory proto.Memory) {
	r.Add("memory", "total", "size", strconv.FormatInt(memory.PhysicalMB<<20, 10))
	modules := m.smbios().modules()
	for i, module := range modules {
		name, s := "bank:"+strconv.Itoa(i), moduleSection(module)
		if size := moduleBytes(module); size > 0 {
			r.Add("memory", name, "size", strconv.FormatInt(size, 10))
			r.Add("memory", name, "description", fmt.Sprint(s["Form Factor"], " ", s["Type"]))
		}
		if module.Speed != 0 && module.Speed != 0xffff {
			r.Add("memory", name, "clock", strconv.FormatInt(int64(module.Speed)*1e6, 10))
		}
		for _, pair := range [][2]string{{"vendor", "Manufacturer"}, {"product", "Part Number"}, {"serial", "Serial Number"}, {"slot", "Locator"}} {
			if value, _ := s[pair[1]].(string); value != "Not Specified" {
				r.Add("memory", name, pair[0], value)
			}
		}
	}
	if len(modules) > 0 {
		r.Add("memory", "banks", "count", strconv.Itoa(len(modules)))
	}
}

func (m Machine) networkRecords(r *Records, nic proto.NIC) {
	dir := m.path("sys/class/net", nic.Name)
	add := func(key, value string) { r.Add("network", nic.Name, key, value) }
	if bus := linkName(dir, "device/subsystem"); bus != "" {
		add("businfo", bus+"@"+strings.TrimPrefix(string(nic.PCIAddress), bus))
	}
	add("serial", nic.MACAddress)
	add("driver", string(nic.Driver))
	add("link", map[bool]string{true: "yes", false: "no"}[nic.HasCarrier])
	if mbps := number(dir, "speed"); mbps > 0 {
		add("duplex", text(dir, "duplex"))
		add("size", strconv.FormatInt(mbps*1e6, 10))
		if mbps%1000 == 0 {
			add("speed", fmt.Sprint(mbps/1000, "Gbit/s"))
		} else {
			add("speed", fmt.Sprint(mbps, "Mbit/s"))
		}
	}
	if !m.live() {
		return
	}
	add("firmware", readDriverInfo(nic.Name))
	add("autonegotiation", map[bool]string{true: "on", false: "off"}[readLinkModes(nic.Name).autonegotiation != 0])
	if addresses := Addresses(nic.Name); len(addresses) > 0 && addresses[0].Addr().Is4() {
		add("ipv4", addresses[0].Addr().String())
		add("ipv4-netmask", net.IP(net.CIDRMask(addresses[0].Bits(), 32)).String())
		add("ipv4-cidr", strconv.Itoa(addresses[0].Bits()))
		add("ipv4-network", addresses[0].Masked().Addr().String())
	}
}

func (m Machine) cpuRecords(r *Records, cpu proto.CPU) {
	info, sockets, cpus := fields(m.path("proc/cpuinfo")), m.Sockets(), m.path("sys/devices/system/cpu")
	r.Add("cpu", "physical", "number", cpu.SocketCount)
	r.addFiles("cpu", "physical", cpus, "smt", "smt/control")
	for i, threads := range sockets {
		name, cores := "physical_"+strconv.Itoa(i), map[string]bool{}
		for _, n := range threads {
			dir := filepath.Join(cpus, "cpu"+strconv.Itoa(n))
			cores[text(dir, "topology/core_id")] = true
			r.addFiles("cpu", "logical_"+strconv.Itoa(n), dir, "governor", "cpufreq/scaling_governor")
		}
		add := func(key string, value any) { r.Add("cpu", name, key, value) }
		add("vendor", cmp.Or(info["vendor_id"]...))
		add("product", cpu.ModelName)
		add("cores", len(cores))
		add("threads", len(threads))
		add("threads_per_core", len(threads)/len(cores))
		add("architecture", cpu.Architecture)
		add("flags", strings.Join(cpu.Flags, " "))
		for _, key := range []string{"cpu family", "model", "stepping"} {
			if n, err := strconv.Atoi(cmp.Or(info[key]...)); err == nil {
				add(strings.TrimPrefix(key, "cpu "), n)
			}
		}
		if kHz := m.maxKHz(); kHz > 0 {
			add("max_Mhz", float64(kHz)/1000)
		}
	}
	r.Add("cpu", "logical", "number", cpu.Count)
	nodes := numbered(m.path("sys/devices/system/node"), "node")
	r.Add("numa", "nodes", "count", max(1, len(nodes)))
	for _, node := range nodes {
		name, members, mask := "node_"+strconv.Itoa(node.n), numbered(node.dir, "cpu"), new(big.Int)
		for _, member := range members {
			mask.SetBit(mask, member.n, 1)
		}
		r.Add("numa", name, "cpu_count", len(members))
		r.Add("numa", name, "cpu_mask", mask.Text(16))
	}
}
