package ipmi

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func passthru(t *testing.T, d *Driver, target *driver.Target, method string, args model.Object) error {
	_, err := vendorPart{d}.NodeMethods()[method].Run(t.Context(), target, args)
	return err
}

func TestSendRaw(t *testing.T) {
	t.Parallel()
	d, target, dir := startOpenIPMI(t, "", "")
	send := func(raw string) error {
		return passthru(t, d, target, "send_raw", model.Object("{}").With("raw_bytes", raw))
	}
	must(t, send("0x00 0x02 0x01"))
	must(t, send(" chassis 2\t0 "))
	fails(t, send("0x30 0x99"), model.DeviceFailed, "refused the raw command")
	for _, bad := range []string{"", "0x06", "0 2 256", "0 2 s3cr", "1 2", "0x40 1", strings.Repeat("0 ", 300)} {
		fails(t, send(bad), model.Invalid, "raw_bytes")
	}
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	must(t, err)
	equal(t, string(log), "power 1\npower 0\n")
}

func FuzzRawBytes(f *testing.F) {
	f.Add("app 0x01 017 255")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseRaw(model.Object("{}").With("raw_bytes", text))
		if err == nil && len(r.data)+2 != len(strings.Fields(text)) {
			t.Fatalf("%q gave %+v", text, r)
		}
	})
}

func TestBMCReset(t *testing.T) {
	t.Parallel()
	// lost is how many replies go missing from a cold reset on.
	for lost, want := range map[int32]string{0: "", 1: "may have carried it out", 100: ""} {
		q := startQuirky(t, func(q *quirky, command types.Command, _ []byte) ([]byte, types.CompletionCode, bool) {
			if command == types.CommandColdReset {
				q.lose.Store(lost)
			}
			return nil, 0, command == types.CommandColdReset || command == types.CommandWarmReset
		}, 17)
		d := newDriver(t, Options{ReplyTimeout: short})
		fails(t, passthru(t, d, q.target, "bmc_reset", `{"warm": "tepid"}`), model.Invalid, "warm")
		must(t, passthru(t, d, q.target, "bmc_reset", "{}"))
		if err := passthru(t, d, q.target, "bmc_reset", `{"warm": "False"}`); want == "" {
			must(t, err)
		} else {
			fails(t, err, model.DeviceFailed, want)
		}
		same(t, []int{len(q.requests(types.CommandWarmReset)), len(q.requests(types.CommandColdReset))}, 1, 1)
	}
}

func TestAForcedBootDeviceIsSetForOneBoot(t *testing.T) {
	t.Parallel()
	_, target := startLab(t)
	d := newDriver(t, Options{})
	err := d.SetBootDevice(t.Context(), with(target, "ipmi_force_boot_device", true), driver.BootOverride{Device: model.BootPXE, Persistent: true})
	equal(t, errors.Is(err, driver.ErrBootsOnce), true)
	got, err := d.BootDevice(t.Context(), target)
	must(t, err)
	equal(t, got, driver.BootOverride{Device: model.BootPXE})
}
