package hardware

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// madeUp builds a machine from files. A content of "-> X" makes a link.
func madeUp(t *testing.T, files map[string]string) Machine {
	m := Machine{Root: t.TempDir()}
	for name, content := range files {
		err := os.MkdirAll(filepath.Dir(m.path(name)), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink && err == nil {
			err = os.Symlink(m.path(target), m.path(name))
		} else if err == nil {
			err = os.WriteFile(m.path(name), []byte(content+"\n"), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func wantJSON(t *testing.T, value any, parts ...string) {
	t.Helper()
	data, err := json.Marshal(value)
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); err != nil || bytes.Contains(data, []byte(part)) == absent {
			t.Errorf("wrong about %s: %s %v", part, data, err)
		}
	}
}

func TestNICsHaveTheirPermanentAddressesAndNoSharedOnes(t *testing.T) {
	files := map[string]string{
		"sys/class/dmi/id/sys_vendor": "HPE", "pci/0000:01:00.0/vendor": "0x8086", "pci/0000:01:00.0/driver": "-> drivers/ice", "pci/0000:01:00.0/index": "2",
		"sys/class/net/eth0/bonding_slave/perm_hwaddr": "52:54:00:00:00:01", "sys/class/net/eth0/device": "-> pci/0000:01:00.0", "sys/class/net/eth0/speed": "25000",
		"sys/class/net/bond0/bonding/slaves": "eth0", "sys/class/net/bond1/bonding/slaves": "", "sys/class/net/bond0.7/uevent": "DEVTYPE=vlan",
		"sys/class/net/ilo/device/vendor": "x", "sys/class/net/unset/device/vendor": "x", "sys/class/net/ib0/device/vendor": "0x15b3", "sys/class/net/ib0/speed": "-1",
	}
	for name, mac := range map[string]string{
		"eth0": "52:54:00:00:00:02", "bond0": "52:54:00:00:00:02", "bond0.7": "52:54:00:00:00:02", "bond1": "12:00:00:00:00:03", "br0": "12:00:00:00:00:04",
		"ilo": "fa:00:00:00:00:05", "unset": "00:00:00:00:00:00", "ib0": "a0:00:00:27:fe:80:00:00:00:00:00:00:7c:fe:90:03:00:29:26:52",
	} {
		files["sys/class/net/"+name+"/address"], files["sys/class/net/"+name+"/type"] = mac, map[bool]string{false: "1", true: "32"}[name == "ib0"]
	}
	wantJSON(t, madeUp(t, files).NICs(), `"bond0"`, `"bond0.7"`, "!bond1", "!br0", "!ilo", "!unset",
		`{"name":"eth0","mac_address":"52:54:00:00:00:01","ipv4_address":null,"ipv6_address":null,"has_carrier":false,"lldp":null,"vendor":"0x8086","product":null,`+
			`"client_id":null,"biosdevname":"em2","speed_mbps":25000,"pci_address":"0000:01:00.0","driver":"ice"}`,
		`"mac_address":"7c:fe:90:29:26:52"`, `"client_id":"ff:00:00:00:00:00:02:00:00:02:c9:00:7c:fe:90:03:00:29:26:52","biosdevname":null,"speed_mbps":null`)
}

func TestProcessorsOfTwoSocketsInOneNode(t *testing.T) {
	files := map[string]string{
		"proc/cpuinfo": strings.Repeat("processor\t: 0\nmodel name\t: Chip\ncpu MHz\t\t: 800.000\nflags\t\t: fpu vmx\n\n", 3), "proc/cmdline": "quiet ipa-agent-token=hush",
		"sys/devices/system/node/node0/meminfo": "Node 0 MemTotal:   1024 kB\nNode 0 MemFree: 1 kB", "sys/devices/system/node/node0/cpulist": "0-2",
		"sys/devices/system/cpu/cpu10/cpufreq/cpuinfo_max_freq": "3400000",
		"sys/devices/system/cpu/cpu3/online":                    "0", "sys/devices/system/node/node0/cpu3": "-> sys/devices/system/cpu/cpu3",
	}
	for cpu, socket := range map[string]string{"cpu0": "0", "cpu2": "1", "cpu10": "0"} {
		dir := "sys/devices/system/cpu/" + cpu
		files[dir+"/topology/core_id"], files[dir+"/topology/physical_package_id"], files["sys/devices/system/node/node0/"+cpu] = "0", socket, "-> "+dir
	}
	m := madeUp(t, files)
	wantJSON(t, m.Inventory(), `"model_name":"Chip","frequency":"3400.0000","count":3`, `"flags":["fpu","vmx"],"socket_count":2`)
	wantJSON(t, m.Topology(), `{"ram":[{"numa_node":0,"size_kb":1024}],"cpus":[{"cpu":0,"numa_node":0,"thread_siblings":[0,10]},{"cpu":0,"numa_node":0,"thread_siblings":[2]}],"nics":[]}`)
	wantJSON(t, m.Records(m.Inventory()), `["cpu","physical_0","threads_per_core",2]`, `["cpu","physical_1","threads",1]`, `["system","kernel","cmdline","quiet"]`, "!hush")
}

func TestBMCAddresses(t *testing.T) {
	v6 := func(source byte, address string, status byte) []byte {
		return append(append([]byte{0, source}, netip.MustParseAddr(address).AsSlice()...), 64, status)
	}
	mac := []byte{2, 0, 0, 0, 0, 9}
	for want, replies := range map[BMC]map[[3]byte][]byte{
		{"0.0.0.0", "::/0", ""}:                    {{1, lanIPv4}: {0, 0, 0, 0}, {1, lanMAC}: mac, {2, lanIPv4}: {1}},
		{"192.0.2.9", "::/0", "02:00:00:00:00:09"}: {{1, lanIPv4}: {0, 0, 0, 0}, {8, lanIPv4}: {192, 0, 2, 9}, {8, lanMAC}: mac},
		{"0.0.0.0", "2001:db8::3", "02:00:00:00:00:09"}: {
			{1, lanIPv4}: {0, 0, 0, 0}, {1, lanMAC}: mac, {1, lanIPv6Enables}: {1}, {1, lanIPv6Status}: {2, 2, 3},
			{1, lanIPv6Dynamic, 0}: v6(1, "::", 0), {1, lanIPv6Dynamic, 1}: v6(2, "2001:db8::1", 2),
			{1, lanIPv6Static, 0}: v6(0, "2001:db8::2", 0), {1, lanIPv6Static, 1}: v6(0x80, "2001:db8::3", 0),
		},
	} {
		if got := readBMC(func(channel, parameter, set byte) []byte { return replies[[3]byte{channel, parameter, set}] }); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// smbiosTable lays out a table of that length, with the bytes given by offset.
func smbiosTable(kind, length byte, handle byte, at map[int][]byte, texts ...string) []byte {
	table := make([]byte, length)
	copy(table, []byte{kind, length, handle})
	for offset, value := range at {
		copy(table[offset:], value)
	}
	return append(table, strings.Join(texts, "\x00")+"\x00\x00"...)
}

func sampleSMBIOS() []byte {
	return bytes.Join([][]byte{
		smbiosTable(0, 0x18, 1, map[int][]byte{4: {1, 2}, 0x0a: {0x80}}, "Acme", "1.2\xff"),
		smbiosTable(4, 0x30, 2, map[int][]byte{4: {1, 3, 1}, 0x10: {2}, 0x19: {0x4a}}, "P0", "Chip: 9"),
		smbiosTable(16, 0x17, 3, map[int][]byte{4: {3, 3, 6, 0, 0, 0, 0x80, 0xfe, 0xff, 2, 0}, 0x0f: {0, 0, 0, 0, 0, 6}}),
		smbiosTable(16, 0x0f, 4, map[int][]byte{4: {3, 5, 3}, 0x0d: {1}}),
		smbiosTable(17, 0x28, 5, map[int][]byte{4: {3}, 0x0c: {0xff, 0x7f, 9}, 0x10: {1, 0, 0x22}, 0x1c: {0, 0, 1}}, "A1"),
		smbiosTable(17, 0x28, 6, map[int][]byte{4: {3}, 0x10: {1}}, "A2"),
		smbiosTable(17, 0x28, 7, map[int][]byte{4: {4}, 0x0c: {16}}),
		smbiosTable(127, 4, 8, nil),
	}, nil)
}

func TestSMBIOS(t *testing.T) {
	tables := parseSMBIOS(sampleSMBIOS())
	wantJSON(t, tables.dmi(), `"Characteristics":["PCI is supported"]`, `"Version":"1.2?"`, `"Version":"Chip: 9"`, `"Upgrade":"Socket SP5"`, `"Voltage":"Unknown"`,
		`"Maximum Capacity":"6 TB","Number Of Devices":3,"Use":"System Memory"`, `"Size":"64 GB"`, `"Type":"DDR5"`, `"Locator":"A2","Set":"None","Size":"No Module Installed"`)
	if mb := tables.installedMB(); mb != 64<<10 {
		t.Errorf("got %d MiB; the flash chip is not memory", mb)
	}
	if cut := parseSMBIOS(sampleSMBIOS()[:100]); len(cut) != 2 || cut.processorName() != "Chip: 9" {
		t.Errorf("a table that is cut short left %d others", len(cut))
	}
}

func checkSMBIOS(t *testing.T, data []byte) {
	tables := parseSMBIOS(data)
	if _, err := json.Marshal(tables.dmi()); err != nil || tables.installedMB() < 0 {
		t.Errorf("%x: %v", data, err)
	}
}

const sampleLLDP = "020704525400aabbcc" + "040305ff31" + "06020078" + "0000"

func TestLLDP(t *testing.T) {
	const records = `[[1,"04525400aabbcc"],[2,"05ff31"],[3,"0078"]`
	for frame, want := range map[string]string{
		sampleLLDP + "00000000": records + `,[0,""]]`, sampleLLDP[:36] + "0bff41": records + "]", "000000": "null", "02": "null",
	} {
		data, _ := hex.DecodeString(frame)
		wantJSON(t, map[string][]proto.TLV{"": parseLLDP(data)}, ":"+want+"}")
	}
	if n := len(parseLLDP(bytes.Repeat([]byte{2, 0}, maxLLDPFrame/2))); n != maxTLVs {
		t.Errorf("got %d records", n)
	}
}

// checkLLDP encodes the records again, which must give the start of the frame.
func checkLLDP(t *testing.T, frame []byte) {
	var again []byte
	for _, tlv := range parseLLDP(frame) {
		value, _ := hex.DecodeString(tlv.Hex)
		again = append(append(again, byte(tlv.Type<<1|len(value)>>8), byte(len(value))), value...)
	}
	if !bytes.HasPrefix(frame, again) {
		t.Errorf("%x was read as %x", frame, again)
	}
}

func TestDamagedTablesAndFrames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	damaged := func(data []byte) []byte {
		for range 4 {
			data[random.IntN(len(data))] = byte(random.Uint32())
		}
		return data
	}
	for range 500 {
		frame, _ := hex.DecodeString(sampleLLDP)
		checkLLDP(t, damaged(frame))
		checkSMBIOS(t, damaged(sampleSMBIOS()))
	}
}

func FuzzSMBIOS(f *testing.F) {
	f.Add(sampleSMBIOS())
	f.Fuzz(checkSMBIOS)
}

func FuzzLLDP(f *testing.F) {
	frame, _ := hex.DecodeString(sampleLLDP)
	f.Add(frame)
	f.Fuzz(checkLLDP)
}
