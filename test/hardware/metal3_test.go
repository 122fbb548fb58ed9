package hardware

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// metal3Settings returns the manual's configuration, without its login and TLS.
func metal3Settings(t *testing.T) string {
	manual, err := os.ReadFile("../../docs/metal3.md")
	must(t, err)
	_, text, _ := strings.Cut(string(manual), "```ini\n")
	text, _, _ = strings.Cut(text, "```")
	return regexp.MustCompile(`(?m)^\w*(auth|host_ip|ssl|_file).*$`).ReplaceAllString(text, "")
}

func TestTheManualsSettingsGiveMetal3sDefaults(t *testing.T) {
	t.Parallel()
	r := newRig(t, metal3Settings(t))
	n := r.manageable("redfish", bmc.Config{UEFI: true})
	n.machine.byHand.Store(true)
	n.ask("inspect").await(lifecycle.InspectWait)
	contains(t, n.bootScript(), "ipa-collect-lldp=1")
	n.run("abort", lifecycle.InspectFailed).run("manage", lifecycle.Manageable)
	contains(t, strings.Join(r.server.Services.Config.Inspector.Hooks, ","), "parse-lldp")

	n.machine.byHand.Store(false)
	commands := n.watchAgent(`{"interface": "deploy", "step": "erase_devices", "priority": 10}, {"interface": "deploy", "step": "erase_devices_metadata", "priority": 99}`)
	n.run("provide", lifecycle.Available)
	var ran []string
	for _, command := range commands() {
		if step := model.NewObject(command.Params).Object("step").Text("step"); step != "" {
			ran = append(ran, step)
		}
	}
	equal(t, "the cleaning", ran, "[erase_devices_metadata]")
}

func TestMetal3sMD5IsRefusedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{UEFI: true}, uncleaned).readyToDeploy()
	n.set("/instance_info", `{"image_source": "http://images.invalid/os.raw", "image_os_hash_algo": "md5", "image_os_hash_value": "`+strings.Repeat("0", 32)+`"}`)
	contains(t, n.refusal("active"), "[agent]allow_md5_checksum")
	equal(t, "boots", n.machine.Boots(), "[]")
}
