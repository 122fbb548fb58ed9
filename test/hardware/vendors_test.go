package hardware

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const quickVendors = `
[ilo]
oob_erase_devices_job_status_interval = 0.01
[irmc]
query_raid_config_fgi_status_interval = 0.01
`

// vendorNode verifies an ilo, ilo5 or irmc node, and empties its BMC's log.
func (r *rig) vendorNode(hardwareType string, config bmc.Config, fields ...string) *node {
	r.t.Helper()
	prefix, portKey := "ilo", "client_port"
	if config.Vendor = bmc.HPE; hardwareType == "irmc" {
		prefix, portKey, config.Vendor = "irmc", "irmc_port", bmc.Fujitsu
	}
	n := r.simulate(config)
	host, port, _ := net.SplitHostPort(n.sim.Addr())
	info := model.NewObject(map[string]any{
		prefix + "_address": host, portKey: port, prefix + "_username": "admin", prefix + "_password": bmcPassword, prefix + "_verify_ca": "False",
	})
	n.enrol(hardwareType, append(fields, `"driver_info": `+info.JSON())...).run("manage", lifecycle.Manageable)
	n.sim.ClearRequests()
	return n
}

// conceals checks that a secret is in nothing that the server has said of a node.
func (n *node) conceals(secret string) {
	n.r.t.Helper()
	log, err := os.ReadFile(n.r.log.Name())
	must(n.r.t, err)
	contains(n.r.t, string(log), n.uuid)
	for where, text := range map[string]string{"node": n.read("").JSON(), "history": n.history(), "log": string(log)} {
		if strings.Contains(text, secret) {
			n.r.t.Errorf("the %s shows %q", where, secret)
		}
	}
}

// allowedFolder returns a folder, and the option that lets steps read from it.
func allowedFolder(t *testing.T) (folder, conf string) {
	folder = t.TempDir()
	return folder, "[conductor]\nfile_url_allowed_paths = " + folder + "\n"
}

// certificateIn writes a certificate as an editor on Windows would save it.
func certificateIn(t *testing.T, folder string, serial int64) (file string, der []byte) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	der, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	file = filepath.Join(folder, fmt.Sprint(serial, ".pem"))
	must(t, os.WriteFile(file, []byte("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
	return file, der
}

// volumeList describes a BMC's volumes as "RAID1 100 [d0 d1]", with sizes in GiB.
func (n *node) volumeList() (list []string) {
	for _, v := range n.sim.Volumes() {
		list = append(list, fmt.Sprint(v.RAIDType, " ", v.Bytes>>30, " ", v.Drives))
	}
	return list
}

// withMirror is one controller whose first two drives hold a volume.
func withMirror() []bmc.Controller {
	c := bmc.Controller{ID: "RAID.1", Volumes: []bmc.Volume{{RAIDType: "RAID1", Bytes: 50 << 30, Drives: []string{"d0", "d1"}}}}
	for i := range 5 {
		c.Drives = append(c.Drives, bmc.Drive{ID: fmt.Sprint("d", i), Bytes: 1000 << 30})
	}
	return []bmc.Controller{c}
}

func TestVendorInterfaces(t *testing.T) {
	t.Parallel()
	r := newRig(t, quickVendors)
	for hardwareType, want := range map[string]string{
		"ilo":  "ilo ilo ilo no-raid ilo-ipxe",
		"ilo5": "ilo ilo5 ilo ilo5 ilo-ipxe",
		"irmc": "irmc irmc irmc irmc ipxe",
	} {
		inspect := `"inspect_interface": "` + strings.TrimSuffix(hardwareType, "5") + `"`
		n := r.vendorNode(hardwareType, bmc.Config{UEFI: true}, inspect).run("inspect", lifecycle.Manageable)
		got, shown := n.read(""), []string{}
		for _, kind := range []string{"power", "management", "bios", "raid", "boot"} {
			shown = append(shown, got.Text(kind+"_interface"))
		}
		equal(t, hardwareType, strings.Join(shown, " "), want)
		equal(t, "memory_mb", got.Object("properties").Text("memory_mb"), 64<<10)
	}
}
