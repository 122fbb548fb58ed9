package hardware

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/agent/diskhints"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

func sized(name string, size int64) Disk {
	return Disk{Disk: proto.Disk{Name: name, Size: size, Serial: "SN-" + name, Model: "Big Disk " + name, Rotational: name == "c"}}
}

func TestRootDisk(t *testing.T) {
	disks := []Disk{sized("a", gib), sized("b", 100*gib+5), sized("c", 8*gib)}
	for _, c := range []struct{ properties, instance, want string }{
		{`{}`, `{}`, "c"},
		{`{"skip_block_devices": [{"serial": "SN-c"}]}`, `null`, "b"},
		{`{"root_device": {"serial": "sn-A"}}`, `{}`, "a"},
		{`{"root_device": {"serial": "SN-a"}}`, `{"root_device": {"size": 100}}`, "b"},
		{`{"root_device": {"size": ">= 2", "rotational": "true"}}`, `{}`, "c"},
		{`{"root_device": {"model": "<or> big disk x <or> big disk b"}}`, `{}`, "b"},
		{`{"root_device": {"model": "<in> disk c"}}`, `{}`, "c"},
		{`{"root_device": {"name": "s!= a"}}`, `{}`, "b"},
		{`{"root_device": {"serial": "gone"}}`, `{}`, "no root disk matches"},
		{`{"root_device": {"name": "a"}, "skip_block_devices": [{"name": "a"}]}`, `{}`, "no root disk matches"},
		{`{"root_device": {"colour": "red"}}`, `{}`, "not supported"},
		{`{"root_device": {"model": "<all-in> a b"}}`, `{}`, "not supported"},
		{`{"root_device": {"size": "<in> 1"}}`, `{}`, "not supported"},
		{`{"root_device": {"serial": null}}`, `{}`, "lacks a value"},
		{`{"root_device": "a"}`, `{}`, "must be an object"},
		{`{"skip_block_devices": [{}]}`, `{}`, "is empty"},
		{`{"skip_block_devices": [{"wwn": "0x1"}]}`, `{}`, "wwn is unknown"},
		{`{"skip_block_devices": [{"serial": "removed"}]}`, `{}`, "c"},
	} {
		var got Disk
		p, err := RootPolicy(proto.Node{Properties: []byte(c.properties), InstanceInfo: []byte(c.instance)})
		if err == nil {
			got, err = p.RootDisk(disks)
		}
		if got.Name != c.want && (len(c.want) == 1 || err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v; want %s", c.properties, got.Name, err, c.want)
		}
	}
	if got, err := (Policy{}).RootDisk(disks[:1]); got.Name != "a" {
		t.Errorf("the only disk was not chosen: %v", err)
	}
	_, err := Policy{}.RootDisk([]Disk{sized("a", gib), sized("b", gib)})
	dt.WantError(t, err, "at least 4 GiB")
}

func TestSizeHintsCompareWholeGiB(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		have, n := rapid.Int64Range(0, 9).Draw(r, "have"), rapid.Int64Range(1, 9).Draw(r, "n")
		d := sized("a", have*gib+rapid.Int64Range(0, gib-1).Draw(r, "rest"))
		for op, want := range map[string]bool{"": have == n, "!=": have != n, "<": have < n, "<=": have <= n, ">": have > n, "=": have >= n} {
			if hints, err := diskhints.Parse(diskhints.Raw{"size": fmt.Appendf(nil, `"%s %d"`, op, n)}); err != nil || matching(hints)(d) != want {
				r.Fatalf("%d %s %d: %v", have, op, n, err)
			}
		}
	})
}
