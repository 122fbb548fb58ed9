package firstboot

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
)

// viaCloudInit reads a drive's folder as cloud-init does, and renders it for netplan. It changes nothing on the host.
const viaCloudInit = `
import json, sys, yaml
from cloudinit import sources
from cloudinit.net import netplan, network_state
from cloudinit.sources.helpers import openstack
drive = openstack.ConfigDriveReader(sys.argv[1]).read_v2()
config = openstack.convert_net_json(drive["networkdata"], known_macs=json.loads(sys.argv[2]))
rendered = netplan.Renderer({"features": []})._render_content(network_state.parse_net_config_data(config, skip_broken=False))
json.dump({"hostname": drive["metadata"]["local-hostname"], "keys": sources.normalize_pubkey_data(drive["metadata"]["public_keys"]),
           "netplan": yaml.safe_load(rendered)["network"]}, sys.stdout, sort_keys=True)
`

func TestCloudInitUnderstandsTheDrive(t *testing.T) {
	const python = "/usr/bin/python3"
	if exec.CommandContext(t.Context(), python, "-c", "import cloudinit.sources").Run() != nil {
		t.Skip("cloud-init is not installed, nor on PYTHONPATH")
	}
	public, _ := keyPair(t)
	drive, err := driveOf(model.NewObject(map[string]any{SSHKeysKey: public, DNSKey: "192.0.2.53", NetworksKey: []string{
		"192.0.2.10/24,gateway=192.0.2.1,vlan=100", "2001:db8::10/56,gateway=fe80::1,vlan=100", "198.51.100.7/31,vlan=200,mtu=9000",
		"dhcp,vlan=4094,port=" + mac3,
	}}), grouped)
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	folder := filepath.Join(root, "openstack", "latest")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]model.Object{"meta_data.json": drive.Object("meta_data").With("uuid", "1"), "network_data.json": drive.Object("network_data")} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	nics := model.NewObject(map[string]string{mac1: "eno1", mac2: "eno2", mac3: "enp175s0f0np0"})
	command := exec.CommandContext(t.Context(), python, "-c", viaCloudInit, root, nics.JSON())
	command.Stderr = t.Output()
	output, err := command.Output()
	var got model.Object
	if err != nil || json.Unmarshal(output, &got) != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for path, parts := range map[string][]string{
		"":                        {`"hostname":"web-1"`, `"keys":["` + public + `"]`},
		"netplan/bonds/bond0":     {`"interfaces":["eno1","eno2"]`, `"mode":"802.3ad"`, `"mii-monitor-interval":100`, `"transmit-hash-policy":"layer3+4"`, `"mtu":9000`, mac1},
		"netplan/vlans/bond0.100": {`"addresses":["192.0.2.10/24","2001:db8::10/56"]`, `"to":"0.0.0.0/0","via":"192.0.2.1"`, `"to":"::/0","via":"fe80::1"`, `"mtu":1500`, "192.0.2.53"},
		"netplan/vlans/bond0.200": {`"addresses":["198.51.100.7/31"]`, `"id":200`, `"link":"bond0"`, `"mtu":9000`},
		"netplan/vlans/nic1.4094": {`"dhcp4":true`, `"link":"nic1"`},
		"netplan/ethernets/nic1":  {`"set-name":"nic1"`, mac3},
	} {
		section := got
		for _, key := range split(path, "/") {
			section = section.Object(key)
		}
		for _, part := range parts {
			if !strings.Contains(section.JSON(), part) {
				t.Errorf("%s lacks %s: %s", path, part, got)
			}
		}
	}
}
