package inspection_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/control/inspection"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server"
)

func TestDefaultHooks(t *testing.T) {
	r := newRig(t, "")
	r.node("n", "", macB)
	r.inspect("n", machine, lifecycle.Manageable)
	const properties = `{"capabilities":"boot_mode:uefi","cpu_arch":"x86_64","cpus":4,"local_gb":0,"memory_mb":1024}`
	r.ask("GET /v1/nodes/n", "", 200, `"properties":`+properties, `"boot_mode":"uefi"`)
	r.ask("GET /v1/ports?fields=address,pxe_enabled", "", 200, macA+`","pxe_enabled":true`, macB+`","pxe_enabled":false`)
	r.ask("GET /v1/nodes/n/inventory", "", 200, `"macs":["`+macA+`"]`, `"all_interfaces":{"eth0"`, `"ipv6_address":"fe80::1"`, `"local_gb":0`, "!H4sI")

	var n model.Node
	report, err := inspection.Parse(machine)
	if err != nil {
		t.Fatal(err)
	}
	if report.Apply(&n); n.Properties != properties {
		t.Errorf("Apply set %s", n.Properties)
	}
	r.inspect("n", machine.With("error", "a collector broke"), lifecycle.InspectFailed)
	r.ask("GET /v1/nodes/n", "", 200, "a collector broke")
}

func TestPortOptions(t *testing.T) {
	for conf, want := range map[string][]string{
		"add_ports=all":                              {macA, macB, macC},
		"add_ports=active":                           {macA, "!" + macB, macC},
		"add_ports=disabled":                         {"!" + macA, "!" + macB, macC + `","pxe_enabled":true`},
		"add_ports=all\nkeep_ports=present":          {macA, macB, "!" + macC},
		"keep_ports=added":                           {macA, "!" + macB, "!" + macC},
		"update_pxe_enabled=false":                   {macC + `","pxe_enabled":true`},
		"hooks=validate-interfaces\nadd_ports=all\n": {"!" + macA},
	} {
		t.Run(conf, func(t *testing.T) {
			r := newRig(t, "[inspector]\n"+conf)
			r.node("n", `{"driver_info":{"ipmi_address":"192.0.2.9"}}`, macC)
			r.inspect("n", machine, lifecycle.Manageable)
			r.ask("GET /v1/ports?fields=address,pxe_enabled", "", 200, want...)
		})
	}
}

func TestOptionalHooks(t *testing.T) {
	r := newRig(t, `[inspector]
hooks = raid-device,$default_hooks,cpu-capabilities,accelerators,pci-devices,extra-hardware,parse-lldp,local-link-connection,physical-network
pci_device_alias = {"vendor_id": "10de", "product_id": "1eb8", "name": "t4"}
  {"vendor_id": "8086", "product_id": "1572", "name": "x710"}
physical_network_cidr_map = 2001:db8::/64:six,198.51.100.0/24:four
known_accelerators = `+writeFile(t, "\ufeffpci_devices:\r\n- {vendor_id: 8086, device_id: 1572, type: NIC}\r\n"))
	r.node("n", `{"properties":{"capabilities":"boot_mode:bios"}}`, macA)
	r.inspect("n", withInventory(machine, `{"disks":[{"serial":"S1"}]}`), lifecycle.Manageable)
	r.inspect("n", machine.Merge(`{"data":[["disk","sda","size","40"],["short"],["cpu","0","model","x"]],
		"pci_devices":[{"vendor_id":"10de","product_id":"1eb8"},7,{"vendor_id":"10DE","product_id":"1eb8"},{"vendor_id":"8086","product_id":"1572","bus":"0000:03:00.0"}],
		"lldp_raw":{"eth0":[[5,"fffe"],[1,"04885a92ec5459"],[2,"0545746831"],[5,"737731"]],"eth1":7}}`), lifecycle.Manageable)
	r.ask("GET /v1/nodes/n", "", 200, `"capabilities":"boot_mode:bios,cpu_aes:true,cpu_vt:true,t4:2,x710:1"`, `"root_device":{"serial":"S2"}`, `"local_gb":99`,
		`"accelerators":[{"device_id":"1572","pci_address":"0000:03:00.0","type":"NIC","vendor_id":"8086"}]`)
	r.ask("GET /v1/ports/detail", "", 200, `"physical_network":"four"`, `{"port_id":"Eth1","switch_id":"88:5a:92:ec:54:59","switch_info":"sw1"}`)
	r.ask("GET /v1/nodes/n/inventory", "", 200, `"extra":{"cpu":{"0":{"model":"x"}},"disk":{"sda":{"size":40}}}`, `!"data"`,
		`"parsed_lldp":{"eth0":{"switch_chassis_id"`, `"root_disk":{"name":"/dev/sdb"`)

	r.ask("PATCH /v1/nodes/n", `[{"op":"add","path":"/properties/skip_block_devices","value":[{"size":">= 50"}]}]`, 200)
	r.inspect("n", machine, lifecycle.InspectFailed)
	r.ask("GET /v1/nodes/n", "", 200, "no disk matches")
}

func TestStrictExtraHardware(t *testing.T) {
	r := newRig(t, "[inspector]\nhooks=extra-hardware,root-device\nextra_hardware_strict=true\ndisk_partitioning_spacing=false")
	r.node("n", `{"properties":{"root_device":{"rotational":true}}}`, macA)
	r.inspect("n", machine.Merge(`{"data":[["disk","sda","size","40"],["short"]]}`), lifecycle.Manageable)
	r.ask("GET /v1/nodes/n/inventory", "", 200, `!"data"`, `!"extra"`, `"local_gb":100`)
}

func TestBadSettingsStopTheServer(t *testing.T) {
	for conf, want := range map[string]string{
		"[inspector]\nhooks=$default_hooks,memroy":                                     `Did you mean "memory"`,
		"[inspector]\nhooks=ports":                                                     "needs validate-interfaces",
		"[inspector]\nphysical_network_cidr_map=physnet":                               "physical_network_cidr_map",
		"[inspector]\npci_device_alias={}":                                             "pci_device_alias",
		"[inspector]\nknown_accelerators=" + writeFile(t, "other: 1"):                  "no list pci_devices",
		"[inspection_rules]\nbuilt_in_rules=" + writeFile(t, "- {}"):                   "rule 1",
		"[inspection_rules]\nbuilt_in_rules=" + writeFile(t, "") + ".absent":           "no such file",
		"[auto_discovery]\nenabled=true":                                               "needs [auto_discovery]driver",
		"[auto_discovery]\nenabled=true\ndriver=abacus":                                "abacus",
		"[auto_discovery]\nenabled=true\ndriver=ipmi\n[inspector]\nadd_ports=disabled": "enrolled again",
	} {
		c, _, err := config.Load([]string{writeFile(t, conf)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		c.Default.StatePath, c.API.Port = t.TempDir(), 0
		if _, err := server.New(t.Context(), server.Options{Config: c, Log: slog.New(slog.DiscardHandler)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", conf, err)
		}
	}
}
