//go:build boot

package boot

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// mediaBench has no DHCP server, and notes the token of each disc that is booted.
func mediaBench(t *testing.T, spec lab.Spec) (b *bench, tokens chan string) {
	tokens = make(chan string, 10)
	spec.Protocol = lab.Redfish
	spec.OnAction = func(m *lab.Machine, action string) error {
		if disc, err := os.ReadFile(m.DiscPath()); err == nil && action == "on" {
			_, token, _ := bytes.Cut(disc, []byte("[DEFAULT]\nagent_token = "))
			tokens <- string(regexp.MustCompile(`^\w*`).Find(token))
		}
		return nil
	}
	b = newBench(t, spec)
	b.lab.Server.WithoutDHCP = true
	b.restart("[netboot]\ntftp_port = 0\n")
	return b, tokens
}

// expectMediaBoot checks the boots so far, of which one was from a disc.
func (b *bench) expectMediaBoot(tokens chan string) {
	b.t.Helper()
	b.expect("the console", b.Console.Text(), "GRUB is loading from (", "set a static address")
	b.expectContacts("tcp4/6386 ", "!udp4/67 ", "!udp6/547 ", "!udp4/69 ", "!tcp4/6180 ")
	if _, err := os.Stat(b.DiscPath()); err == nil || len(tokens) != 1 {
		b.t.Fatalf("%d discs were booted; the drive is empty: %v", len(tokens), err)
	}
	token := <-tokens
	if len(token) < 32 {
		b.t.Fatalf("the disc's token is %q", token)
	}
	var history model.Object
	must(b.t, b.lab.Server.Client.Do(b.t.Context(), http.MethodGet, client.NodePath(b.Name)+"/history?detail=true", nil, &history))
	b.expect("the console, the log and the history", b.Console.Text()+b.lab.Server.Log.Text()+string(history), "!"+token)
}

func TestVirtualMediaUEFI(t *testing.T) {
	b, tokens := mediaBench(t, lab.SecureBootHost())
	address, data := b.staticNetwork()
	b.available("redfish-virtual-media", client.Set(data, "network_data"))
	must(t, b.Deploy(t.Context()))
	b.expectMediaBoot(tokens)
	if b.Address().String() != address {
		t.Errorf("the agent was at %s, not %s", b.Address(), address)
	}
}

// The rescue's network is a bond, for which the ramdisk must load a module.
func TestVirtualMediaBIOS(t *testing.T) {
	b, tokens := mediaBench(t, lab.BIOSHost())
	_, data := b.staticNetwork()
	b.available("redfish-virtual-media", client.Set(data, "network_data"))
	must(t, b.Deploy(t.Context()))
	b.expectMediaBoot(tokens)

	bond := model.Object(fmt.Sprintf(`{"id": "bond", "type": "bond", "ethernet_mac_address": %q, "bond_mode": "active-backup", "bond_links": ["nic"]}`, b.MAC()))
	b.patch(client.PatchOp{Op: "add", Path: "/network_data/links/-", Value: bond}, client.Set("bond", "network_data", "networks", "0", "link"))
	console := b.Console.FromNow()
	b.do(client.ProvisionRequest{Target: lifecycle.StartRescue, RescuePassword: "let me in"}, lifecycle.Rescue)
	b.expectMediaBoot(tokens)
	b.expect("the console", console.Text(), "link=net-bond1")
}
