package lldp

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func records(texts ...string) (all []json.RawMessage) {
	for _, text := range texts {
		all = append(all, json.RawMessage(text))
	}
	return all
}

var sample = records(
	`[1,"04885a92ec5459"]`, `[2,"0545746831"]`, `[3,"0078"]`, `[4,"7570"]`, `[5,"737731"]`, `[6,"6f7300"]`, `[7,"00140004"]`,
	`[8,"0501c000020f020000000000"]`, `[127,"0080c2010066"]`, `[127,"0080c202060007"]`, `[127,"0080c2030065026162"]`,
	`[127,"0080c204024242"]`, `[127,"0080c2060001"]`, `[127,"0080c2070300000009"]`, `[127,"00120f01032001001e"]`, `[127,"00120f0405ea"]`,
)

func TestParse(t *testing.T) {
	got, _ := json.Marshal(Parse(sample))
	want := `{"switch_chassis_id":"88:5a:92:ec:54:59","switch_port_id":"Eth1","switch_port_description":"up","switch_system_name":"sw1",
"switch_system_description":"os","switch_capabilities_support":["Bridge","Router"],"switch_capabilities_enabled":["Bridge"],
"switch_mgmt_addresses":["192.0.2.15"],"switch_port_untagged_vlan_id":102,"switch_port_management_vlan_id":1,
"switch_port_vlans":[{"name":"ab","id":101}],"switch_port_protocol_vlan_enabled":true,"switch_port_protocol_vlan_support":true,
"switch_port_protocol_vlan_ids":[7],"switch_protocol_identities":["4242"],"switch_port_link_aggregation_enabled":true,
"switch_port_link_aggregation_support":true,"switch_port_link_aggregation_id":9,"switch_port_autonegotiation_enabled":true,
"switch_port_autonegotiation_support":true,"switch_port_physical_capabilities":["1000BASE-T fdx","10BASE-T fdx"],
"switch_port_mau_type":"1000BASE-T full duplex","switch_port_mtu":1514}`
	if string(got) != strings.ReplaceAll(want, "\n", "") {
		t.Errorf("got %s", got)
	}
}

func TestBadRecordsCostNoOthers(t *testing.T) {
	bad := records(`[5,"`+strings.Repeat("41", maxValue+1)+`"]`, `[5,"fffe"]`, `[5,"zz"]`, `[5]`, `[5,7]`, `["5","41"]`, `null`, `{}`, `[null,null]`,
		`[1,"0488"]`, `[2,""]`, `[8,"ff01"]`, `[127,"0080c2030065ff61"]`, `[127,"0080c201"]`, `[127,"0080c204ff"]`)
	if n := Parse(bad); n != nil {
		t.Errorf("bad records gave %+v", n)
	}
	rapid.Check(t, func(t *rapid.T) {
		var mixed []json.RawMessage
		for _, good := range sample {
			mixed = append(append(mixed, rapid.SliceOfN(rapid.SampledFrom(bad), 0, 2).Draw(t, "bad")...), good)
		}
		if got := Parse(mixed); !reflect.DeepEqual(got, Parse(sample)) {
			t.Fatalf("got %+v", got)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(127, []byte("\x00\x80\xc2\x03\x00\x65\x02ab"))
	f.Add(8, []byte("\x05\x01\xc0\x00\x02\x0f"))
	f.Add(1, []byte("\x04abcdef"))
	f.Fuzz(func(t *testing.T, kind int, value []byte) {
		n := Parse(records(`[5,"737731"]`, fmt.Sprintf(`[%d,"%x"]`, kind, value)))
		if n == nil || n.SystemName != "sw1" {
			t.Fatalf("the good record was lost: %+v", n)
		}
	})
}
