package inspection

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/store"
)

const someDisk model.Object = `{"name":"/dev/sda","model":"Big Disk","size":10737418241,"serial":["A","B"],"rotational":false,"wwn":null}`

func TestHints(t *testing.T) {
	for hints, want := range map[model.Object]string{
		`{"size":10,"rotational":"no"}`: "true", `{"size":"> 10"}`: "false", `{"size":"<or> 9 <or> 10"}`: "true", `{"size":"= 9"}`: "true",
		`{"model":"<in> disk"}`: "true", `{"model":"<in> x"}`: "false", `{"serial":"b"}`: "true", `{"name":"s!= /dev/sda"}`: "false",
		`{"serial":"s!= a"}`: "false", `{"wwn":"s!= x"}`: "false", `{}`: "false",
		`{"size":"big"}`: "error", `{"size":"<in> 1"}`: "error", `{"colour":"red"}`: "error", `{"model":"> a"}`: "error", `{"model":"<in>"}`: "error",
	} {
		got := "error"
		if matches, err := parseHints(hints); err == nil {
			got = fmt.Sprint(matches(someDisk))
		}
		if got != want {
			t.Errorf("%s: %s", hints, got)
		}
	}
}

func TestPortsAreDistinctAndTheMachines(t *testing.T) {
	macs := rapid.SampledFrom([]string{"52:54:00:00:00:0a", "52-54-00-00-00-0A", "52:54:00:00:00:0b", "00:00:00:00:00:00", "", "x"})
	rapid.Check(t, func(t *rapid.T) {
		var r Report
		r.Inventory.Boot.PXE = macs.Draw(t, "booted")
		for _, mac := range rapid.SliceOf(macs).Draw(t, "macs") {
			r.Inventory.Interfaces = append(r.Inventory.Interfaces, NIC{MAC: mac, IPv4: rapid.SampledFrom([]string{"", "192.0.2.1", "127.0.0.1"}).Draw(t, "ip")})
		}
		left := r.MACs()
		for _, p := range r.Ports(rapid.SampledFrom([]string{"all", "active", "pxe"}).Draw(t, "policy")) {
			i := slices.Index(left, p.Address)
			if i < 0 || p.Address == "00:00:00:00:00:00" {
				t.Fatalf("the port %s is a repeat or a stranger", p.Address)
			}
			left = slices.Delete(left, i, i+1)
		}
	})
}

// FuzzHooks feeds an agent's data to every hook that needs no database.
func FuzzHooks(f *testing.F) {
	f.Add(`{"inventory":{"interfaces":[{"name":"e","mac_address":"52:54:00:00:00:0a","lldp":[[5,"41"]]}],"disks":[{"size":1}]},
		"data":[["a","b","c","1"]],"pci_devices":[{"vendor_id":"10de","product_id":"1eb8"}]}`)
	f.Add(`{"inventory":{"Interfaces":[null,{"mac_address":"52:54:00:00:00:0a"}]},"data":null,"lldp_raw":[]}`)
	p := &Processor{options: config.Defaults().Inspector, accelerators: defaultAccelerators()}
	for name := range hooks {
		if name != "raid-device" {
			p.hooks = append(p.hooks, name)
		}
	}
	slices.Sort(p.hooks)
	f.Fuzz(func(t *testing.T, text string) {
		var data model.Object
		if data.UnmarshalJSON([]byte(text)) != nil {
			return
		}
		if _, err := p.Digest(store.Reader{}, &model.Node{}, data); err != nil && model.KindOf(err) == "" {
			t.Fatalf("an error of no kind: %v", err)
		}
	})
}

// FuzzSettings covers the parsers of what operators write.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"<or> 1 <or> 2", "2001:db8::/64:a", `{"vendor_id":"a","product_id":"b","name":"c"} x`, "pci_devices: [{vendor_id: a, device_id: b}, null]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"size", "model", "rotational"} {
			if matches, err := parseHints(model.Object("").With(name, text)); err == nil && matches(`{"size":0}`) && name != "size" {
				t.Errorf("the hint %s matches a disk without one", name)
			}
		}
		if networks, err := parseNetworks([]string{text}); err == nil && !networks[0].subnet.IsValid() {
			t.Errorf("got %v", networks)
		}
		aliases, _ := parseAliases(text)
		for _, name := range aliases {
			if got := model.Capabilities(model.Object("").With("capabilities", name+":1")); len(got) != 1 {
				t.Errorf("the alias %q makes the capabilities %v", name, got)
			}
		}
		known, _ := parseAccelerators([]byte(text))
		for id, device := range known {
			if device == nil {
				t.Errorf("%v has no entry", id)
			}
		}
		BMCHosts(model.Object("").With("ipmi_address", text))
	})
}
