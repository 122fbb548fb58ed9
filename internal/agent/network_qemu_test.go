//go:build qemu

package agent

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
)

// The bond comes first, where the kernel's own bond0 has the same number.
const bondFirst = `{"links": [
	{"id": "bond", "type": "bond", "ethernet_mac_address": "52:54:00:00:00:0b", "bond_mode": "802.3ad", "bond_links": ["member"]},
	{"id": "member", "type": "phy", "ethernet_mac_address": "52:54:00:00:00:0b"},
	{"id": "nic", "type": "phy", "ethernet_mac_address": "` + guestMAC + `"},
	{"id": "tagged", "type": "vlan", "vlan_link": "bond", "vlan_id": 7, "vlan_mac_address": "52:54:00:00:00:0b"}],
"networks": [
	{"id": "tagged", "type": "ipv4", "link": "tagged", "ip_address": "192.0.2.7", "netmask": "255.255.255.0"},
	{"id": "server", "type": "ipv4_dhcp", "link": "nic"}]}`

// vlanTag100 starts at the 13th byte of an IPv4 frame on VLAN 100.
const vlanTag100 = "\x81\x00\x00\x64\x08\x00"

// plugSwitch adds a NIC whose switch announces VLAN 100. The channel is closed
// once the guest asks for an address there. QEMU's i82551 does not come up without firmware.
func (g *guest) plugSwitch(mac string) <-chan struct{} {
	port, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(g.t, err)
	g.t.Cleanup(func() { port.Close() })
	nic, err := net.ResolveUDPAddr("udp", freeAddress(g.t))
	must(g.t, err)
	g.args = append(g.args, "-device", "i82551,netdev=switch,romfile=,mac="+mac,
		"-netdev", "socket,id=switch,udp="+port.LocalAddr().String()+",localaddr="+nic.String())
	lldp := slices.Concat([]byte("\x01\x80\xc2\x00\x00\x0e\x02\x00\x00\x00\x00\x01\x88\xcc"+"\xfe\x08\x00\x80\xc2\x03\x00\x64\x01v"), make([]byte, 40))
	asked := make(chan struct{})
	go func() {
		frame := make([]byte, 2048)
		for port.SetReadDeadline(time.Now().Add(time.Second)) == nil {
			n, _, err := port.ReadFrom(frame)
			if err != nil {
				_, _ = port.WriteTo(lldp, nic) // The next round sends it again.
			} else if n > 38 && bytes.HasPrefix(frame[12:], []byte(vlanTag100)) {
				close(asked)
				return
			}
		}
	}()
	return asked
}

func TestLongBondsVLANsAndFirmware(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "ingot-agent")
	disktest.Run(t, "", "go", "build", "-o", program, "github.com/ingot-metal/ingot/cmd/ingot-agent")
	r, err := ramdisk.Build(t.Context(), ramdisk.Options{
		AgentPath: program, OutDir: dir, KernelDeb: os.Getenv("INGOT_TEST_KERNEL_DEB"),
		Files: []string{disktest.File(t, []byte(bondFirst)) + ":" + proto.NetworkDataFile},
	})
	must(t, err)

	g := newGuest(t)
	g.args = []string{"-device", "virtio-net-pci,romfile=,mac=52:54:00:00:00:0b"}
	asked := g.plugSwitch("52:54:00:00:00:0c")
	g.addDisk("SPARE", 8, "virtio-blk-pci")
	g.boot(r, "virtio-net-pci", "ipa-enable-vlan-interfaces="+guestMAC+".200,52:54:00:00:00:0C")
	receive(g.mockServer, "a DHCP request on the announced VLAN", asked)

	succeeded(t, g.command(proto.CommandSync, nil))
	succeeded(t, g.command(proto.CommandFinalizeRescue, proto.RescueParams{Password: "open sesame"}))
	client, err := ssh.Dial("tcp", g.ssh, &ssh.ClientConfig{User: "rescue", Auth: []ssh.AuthMethod{ssh.Password("open sesame")}, HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	must(t, err)
	defer client.Close()
	session, err := client.NewSession()
	must(t, err)
	out, err := session.Output(`cat /sys/class/net/eth*/master/bonding/mode /proc/net/vlan/config; ip -o -4 address
		awk -v counting=$(cat /sys/block/vda/queue/iostats) '{ print "counting", counting, "written", $7 }' /sys/block/vda/stat`)
	must(t, err)
	for _, want := range []string{"802.3ad", "| 200 ", "| 100 ", "| 7 ", "192.0.2.7/24", "counting 1 written 0"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("the guest's state lacks %q:\n%s", want, out)
		}
	}
}
