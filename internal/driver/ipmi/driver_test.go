package ipmi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"
	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
)

func TestPower(t *testing.T) {
	d := newDriver(t, Options{})
	s, target := startLab(t)
	fails(t, d.SetPower(t.Context(), target, driver.Reset), model.DeviceFailed, "is off")
	fails(t, d.SetPower(t.Context(), target, driver.SoftReset), model.Unsupported, "soft reset")
	for _, command := range []driver.PowerCommand{driver.Off, driver.SoftOff, driver.On, driver.On, driver.Reset, driver.SoftOff, driver.On, driver.Off} {
		must(t, d.SetPower(t.Context(), target, command))
		state, err := d.PowerState(t.Context(), target)
		must(t, err)
		equal(t, state == model.PowerOn, command == driver.On || command == driver.Reset)
	}
	same(t, s.Actions(), "on", "reset", "soft off", "on", "off")
	equal(t, s.Logins(), 0)
}

func TestBootDeviceMatchesTheBMC(t *testing.T) {
	d := newDriver(t, Options{})
	s, target := startLab(t)
	devices, err := d.BootDevices(t.Context(), target)
	must(t, err)
	same(t, devices, model.BootSetup, model.BootCDROM, model.BootDisk, model.BootPXE, model.BootSafe)
	fails(t, d.SetBootDevice(t.Context(), target, driver.BootOverride{Device: "tape"}), model.Unsupported, "tape")
	fails(t, d.SetBootDevice(t.Context(), target, driver.BootOverride{Device: model.BootSafe}), model.DeviceFailed, "refused Set System Boot Options")
	rapid.Check(t, func(rt *rapid.T) {
		want := driver.BootOverride{Device: rapid.SampledFrom([]model.BootDevice{"", "pxe", "disk", "cdrom", "bios"}).Draw(rt, "device")}
		want.Persistent = want.Device != "" && rapid.Bool().Draw(rt, "persistent")
		target.BootMode = rapid.SampledFrom([]model.BootMode{"", model.BIOS, model.UEFI}).Draw(rt, "mode")
		err := d.SetBootDevice(context.Background(), target, want)
		got, unreadable := d.BootDevice(context.Background(), target)
		held := bmc.Boot{Device: string(want.Device), Persistent: want.Persistent, UEFI: target.BootMode != model.BIOS}
		if err != nil || unreadable != nil || got != want || s.Boot() != held {
			rt.Fatalf("set %v (%v), read %v (%v), the BMC holds %v", want, err, got, unreadable, s.Boot())
		}
	})
}

func TestBootRequests(t *testing.T) {
	disk := driver.BootOverride{Device: model.BootDisk, Persistent: true}
	for _, c := range []struct {
		keep    bool
		disable any
		vendor  string
		mode    model.BootMode
		want    []string
	}{
		{false, nil, "", model.UEFI, []string{"03 08", "05 e0 08 00 00 00"}},
		{false, "False", "Supermicro", model.UEFI, []string{"05 e0 24 00 00 00"}},
		{true, nil, "Supermicro", model.BIOS, []string{"05 c0 08 00 00 00"}},
		{true, true, "", model.BIOS, []string{"03 08", "05 c0 08 00 00 00"}},
	} {
		q := startQuirky(t, nil)
		target := with(q.target, "ipmi_disable_boot_timeout", c.disable)
		target.BootMode, target.Properties = c.mode, model.Object("").With("vendor", c.vendor)
		must(t, newDriver(t, Options{KeepBootTimeout: c.keep}).SetBootDevice(t.Context(), target, disk))
		same(t, q.requests(types.CommandSetSystemBootOptions), c.want...)
	}
}

func TestIgnoredBootDeviceFails(t *testing.T) {
	q := startQuirky(t, func(_ *quirky, command types.Command, _ []byte) ([]byte, types.CompletionCode, bool) {
		return []byte{1, 5, 0xc0, 0x08, 0, 0, 0}, 0, command == types.CommandGetSystemBootOptions
	})
	err := newDriver(t, Options{}).SetBootDevice(t.Context(), q.target, driver.BootOverride{Device: model.BootPXE})
	fails(t, err, model.DeviceFailed, `but reports "disk"`)
}

func TestSensors(t *testing.T) {
	d := newDriver(t, Options{})
	_, target := startLab(t)
	sensors, err := d.Sensors(t.Context(), target)
	must(t, err)
	same(t, sensors, model.Sensor{Type: "Temperature", Name: "CPU Temp", Value: 42, Unit: "Cel"}, model.Sensor{Type: "Fan", Name: "Fan 1", Value: 5400, Unit: "RPM"},
		model.Sensor{Type: "Voltage", Name: "12V", Value: 12, Unit: "V"}, model.Sensor{Type: "Power", Name: "System Power", Value: 180, Unit: "W"})

	sensors, err = d.Sensors(t.Context(), startQuirky(t, nil).target)
	must(t, err)
	same(t, sensors)

	endless := startQuirky(t, func(q *quirky, command types.Command, _ []byte) ([]byte, types.CompletionCode, bool) {
		if command == types.CommandGetSDR && len(q.requests(types.CommandReserveSDRRepo)) == 1 {
			return nil, codeReservationLost, true
		}
		return []byte{1, 0, 1, 0, 0x51, 0xc0, 0}, 0, command == types.CommandGetSDR
	})
	_, err = d.Sensors(t.Context(), endless.target)
	fails(t, err, model.DeviceFailed, "more than 2048")
}

func TestWrongLogin(t *testing.T) {
	d := newDriver(t, Options{})
	q := startQuirky(t, nil)
	must(t, read(t, d, q.target))
	fails(t, read(t, d, with(q.target, "ipmi_password", "s3cr-wrong")), model.DeviceFailed, "refused the user name or password")
	fails(t, read(t, d, with(q.target, "ipmi_username", "nobody")), model.DeviceFailed, "refused the user name or password")
	equal(t, q.opens.Load(), 3) // One try each: more could lock the account.
}

func TestCipherSuites(t *testing.T) {
	d := newDriver(t, Options{})
	for suite, opens := range map[types.CipherSuiteID]int32{17: 2, 3: 3} {
		q := startQuirky(t, nil, suite)
		must(t, read(t, d, q.target))
		must(t, read(t, d, q.target))
		equal(t, q.opens.Load(), opens)
		fails(t, read(t, d, with(q.target, "ipmi_cipher_suite", 20-suite)), model.DeviceFailed, "ipmi_cipher_suite")
		same(t, q.requests(types.CommandGetChannelCipherSuites))
	}
	q := startQuirky(t, nil)
	q.ignoreSuite17.Store(true)
	must(t, read(t, newDriver(t, Options{ReplyTimeout: short}), q.target))

	status := types.NewRmcpStatusError(types.RmcpStatusCodeInvalidRole)
	equal(t, errors.Is(explainHandshake(17, status), errSuite), true)
}

func TestLostAnswers(t *testing.T) {
	t.Parallel()
	var lossy atomic.Value
	lossy.Store(types.CommandGetChassisStatus)
	q := startQuirky(t, func(q *quirky, command types.Command, _ []byte) ([]byte, types.CompletionCode, bool) {
		if lossy.CompareAndSwap(command, types.Command{}) {
			q.lose.Store(1)
		}
		return nil, 0, false
	})
	d := newDriver(t, Options{ReplyTimeout: short})
	q.lose.Store(1)
	must(t, read(t, d, q.target))

	lossy.Store(types.CommandChassisControl)
	must(t, d.SetPower(t.Context(), q.target, driver.On))
	lossy.Store(types.CommandChassisControl)
	fails(t, d.SetPower(t.Context(), q.target, driver.Reset), model.DeviceFailed, "not sent again")
	same(t, q.requests(types.CommandChassisControl), "01", "03")
}

func TestOnlyBusyIsRepeated(t *testing.T) {
	for _, c := range []struct {
		code        types.CompletionCode
		times, sent int
		failure     string
	}{
		{0xc0, 2, 3, ""},
		{0xc0, 99, busyAttempts, "0xc0"},
		{codeTimeout, 1, 1, "not sent again"},
		{0xd5, 1, 1, "refused Chassis Control"},
	} {
		q := startQuirky(t, func(q *quirky, command types.Command, _ []byte) ([]byte, types.CompletionCode, bool) {
			return nil, c.code, command == types.CommandChassisControl && len(q.requests(command)) <= c.times
		})
		if err := newDriver(t, Options{}).SetPower(t.Context(), q.target, driver.On); c.failure == "" {
			must(t, err)
		} else {
			fails(t, err, model.DeviceFailed, c.failure)
		}
		equal(t, len(q.requests(types.CommandChassisControl)), c.sent)
	}
}

func TestDeadBMCDelaysOnlyItself(t *testing.T) {
	conn, dead := listen(t)
	_, healthy := startLab(t)
	d := newDriver(t, Options{ReplyTimeout: time.Hour, CommandRetryTimeout: time.Hour})
	result := make(chan error)
	go func() { result <- read(t, d, dead) }()
	_, _, err := conn.ReadFrom(make([]byte, 100))
	must(t, err)
	must(t, read(t, d, healthy))
	must(t, d.Close())
	equal(t, errors.Is(<-result, context.Canceled), true)
	fails(t, read(t, d, healthy), model.Unavailable, "shutting down")

	fails(t, read(t, newDriver(t, Options{ReplyTimeout: time.Millisecond}), dead), model.DeviceFailed, "unreachable")
	err = read(t, newDriver(t, Options{ReplyTimeout: time.Hour, CommandRetryTimeout: time.Millisecond}), dead)
	equal(t, errors.Is(err, context.DeadlineExceeded), true)
}

func TestCancelledCallLogsOut(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	q := startQuirky(t, func(q *quirky, command types.Command, _ []byte) ([]byte, types.CompletionCode, bool) {
		if command == types.CommandChassisControl {
			q.lose.Store(1)
			cancel()
		}
		return nil, 0, false
	})
	err := newDriver(t, Options{}).SetPower(ctx, q.target, driver.On)
	fails(t, err, model.DeviceFailed, "may have carried it out")
	equal(t, len(q.requests(types.CommandCloseSession)), 1)
}

func TestCallsTakeTurnsAndAreSpaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var qs queues
		var calls sync.WaitGroup
		var starts []time.Duration
		begin := time.Now()
		for range 3 {
			calls.Go(func() {
				equal(t, qs.use(t.Context(), "bmc", 5*time.Second, func(*int) error {
					starts = append(starts, time.Since(begin))
					return pause(t.Context(), time.Second)
				}), nil)
			})
		}
		calls.Wait()
		same(t, starts, 0, 6*time.Second, 12*time.Second)

		time.Sleep(2 * forgetAfter)
		must(t, qs.use(t.Context(), "other", 0, func(*int) error { return nil }))
		equal(t, len(qs.byAddress), 1)
	})
}

func TestInjectNMI(t *testing.T) {
	d := newDriver(t, Options{})
	s, target := startLab(t)
	if err := d.InjectNMI(t.Context(), target); model.KindOf(err) != model.Invalid {
		t.Errorf("a machine that is off: got %v", err)
	}
	must(t, d.SetPower(t.Context(), target, driver.On))
	must(t, d.InjectNMI(t.Context(), target))
	if got := s.Actions(); len(got) != 2 || got[1] != "nmi" {
		t.Errorf("the BMC saw %q", got)
	}
}
