package network

import (
	"slices"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

func TestParseVLANs(t *testing.T) {
	got, err := ParseVLANs("eth0.100, 52:54:00:AB:00:01.4094,52-54-00-ab-00-02,all")
	want := []VLAN{{"eth0", 100}, {"52:54:00:ab:00:01", 4094}, {"52:54:00:ab:00:02", 0}, {"all", 0}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"eth0.", "eth0.0", "eth0.4095", ".5", "eth0.5.6", "eth0.ten"} {
		if _, err := ParseVLANs(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func TestOnlyVLANNameRecordsAnnounceAVLAN(t *testing.T) {
	got := announcedVLANs([]proto.TLV{
		{Type: 127, Hex: "0080c2030064027631"},
		{Type: 127, Hex: "0080c2010005"}, // The port's untagged VLAN.
		{Type: 5, Hex: "0080c2030006"},
		{Type: 127, Hex: "0080c20300"},
		{Type: 127, Hex: "0080c2030fff00"},
		{Type: 127, Hex: "0080c2030ffe00"},
	})
	if !slices.Equal(got, []int{100, 4094}) {
		t.Errorf("got %v", got)
	}
}

func FuzzVLANs(f *testing.F) {
	f.Add("eth0.100,all")
	f.Add("0080c2030064")
	f.Fuzz(func(t *testing.T, text string) {
		ids := announcedVLANs([]proto.TLV{{Type: 127, Hex: text}})
		vlans, _ := ParseVLANs(text)
		for _, vlan := range vlans {
			ids = append(ids, vlan.ID)
		}
		if slices.ContainsFunc(ids, func(id int) bool { return id < 0 || id > maxVLANID }) {
			t.Fatalf("got %v", ids)
		}
	})
}
