package ipmi

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const simConfig = `name "bmc"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 %d
  priv_limit admin
  allowed_auths_admin md5
  guid a123456789abcdefa123456789abcdef
  %s
endlan
chassis_control "./chassis"
startnow false
user 2 true "admin" "` + password + `" admin 10 md5
`

// simCommands has one temperature sensor, which reads 2 × 21.
const simCommands = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sensor_add 0x20 0 1 0x01 0x01
sensor_set_value 0x20 0 1 21 0
sensor_set_event_support 0x20 0 1 enable scanning per-state 000000000000000 000000000000000 000000000000000 000000000000000
main_sdr_add 0x20 0 0 0x51 1 46 0x20 0 1 7 1 0x41 0 1 1 0 0 0 0 0 0 0 1 0 0 2 0 0 0 0 0 0 0 0 0 0xff 0 0 0 0 0 0 0 0 0 0 0 0 0xc3 0x43 0x50 0x55
mc_enable 0x20
`

const simChassis = `#!/bin/sh
case $1 in
get) echo "$2:$(cat "$2")" ;;
set) echo "$3" > "$2"; echo "$2 $3" >> log ;;
esac
`

// startOpenIPMI starts a BMC that shares no code with the client library, with
// more lines for its LAN and more commands. dir has the log of its chassis.
func startOpenIPMI(t *testing.T, lan, commands string) (_ *Driver, _ *driver.Target, dir string) {
	t.Helper()
	conn, target := listen(t)
	dir = t.TempDir()
	for name, content := range map[string]string{
		"lan.conf": fmt.Sprintf(simConfig, conn.LocalAddr().(*net.UDPAddr).Port, lan),
		"bmc.emu":  simCommands + commands, "chassis": simChassis, "power": "0", "boot": "none",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	must(t, conn.Close())
	sim := exec.CommandContext(t.Context(), "ipmi_sim", "-c", "lan.conf", "-f", "bmc.emu", "-s", dir, "-n")
	sim.Dir = dir
	if err := sim.Start(); err != nil {
		t.Fatalf("install the Debian package openipmi: %v", err)
	}
	t.Cleanup(func() { _ = sim.Wait() })

	d := newDriver(t, Options{})
	for tries := 0; errors.Is(read(t, d, target), errUnreachable) && tries < 500; tries++ {
		time.Sleep(20 * time.Millisecond)
	}
	return d, target, dir
}

func TestAgainstOpenIPMI(t *testing.T) {
	t.Parallel()
	d, target, dir := startOpenIPMI(t, "", "")
	for _, version := range []string{"2.0", "1.5"} {
		target := with(target, "ipmi_protocol_version", version)
		must(t, d.SetBootDevice(t.Context(), target, driver.BootOverride{Device: model.BootPXE}))
		must(t, d.SetPower(t.Context(), target, driver.On))
		must(t, d.SetBootDevice(t.Context(), target, driver.BootOverride{Device: model.BootDisk, Persistent: true}))
		for _, command := range []driver.PowerCommand{driver.On, driver.Reset, driver.SoftOff, driver.Off, driver.Off} {
			must(t, d.SetPower(t.Context(), target, command))
		}
		sensors, err := d.Sensors(t.Context(), target)
		must(t, err)
		same(t, sensors, model.Sensor{Type: "Temperature", Name: "CPU", Value: 42, Unit: "Cel"})
	}
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	must(t, err)
	equal(t, string(log), strings.Repeat("boot pxe\npower 1\nboot default\nreset 1\nshutdown 1\npower 0\n", 2))

	user := with(target, "ipmi_priv_level", "USER")
	must(t, read(t, d, user))
	fails(t, d.SetPower(t.Context(), user, driver.On), model.DeviceFailed, "ipmi_priv_level")
	fails(t, read(t, d, with(target, "ipmi_username", "nobody")), model.DeviceFailed, "refused the user name or password")
	wrong := with(target, "ipmi_password", "s3cr-wrong")
	fails(t, read(t, d, wrong), model.DeviceFailed, "refused the user name or password")
	fails(t, read(t, newDriver(t, Options{ReplyTimeout: short}), with(wrong, "ipmi_protocol_version", "1.5")), model.DeviceFailed, "password")
}
