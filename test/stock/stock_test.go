//go:build stock

package stock

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

var image = flag.String("image", "", "the absolute path of a Debian 13 cloud image, such as scripts/stock-image builds")

const (
	diskSize = 4 << 30
	vlan     = 100

	// secureBootVariable holds four bytes of attributes, and then 1 if Secure Boot is on.
	secureBootVariable = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
)

func TestAStockImageOnAServerAsItShips(t *testing.T) {
	if *image == "" {
		t.Fatal("name an image with -image, or run `make test-stock`")
	}
	spec := lab.SecureBootHost()
	spec.Name, spec.MemoryMiB, spec.DiskSize, spec.SparePorts = "web1", 1024, diskSize, 1
	b := newBench(t, spec)

	// Each scene starts where the one before it ended.
	for _, scene := range []struct {
		name string
		play func(*testing.T)
	}{
		{"enrol", b.enrol},
		{"unsigned", b.refuseUnsigned},
		{"deploy", b.deploy},
		{"login", b.logIn},
		{"erase", b.erase},
	} {
		if !t.Run(scene.name, scene.play) {
			return
		}
	}
}

// enrol leaves out the first cleaning, which saves a boot.
func (b *bench) enrol(t *testing.T) {
	spec := b.Spec()
	spec.AutomatedClean = new(false)
	must(t, b.Enrol(t.Context(), spec))
	b.ingot(t, "port", "create", b.MACs()[1], "--node", b.Name)
	b.ingot(t, "node", "manage", b.Name, "--wait")
	b.ingot(t, "node", "provide", b.Name, "--wait")
	_, err := b.lab.Server.Client.PatchNode(t.Context(), b.Name, client.Set(true, "automated_clean"))
	must(t, err)
}

// refuseUnsigned shows that Ingot refuses an image with an unsigned loader, and
// that the firmware would have. That is the proof that it enforces its keys.
func (b *bench) refuseUnsigned(t *testing.T) {
	b.run(t, "cp", b.lab.Assets.TenantImage(tenant.Raw), "unsigned.raw")
	b.run(t, "mcopy", "-o", "-i", "unsigned.raw@@1M", "/usr/lib/ipxe/snponly.efi", "::EFI/BOOT/BOOTX64.EFI")
	contains(t, b.ingot(t, "image", "add", "unsigned", "unsigned.raw"), "not signed")
	output, err := b.try(t, b.lab.Assets.Ingot(), "node", "deploy", b.Name, "--image", "unsigned", "--wait")
	if err == nil {
		t.Fatalf("the image was deployed:\n%s", output)
	}
	contains(t, output, "not signed")
	must(t, b.Disk.CheckErased())

	content, err := os.ReadFile(filepath.Join(b.dir, "unsigned.raw"))
	must(t, err)
	must(t, b.Disk.Write(content))
	ctx, cancel := story.Limit(t.Context())
	defer cancel()
	console := b.Console.FromNow()
	must(t, b.PowerOn("disk"))
	must(t, console.WaitFor(ctx, "Access Denied"))
	must(t, b.PowerOff())
}

// address is on the lab's network, outside its DHCP range.
func (b *bench) address() string {
	return strings.TrimSuffix(b.lab.Network.Address.String(), "1") + "10"
}

func (b *bench) deploy(t *testing.T) {
	must(t, b.Disk.Fill())
	b.run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
	if output := b.ingot(t, "image", "add", "debian13", *image); strings.Contains(output, "not signed") {
		t.Error("Debian's loader is taken for unsigned")
	}
	console := b.Console.FromNow()
	network := fmt.Sprintf("ip=%s/24,gateway=%s,vlan=%d,bond=all", b.address(), b.lab.Network.Address, vlan)
	output := b.ingot(t, "node", "deploy", b.Name, "--image", "debian13", "--ssh-key", "key.pub", "--network", network, "--wait")
	contains(t, output, "ssh debian@"+b.address())
	contains(t, console.Text(), "kernel_lockdown=integrity")
}

func (b *bench) sshArguments(command string) []string {
	return []string{
		"-F", "none", "-i", "key", "-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR",
		"-o", "UserKnownHostsFile=known_hosts", "-o", "StrictHostKeyChecking=accept-new", "debian@" + b.address(), command,
	}
}

func (b *bench) logIn(t *testing.T) {
	b.SetVLAN(vlan)
	defer b.SetVLAN(0)
	ctx, cancel := story.Limit(t.Context())
	defer cancel()
	var refusal string
	err := lab.Until(ctx, func() (bool, error) {
		output, err := b.try(t, "ssh", b.sshArguments("true")...)
		refusal = output
		return err == nil, nil
	})
	if err != nil {
		t.Fatalf("no login: %v: %s", err, refusal)
	}
	ssh := func(command string) string { return b.run(t, "ssh", b.sshArguments(command)...) }

	// It also fails if cloud-init only warned of the config drive.
	contains(t, ssh("cloud-init status --wait --long"), "status: done")
	if got := ssh("od -An -tu1 -j4 " + secureBootVariable); got != "1" {
		t.Errorf("the variable SecureBoot is %q", got)
	}
	if got := ssh("hostname"); got != b.Name {
		t.Errorf("the host name is %q", got)
	}
	size, err := strconv.ParseInt(ssh("findmnt --bytes --noheadings --output SIZE /"), 10, 64)
	if err != nil || size < diskSize*85/100 {
		t.Errorf("the root file system has %d of the disk's %d bytes: %v", size, diskSize, err)
	}
	link := fmt.Sprintf("bond0.%d", vlan)
	contains(t, ssh("ip -details address show "+link), link+"@bond0", fmt.Sprintf("802.1Q id %d ", vlan), "inet "+b.address()+"/24")
	contains(t, ssh("ip route show default"), fmt.Sprintf("via %s dev %s", b.lab.Network.Address, link))
	contains(t, ssh("cat /proc/net/bonding/bond0"), "active-backup", "Permanent HW addr: "+b.MACs()[0], "Permanent HW addr: "+b.MACs()[1])
}

func (b *bench) erase(t *testing.T) {
	console := b.Console.FromNow()
	must(t, b.Undeploy(t.Context(), lifecycle.Available))
	contains(t, console.Text(), "kernel_lockdown=integrity")
}
