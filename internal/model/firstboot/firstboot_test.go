package firstboot

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/ingot-metal/ingot/internal/model"
)

const mac1, mac2, mac3 = "52:54:00:00:00:01", "52:54:00:00:00:02", "52:54:00:00:00:03"

var (
	loose = Wiring{Ports: []*model.Port{{Address: mac1, PXEEnabled: true}, {Address: mac2, Name: "second"}}}
	// grouped has a bond of two ports, and a port beside it.
	grouped = Wiring{
		Ports:  []*model.Port{{Address: mac1, PortGroupUUID: "g"}, {Address: mac2, PortGroupUUID: "g"}, {Address: mac3}},
		Groups: []*model.PortGroup{{Record: model.Record{UUID: "g"}, Name: "uplink", Mode: "4", Properties: `{"xmit_hash_policy":"layer3+4"}`}},
	}
)

func keyPair(t testing.TB) (public, private string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		t.Fatal(err)
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))) + " ann@example.org", string(pem.EncodeToMemory(block))
}

func driveOf(info model.Object, wiring Wiring) (model.Object, error) {
	settings, err := Read(info)
	if err != nil {
		return "", err
	}
	return settings.Drive("", "web_1", wiring)
}

func setting(key string, value any) model.Object { return model.Object("").With(key, value) }

func TestOtherSpellingsGiveTheSameDrive(t *testing.T) {
	public, _ := keyPair(t)
	const first, second = "ip=192.0.2.10/24,gateway=192.0.2.1,vlan=100,bond=all,mode=802.3ad", "ip=slaac,bond=all,mode=802.3ad"
	clean := model.NewObject(map[string]any{
		SSHKeysKey: []string{public}, UserDataKey: "#!/bin/sh\ntrue\n", NetworksKey: []string{first, second}, DNSKey: []string{"192.0.2.2", "192.0.2.3"},
	})
	want, err := driveOf(clean, loose)
	if err != nil || want.Object("meta_data").Text("hostname") != "web-1" {
		t.Fatalf("got %s, %v", want, err)
	}
	for _, other := range []model.Object{
		setting(SSHKeysKey, "\ufeff# ann\r\n\r\n"+public+"\r\n"+public),
		setting(UserDataKey, "\ufeff\r\n#!/bin/sh\r\ntrue\r\n"),
		setting(DNSKey, "192.0.2.2, 192.0.2.3"),
		setting(NetworksKey, first+"; "+second+";"),
		setting(NetworksKey, "192.0.2.10/24 Gateway=192.0.2.1, VLAN=100, bond=52-54-00-00-00-01+second, mode=LACP\r\nSLAAC,bond=ALL,mode=4"),
		setting(NetworksKey, []any{map[string]any{"ip": "192.0.2.10/24", "gateway": "192.0.2.1", "vlan": 100, "bond": []string{mac1, mac2}, "mode": 4}, second}),
	} {
		if got, err := driveOf(clean.Merge(other), loose); got != want {
			t.Errorf("%s gave %v\n got %s\nwant %s", other, err, got, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	public, private := keyPair(t)
	network := func(text string) model.Object { return setting(NetworksKey, text) }
	for _, c := range []struct {
		info   model.Object
		wiring Wiring
		want   string
	}{
		{setting(SSHKeysKey, private), loose, "private key"},
		{setting(SSHKeysKey, []string{public, private}), loose, "private key"},
		{setting(SSHKeysKey, "PuTTY-User-Key-File-3: hush"), loose, "private key"},
		{setting(SSHKeysKey, public+"\nhush"), loose, "line 2"},
		{setting(SSHKeysKey, public[:40]), loose, "line 1"},
		{setting(SSHKeysKey, "# none"), loose, "no SSH key"},
		{setting(HostnameKey, "web 1"), loose, "host name"},
		{setting(UserDataKey, "password: hush"), loose, "#cloud-config"},
		{setting(UserDataKey, "#cloud-config\na: b\n\tpassword: hush"), loose, "near line"},
		{setting(UserDataKey, "#cloud-config\nhush"), loose, "mapping"},
		{setting(UserDataKey, "#!"+strings.Repeat("x", MaxUserData)), loose, "256 KiB"},
		{setting(DNSKey, "ns.example.org"), loose, "not an IP address"},
		{setting(DNSKey, "192.0.2.2"), loose, "no static address"},
		{network(";"), loose, "no network"},
		{network(strings.Repeat("dhcp;", 101)), loose, "more than 100"},
		{network("ip=192.0.2.10"), loose, "length of its prefix"},
		{network("ip=192.0.2.0/24"), loose, "no machine can have"},
		{network("ip=192.0.2.255/24"), loose, "no machine can have"},
		{network("vlan=5"), loose, "needs ip"},
		{network("dhcp,gatway=192.0.2.1"), loose, `Did you mean "gateway"`},
		{network("dhcp,vlan=4095"), loose, "1 to 4094"},
		{network("dhcp,vlan="), loose, "no value"},
		{network("dhcp,ip=slaac"), loose, "given twice"},
		{network("dhcp,gateway=192.0.2.1"), loose, "static address"},
		{network("192.0.2.10/24,gateway=198.51.100.1"), loose, "not another address in 192.0.2.0/24"},
		{network("192.0.2.10/24;192.0.2.10/25"), loose, "given twice"},
		{network("192.0.2.10/24,gateway=192.0.2.1;198.51.100.2/24,gateway=198.51.100.1"), loose, "one gateway"},
		{network("dhcp,mode=lacp"), loose, "goes with bond"},
		{network("dhcp,port=second,bond=all"), loose, "either"},
		{network("dhcp,port=eth0"), loose, `no port "eth0"; it has ` + mac1},
		{network("dhcp,bond=second+" + mac2), loose, "twice"},
		{network("dhcp,bond=all;slaac,port=second"), loose, "in another way"},
		{network("dhcp;slaac,vlan=5,mtu=9000"), loose, "needs at least that"},
		{network("dhcp,mtu=1400;slaac,mtu=9000"), loose, "has the mtu 1400"},
		{network("dhcp"), Wiring{}, "no ports"},
		{network("dhcp"), Wiring{Ports: grouped.Ports}, "say with port= or bond="},
		{network("dhcp,port=" + mac2), grouped, "only in its port group"},
	} {
		_, err := driveOf(c.info, c.wiring)
		message := fmt.Sprint(err)
		if model.KindOf(err) != model.Invalid || !strings.Contains(message, c.want) || strings.Contains(message, "hush") || strings.Contains(message, "b3BlbnNzaC") {
			t.Errorf("%.100s: got %v, want %q", c.info, err, c.want)
		}
	}
}

func TestAGivenDriveKeepsWhatNoSettingReplaces(t *testing.T) {
	const base = `{"meta_data":{"hostname":"old","public_keys":{"0":"old"}},"user_data":"old","vendor_data":{"a":1}}`
	got, err := Settings{SSHKeys: []string{"new"}}.Drive(base, "web1", Wiring{})
	if want := strings.Replace(base, `"0":"old"`, `"0":"new"`, 1); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

// FuzzNetworks holds that every link which is referred to is there, once, and that no NIC is there twice.
func FuzzNetworks(f *testing.F) {
	f.Add("ip=192.0.2.10/24,gateway=192.0.2.1,vlan=100,mtu=9000;dhcp,port=" + mac3)
	f.Add("2001:db8::2/64,gateway=fe80::1,bond=all,mode=1;dhcp6,bond=all,vlan=7")
	f.Fuzz(func(t *testing.T, text string) {
		drive, err := driveOf(setting(NetworksKey, text), grouped)
		if err != nil {
			return
		}
		var data struct {
			Links    []dataLink
			Networks []dataNetwork
		}
		if err := json.Unmarshal(drive.Raw("network_data"), &data); err != nil {
			t.Fatal(err)
		}
		seen := map[string]int{}
		var referred []string
		for _, link := range data.Links {
			seen[link.ID]++
			referred = append(append(referred, link.ID), link.BondLinks...)
			switch link.Type {
			case "phy":
				seen[link.MAC]++
				referred = append(referred, link.MAC)
			case "vlan":
				referred = append(referred, link.VLANLink)
			}
		}
		for _, network := range data.Networks {
			referred = append(referred, network.Link)
		}
		for _, id := range referred {
			if seen[id] != 1 {
				t.Errorf("%s is there %d times in %s", id, seen[id], drive)
			}
		}
	})
}

func FuzzRead(f *testing.F) {
	public, private := keyPair(f)
	for _, text := range []string{public, private, "#cloud-config\na: [b]", "web1.example.org", "192.0.2.1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, key := range []string{HostnameKey, SSHKeysKey, UserDataKey, DNSKey} {
			settings, _ := Read(setting(key, text))
			if lines := settings.Hostname + strings.Join(settings.SSHKeys, ""); strings.ContainsAny(lines, "\r\n") {
				t.Errorf("%s took more than a line: %q", key, lines)
			}
		}
	})
}
