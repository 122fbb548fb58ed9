package firstboot

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
)

func TestRepair(t *testing.T) {
	const mac = "52:54:00:00:00:0a"
	wiring := Wiring{Ports: []*model.Port{{Address: mac}}}
	settings := Settings{Networks: []Network{{
		Method: Static4, Address: netip.MustParsePrefix("192.0.2.7/24"), MTU: 9000,
		Routes: []Route{{To: netip.MustParsePrefix("198.51.100.0/25"), Via: netip.MustParseAddr("192.0.2.2")}},
	}}}
	const route = `{"network":"198.51.100.0","netmask":"255.255.255.128","gateway":"192.0.2.2"}`
	// An empty result is data that is left alone.
	for given, want := range map[model.Object]string{
		``: route,
		`{"links":[],"networks":[],"services":[]}`:                                          route,
		`{"links":[{"ethernet_mac_address":"52:54:00:00:00:0A","mtu":null}],"own":"field"}`: `"mtu":9000}],"own":"field"}`,
		`{"links":[{"id":"no-mtu-given"}]}`:                                                 "",
		`{"links":"not a list"}`:                                                            "",
	} {
		if NeedsRepair(given) != (want != "") {
			t.Errorf("%s: NeedsRepair is wrong", given)
		} else if want != "" {
			if got, err := settings.Repair(given, wiring); err != nil || !strings.Contains(got.JSON(), want) {
				t.Errorf("%s: got %s, %v", given, got, err)
			}
		}
	}
}
