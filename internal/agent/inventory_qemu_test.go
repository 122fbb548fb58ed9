//go:build qemu

package agent

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/burnin"
	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
)

// shellManager lets the test look around in the guest.
const shellManager = `#!/bin/sh
case $1 in
describe) echo '{"name": "shell", "version": "1", "steps": [{"step": "sh", "argsinfo": {"script": {}}}]}';;
step) out=$(sh -ec "$INGOT_ARG_script") || exit; echo "\"$(echo "$out" | base64 -w0)\"";;
esac
`

func (g *guest) shell(script string) string {
	g.t.Helper()
	var r struct {
		Result struct{ Output []byte } `json:"clean_result"`
	}
	must(g.t, json.Unmarshal([]byte(succeeded(g.t, g.step(proto.Clean, "sh", members{"script": script}, proto.Node{}))), &r))
	return strings.TrimSpace(string(r.Result.Output))
}

// addNeighbour attaches an e1000e whose other end sends LLDP, as a switch does.
func (g *guest) addNeighbour() {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(g.t, err)
	g.t.Cleanup(func() { conn.Close() })
	g.args = append(g.args, "-device", "e1000e,netdev=lldp,romfile=,mac=52:54:00:12:34:57", "-netdev", fmt.Sprintf("socket,id=lldp,udp=%s,localaddr=127.0.0.1:0", conn.LocalAddr()))
	frame, _ := hex.DecodeString("0180c200000e" + "525400aabbcc" + "88cc" + "020704525400aabbcc" + "040505" + hex.EncodeToString([]byte("Gi01")) + "06020078" + "0000")
	go func() {
		// The guest's DHCP request shows where QEMU listens.
		_, qemu, err := conn.ReadFrom(make([]byte, 2048))
		for ; err == nil; time.Sleep(time.Second) {
			_, err = conn.WriteTo(frame, qemu)
		}
	}()
}

// addBMC attaches OpenIPMI's simulator, since QEMU's own BMC has no address.
func (g *guest) addBMC() {
	t, dir := g.t, g.t.TempDir()
	_, lan, _ := net.SplitHostPort(freeAddress(t))
	_, serial, _ := net.SplitHostPort(freeAddress(t))
	settings := writeFile(t, dir+"/lan.sh", `#!/bin/sh
for key; do case $key in
ip_addr) echo $key:192.0.2.9;; mac_addr) echo $key:02:00:00:00:00:09;; ip_addr_src) echo $key:static;;
*mac_addr) echo $key:00:00:00:00:00:00;; *ip_addr|subnet_mask) echo $key:0.0.0.0;;
esac; done`)
	conf := writeFile(t, dir+"/lan.conf", fmt.Sprintf("name \"bmc\"\nset_working_mc 0x20\nstartlan 1\naddr 127.0.0.1 %s\npriv_limit admin\n"+
		"guid a123456789abcdefa123456789abcdef\nlan_config_program %q\nendlan\nserial 15 127.0.0.1 %s codec VM\nstartnow false\n", lan, settings, serial))
	emu := writeFile(t, dir+"/bmc.emu", "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02 persist_sdr\nsel_enable 0x20 1000 0x0a\nmc_enable 0x20\n")
	cmd := exec.CommandContext(t.Context(), "ipmi_sim", "-c", conf, "-f", emu, "-s", dir, "-n")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	g.args = append(g.args, "-chardev", "socket,id=ipmi,host=127.0.0.1,reconnect=1,port="+serial, "-device", "ipmi-bmc-extern,id=bmc,chardev=ipmi", "-device", "isa-ipmi-kcs,bmc=bmc")
}

func TestLongInventoryAndBurnIn(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "ingot-agent")
	disktest.Run(t, "", "go", "build", "-o", program, "github.com/ingot-metal/ingot/cmd/ingot-agent")
	r, err := ramdisk.Build(t.Context(), ramdisk.Options{
		AgentPath: program, OutDir: dir, KernelDeb: os.Getenv("INGOT_TEST_KERNEL_DEB"), Tools: []string{"dmidecode:dmidecode", "sgdisk"},
		Files:    []string{writeFile(t, dir+"/site.conf", "[DEFAULT]\nbenchmark_time = 0.05\n") + ":/etc/ironic-python-agent.d/"},
		Firmware: []string{writeFile(t, dir+"/card.fw", "microcode")},
		Managers: []string{writeFile(t, dir+"/shell", shellManager), "../../examples/hardware-manager/ecc-check"},
	})
	must(t, err)

	g := newGuest(t)
	partner, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer partner.Close()
	g.args = strings.Fields(`-smp 2,sockets=2
		-drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.fd -drive if=pflash,format=raw,snapshot=on,file=/usr/share/OVMF/OVMF_VARS_4M.fd
		-object memory-backend-ram,id=m0,size=256M -numa node,memdev=m0,cpus=0 -object memory-backend-ram,id=m1,size=256M -numa node,memdev=m1,cpus=1
		-smbios type=0,vendor=AcmeBios,version=1.2.3,date=01/02/2020 -smbios type=1,manufacturer=Acme,product=R1,serial=SN1,sku=K7 -smbios type=2,serial=B1
		-smbios type=17,manufacturer=Mem,speed=3200 -device qemu-xhci -device usb-kbd
		-device virtio-net-pci,netdev=burn,romfile=,mac=52:54:00:12:34:58 -netdev`)
	g.args = append(g.args, fmt.Sprintf("user,id=burn,restrict=on,net=10.0.3.0/24,guestfwd=tcp:10.0.3.100:9000-cmd:busybox nc 127.0.0.1 %d", partner.Addr().(*net.TCPAddr).Port))
	g.addDisk("NVME", 16, "nvme")
	g.addDisk("VIRTIO", 8, "virtio-blk-pci")
	g.addDisk("SATA", 4, "ide-hd")
	g.addNeighbour()
	g.addBMC()
	g.boot(r, "virtio-net-pci", "BOOTIF=01-52-54-00-12-34-56 ipa-inspection-callback-url="+guestAPI+"/v1/continue ipa-lldp-timeout=8 ipa-inspection-benchmarks=cpu,mem,disk "+
		"ipa-inspection-collectors=default,logs,pci-devices,extra-hardware,dmi-decode,numa-topology,lldp,usb-devices")

	data := receive(g.mockServer, "inspection", g.callbacks)
	checkInspection(t, string(data))
	checkAgainstDMIDecode(t, data, g.shell("dmidecode -t 0 -t 4 -t 16 -t 17"))
	if out := g.shell("cat /lib/firmware/card.fw; sgdisk -V; truncate -s 4M /tmp/f; mkfs.ext3 -q /tmp/f; rm /tmp/f"); !strings.HasPrefix(out, "microcodeGPT fdisk") {
		t.Errorf("the added firmware and tool gave %q", out)
	}
	g.shell("ingot-agent collect --inspection_collectors default")
	if again := string(receive(g.mockServer, "second inspection", g.callbacks)); !strings.Contains(again, `"serial_number":"SN1"`) {
		t.Errorf("collect posted %.500s", again)
	}

	const variables = "mount -t efivarfs e /mnt; trap 'umount /mnt' EXIT; "
	g.shell(variables + `printf '\7\0\0\0Panic#1 Part1 secret' > /mnt/dump-type0-1-1-1700000000-D-cfc8fc79-be2e-4ddc-97f0-9f98bfe298a0`)
	if result := succeeded(t, g.step(proto.Clean, "erase_pstore", nil, proto.Node{})); !strings.Contains(result, `"removed":1`) || strings.Contains(g.shell(variables+"ls /mnt"), "dump-") {
		t.Errorf("the crash record is still there: %s", result)
	}

	written := make(chan error, 1)
	go func() {
		_, err := burnin.Link{Listener: partner, Partner: "the guest", Patience: patience}.Run(t.Context())
		written <- err
	}()
	node := proto.Node{DriverInfo: []byte(`{"agent_burnin_cpu_timeout": 1, "agent_burnin_vm_timeout": 1, "agent_burnin_fio_disk_loops": 2,
		"agent_burnin_fio_network_runtime": 1, "agent_burnin_fio_network_config": {"role": "reader", "partner": "10.0.3.100"}}`)}
	for _, c := range [][2]string{
		{"burnin_network", `"received_bytes":[1-9]`}, {"burnin_cpu", `"workers":2`}, {"burnin_memory", `"bytes":[1-4]\d{8}}`},
		{"burnin_disk", `nvme0n1","loops":2,"verified_bytes":33554432.*vda","loops":2`},
	} {
		if result := succeeded(t, g.step(proto.Clean, c[0], nil, node)); !regexp.MustCompile(c[1]).MatchString(result) {
			t.Errorf("%s: got %s", c[0], result)
		}
	}
	must(t, <-written)
}

func checkInspection(t *testing.T, data string) {
	for _, want := range []string{
		`"error":null`, `"boot_interface":"01-52-54-00-12-34-56"`, `"current_boot_mode":"uefi"`, `"physical_mb":512`, `"socket_count":2`,
		`"managers":[{"name":"shell","version":"1"},{"name":"IngotHardwareManager"`,
		`"bmc_address":"192.0.2.9","bmc_v6address":"::/0","bmc_mac":"02:00:00:00:00:09"`,
		`"product_name":"R1 (K7)","serial_number":"SN1","manufacturer":"Acme","firmware":{"vendor":"AcmeBios","version":"1.2.3","build_date":"01/02/2020"}`,
		`"mac_address":"` + guestMAC + `","ipv4_address":"10.0.2.15"`, `"speed_mbps":1000,"pci_address":"0000:00:`, `"driver":"e1000e"`,
		`[[1,"04525400aabbcc"],[2,"0547693031"],[3,"0078"],[0,""]]`,
		`"cpus":[{"cpu":0,"numa_node":0,"thread_siblings":[0]},{"cpu":0,"numa_node":1,"thread_siblings":[1]}]`,
		`{"vendor_id":"8086","product_id":"10d3","class":"020000","revision":"00"`, `{"product":"QEMU USB Keyboard","vendor":"QEMU","handle":"USB:1:2"}`,
		`["system","motherboard","serial","B1"]`, `["numa","node_1","cpu_mask","2"]`, `["disk","logical","count","3"]`, `["memory","bank:0","vendor","Mem"]`,
		`["cpu","logical_1","loops_per_sec","`, `["cpu","logical","threaded_bandwidth_16M","`, `["disk","vda","standalone_read_1M_KBps","`,
		`["disk","nvme0n1","SMART/temperature","50"]`, `["disk","sda","SMART/Reallocated_Sector_Ct(5)/thresh","036"]`,
		`["disk","nvme0n1","simultaneous_randread_4k_IOps","`, `"logs":"H4sI`,
	} {
		if !strings.Contains(data, want) {
			t.Errorf("the inspection data lacks %s", want)
		}
	}
	if t.Failed() {
		t.Log(regexp.MustCompile(`"logs":"[^"]*"`).ReplaceAllString(data, ""))
	}
}

// checkAgainstDMIDecode looks for each of the real tool's labelled values.
func checkAgainstDMIDecode(t *testing.T, data []byte, printed string) {
	var r struct{ DMI json.RawMessage }
	must(t, json.Unmarshal(data, &r))
	values := regexp.MustCompile(`(?m)^\t(\w[^:\n]*): (.*\S)`).FindAllStringSubmatch(printed, -1)
	for _, v := range values {
		if !strings.Contains(string(r.DMI), fmt.Sprintf("%q:%q", v[1], v[2])) && !strings.Contains(string(r.DMI), fmt.Sprintf("%q:%s", v[1], v[2])) {
			t.Errorf("dmidecode has %s: %s, and the collector %s", v[1], v[2], r.DMI)
		}
	}
	if len(values) < 50 {
		t.Errorf("dmidecode printed %s", printed)
	}
}
