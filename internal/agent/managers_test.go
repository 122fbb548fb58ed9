package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// These tests are not parallel: a script cannot be run while a fork elsewhere holds it open for writing.

func script(description, rest string) string {
	return fmt.Sprintf("#!/bin/sh\nif [ $1 = describe ]; then echo '%s'; exit; fi\n%s\n", description, rest)
}

func managed(t *testing.T, m *mockServer, scripts []string, args ...string) *Agent {
	dir := t.TempDir()
	for i, text := range scripts {
		writeFile(t, filepath.Join(dir, fmt.Sprint("m", i)), text)
	}
	return testAgent(t, m, append(args, "--hardware-manager-dir", dir)...)
}

func TestManagersAddAndOverrideSteps(t *testing.T) {
	m, path := newMockServer(t), disktest.Used(t, disk.MiB)
	start(t, m, managed(t, m, []string{script(`{"name": "site", "version": "7", "steps": [
		{"step": "erase_devices", "priority": 5, "override": true},
		{"step": "echo", "flows": ["service"], "argsinfo": {"text": {"description": "d", "required": true}}},
		{"step": "fail"}, {"step": "hang", "timeout": 0.05}, {"step": "flood"}, {"step": "chat"}]}`,
		`case $2 in
		echo) echo "$INGOT_FLOW $INGOT_ARG_text" >&2; cat;;
		fail) echo the card is on fire >&2; exit 3;;
		hang) sleep 600 & wait;;
		flood) yes;;
		chat) echo done;;
		esac`), script(`{"supported": false}`, "")}, "--allow-destroy", path))

	var listed struct {
		Steps    map[string][]proto.Step `json:"clean_steps"`
		Versions map[string]string       `json:"hardware_manager_version"`
	}
	must(t, json.Unmarshal([]byte(succeeded(t, m.command(proto.Clean.ListCommand(), nil))), &listed))
	if own := string(toJSON(t, listed.Steps[managerName])); strings.Contains(own, `"erase_devices"`) || len(listed.Steps["site"]) != 5 ||
		listed.Steps["site"][0].Priority != 5 || listed.Steps["site"][0].Interface != "deploy" || listed.Versions["site"] != "7" || len(listed.Versions) != 2 {
		t.Errorf("got %+v", listed)
	}
	if result := succeeded(t, m.step(proto.Clean, "erase_devices", nil, proto.Node{})); disk.IsZero(disktest.Read(t, path)) || !strings.Contains(result, `"manager":"site"`) {
		t.Errorf("the agent's own step ran: %s", result)
	}
	result := succeeded(t, m.step(proto.Service, "echo", members{"text": "$(x); 'y"}, proto.Node{UUID: testNode}))
	if !strings.Contains(result, `"output":{"flow":"service","args":{"text":"$(x); 'y"},"node":{"uuid":"`+testNode) {
		t.Errorf("got %s", result)
	}
	wantFailure(t, m.step(proto.Service, "echo", nil, proto.Node{}), `needs the argument "text"`)
	for name, want := range map[string]string{
		"echo": "unknown clean step", "fail": "exit status 3: the card is on fire", "hang": "time limit of 50ms", "flood": "more than 4 MiB", "chat": "not JSON",
	} {
		wantFailure(t, m.step(proto.Clean, name, nil, proto.Node{}), want)
	}
}

func TestABrokenManagerStopsEveryStep(t *testing.T) {
	offering := func(name, offer string) string { return script(`{"name": "`+name+`", "version": "1", `+offer+`}`, "") }
	for want, scripts := range map[string][]string{
		"clean step erase_devices of a has a built-in name":   {offering("a", `"steps": [{"step": "erase_devices"}]`)},
		"service step erase_devices of a has a built-in name": {offering("a", `"steps": [{"step": "erase_devices", "flows": ["service"]}]`)},
		"collector lldp of a has a built-in name":             {offering("a", `"collectors": [{"name": "lldp"}]`)},
		"has none of that name":                               {offering("a", `"steps": [{"step": "erase_device", "override": true}]`)},
		"offered by both a and b":                             {offering("a", `"steps": [{"step": "x"}]`), offering("b", `"steps": [{"step": "x", "override": true}]`)},
		"two hardware managers are named":                     {offering(managerName, `"steps": []`)},
		`unknown field "overide"`:                             {offering("a", `"steps": [{"step": "x", "overide": true}]`)},
		"among clean, deploy and service":                     {offering("a", `"steps": [{"step": "x", "flows": ["rescue"]}]`)},
		"needs a name":                                        {offering("a", `"steps": [{"step": "--x"}]`)},
		"m0: exit status 1":                                   {"#!/bin/sh\nexit 1"},
	} {
		m := newMockServer(t)
		a := managed(t, m, scripts)
		_, err := a.listSteps(proto.Clean).run(t.Context(), nil)
		disktest.WantError(t, err, want)
		_, err = a.executeStep(proto.Clean).run(t.Context(), []byte(`{"step": {"step": "erase_devices"}}`))
		disktest.WantError(t, err, want)
		if r := a.inspect(t.Context()); !strings.Contains(r.Error, want) || len(r.Inventory.Interfaces) != 1 {
			t.Errorf("the inspection has the error %q, want %q", r.Error, want)
		}
	}
}

func TestManagersAddAndOverrideCollectors(t *testing.T) {
	a := managed(t, newMockServer(t), []string{script(`{"name": "site", "version": "7", "collectors": [
		{"name": "seen"}, {"name": "unasked"}, {"name": "greedy"}, {"name": "pci-devices", "override": true}, {"name": "default", "override": true}]}`,
		`case $2 in
		seen) echo "{\"seen\": $(grep -c `+testMAC+`)}";;
		greedy) echo '{"inventory": {}}';;
		pci-devices) echo '{"pci_devices": ["mine"]}';;
		default) echo '{"boot_interface": "other"}';;
		*) exit 1;;
		esac`)}, "--inspection-collectors=logs,seen,greedy,pci-devices")
	r := a.inspect(t.Context())
	for _, want := range []string{`"seen":1`, `"pci_devices":["mine"]`, `"boot_interface":"other"`, testMAC, `"managers":[{"name":"site","version":"7"},{"name":"Ingot`} {
		if data := string(toJSON(t, r)); !strings.Contains(data, want) {
			t.Errorf("%s is not in %s", want, data)
		}
	}
	if r.Error != `collector greedy: it may not replace the member "inventory"` {
		t.Errorf("got the error %q", r.Error)
	}
}

func TestTheExampleManager(t *testing.T) {
	example, err := os.ReadFile("../../examples/hardware-manager/ecc-check")
	must(t, err)
	m, edac := newMockServer(t), t.TempDir()
	moved := []string{strings.Replace(string(example), "/sys/devices/system/edac/mc", edac, 1)}
	wantError := `unknown collector "ecc"`
	if r := managed(t, m, moved, "--inspection-collectors=ecc").inspect(t.Context()); !strings.Contains(r.Error, wantError) {
		t.Errorf("without the hardware: got %q", r.Error)
	}
	for name, count := range map[string]string{"mc0/ce_count": "2", "mc0/ue_count": "0", "mc1/ce_count": "3", "mc1/ue_count": "0"} {
		writeFile(t, filepath.Join(edac, name), count+"\n")
	}
	start(t, m, managed(t, m, moved, "--inspection-callback-url", m.URL+"/v1/continue", "--inspection-collectors=ecc"))
	if data := string(receive(m, "inspection", m.callbacks)); !strings.Contains(data, `"ecc":{"corrected":5,"uncorrected":0}`) {
		t.Errorf("got %s", data)
	}
	succeeded(t, m.step(proto.Clean, "check_ecc", members{"max_corrected": 5}, proto.Node{}))
	wantFailure(t, m.step(proto.Clean, "check_ecc", nil, proto.Node{}), "5 corrected")
	wantFailure(t, m.step(proto.Clean, "check_ecc", members{"max_corrected": "many"}, proto.Node{}), "whole number")
	writeFile(t, edac+"/mc1/ue_count", "1\n")
	wantFailure(t, m.step(proto.Service, "check_ecc", members{"max_corrected": 5}, proto.Node{}), "1 uncorrected")
}
