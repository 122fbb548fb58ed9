package lifecycle

import (
	"context"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/driver/ipxe"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const bmcPassword = "right-password"

// bmc is the driver of the hardware type "sim".
type bmc struct {
	w    *world
	life *life
	kind model.InterfaceKind
}

func hardware(w *world, l *life) driver.Registry {
	choices := inband.Choices(false, nil)
	choices[model.BootInterface] = []driver.Choice{{Name: "ipxe", Interface: ipxe.Boot{Serving: true}}}
	for _, kind := range []model.InterfaceKind{model.PowerInterface, model.ManagementInterface, model.BIOSInterface, model.RAIDInterface} {
		choices[kind] = []driver.Choice{{Name: "sim", Interface: bmc{w, l, kind}}}
	}
	return driver.Registry{{Name: "sim", Choices: choices}}
}

func (bmc) Validate(*driver.Target) error { return nil }

func (b bmc) machine(t *driver.Target) *machine {
	found, _ := b.w.machines.Load(t.UUID)
	return found.(*machine)
}

func (b bmc) call(ctx context.Context, t *driver.Target, what string, act func(*machine, *state) error) error {
	m := b.machine(t)
	if !retry(ctx, func() bool { return !m.look().frozen }) {
		return ctx.Err()
	}
	return b.life.call(what, func() (err error) {
		m.with(func(s *state) {
			switch password := t.Info.Text("sim_password"); {
			case s.bmcDown:
				err = model.DeviceFailed.Errorf("the BMC does not answer")
			case password != bmcPassword:
				// A careless BMC, to prove that the secret gets no further.
				err = model.DeviceFailed.Errorf("the BMC refused the password %s", password)
			default:
				err = act(m, s)
			}
		})
		return err
	})
}

func (b bmc) PowerState(ctx context.Context, t *driver.Target) (power model.PowerState, err error) {
	err = b.call(ctx, t, "reading power", func(_ *machine, s *state) error {
		if power = model.PowerOff; s.on {
			power = model.PowerOn
		}
		return nil
	})
	return power, err
}

func (b bmc) SetPower(ctx context.Context, t *driver.Target, command driver.PowerCommand) error {
	m := b.machine(t)
	m.with(func(s *state) { s.switching = true })
	defer m.with(func(s *state) { s.switching = false })
	if !retry(ctx, func() bool { return m.look().sending == 0 }) {
		return ctx.Err()
	}
	return b.call(ctx, t, "power "+string(command), func(m *machine, s *state) error {
		if s.noReset && command == driver.Reset {
			return model.Unsupported.Errorf("the BMC has no reset")
		}
		return m.obey(s, command)
	})
}

func (bmc) PowerCommands() []driver.PowerCommand {
	return []driver.PowerCommand{driver.On, driver.Off, driver.SoftOff, driver.Reset, driver.SoftReset}
}

func (b bmc) BootDevice(ctx context.Context, t *driver.Target) (override driver.BootOverride, err error) {
	err = b.call(ctx, t, "reading the boot device", func(_ *machine, s *state) error {
		override = s.override
		return nil
	})
	return override, err
}

func (b bmc) SetBootDevice(ctx context.Context, t *driver.Target, override driver.BootOverride) error {
	return b.call(ctx, t, "setting the boot device", func(_ *machine, s *state) error {
		s.override, s.log = override, append(s.log, "boot "+string(override.Device))
		return nil
	})
}

func (bmc) BootDevices(context.Context, *driver.Target) ([]model.BootDevice, error) {
	return []model.BootDevice{model.BootPXE, model.BootDisk}, nil
}

func (b bmc) MACs(ctx context.Context, t *driver.Target) (macs []string, err error) {
	err = b.call(ctx, t, "reading MACs", func(_ *machine, s *state) error {
		macs = s.macs
		return nil
	})
	return macs, err
}

func (b bmc) SerialNumbers(_ context.Context, t *driver.Target) ([]string, error) {
	return []string{b.machine(t).look().serial}, nil
}

func (b bmc) RunningUpdate(ctx context.Context, t *driver.Target) (update string, err error) {
	err = b.call(ctx, t, "reading updates", func(_ *machine, s *state) error {
		update = s.update
		return nil
	})
	return update, err
}

func (b bmc) Sensors(ctx context.Context, t *driver.Target) ([]model.Sensor, error) {
	return []model.Sensor{{Type: "Temperature", Name: "Inlet", Value: 21, Unit: "Cel"}, {Type: "Temperature", Name: "Inlet", Value: 23, Unit: "Cel"}},
		b.call(ctx, t, "reading sensors", func(*machine, *state) error { return nil })
}

// Steps gives every interface the harmless step "tune". Management also has
// "flash", which must never run twice, and "job", which runs in the BMC.
func (b bmc) Steps() []driver.Step {
	anywhere := map[lifecycle.Work]int{lifecycle.CleanWork: 0, lifecycle.DeployWork: 0, lifecycle.ServiceWork: 0}
	act := func(name string) func(context.Context, *driver.Call) (model.Outcome, error) {
		id := string(b.kind) + "." + name
		return func(ctx context.Context, call *driver.Call) (model.Outcome, error) {
			return model.Outcome{}, b.call(ctx, call.Target, id, func(_ *machine, s *state) error {
				if s.failing == id || call.Args.Text("level") == "absurd" {
					return model.DeviceFailed.Errorf("the BMC refused %s", call.Args)
				}
				s.log = append(s.log, "step "+id)
				return nil
			})
		}
	}
	steps := []driver.Step{{Name: "tune", Priority: anywhere, Crash: model.Repeat, Run: act("tune"), Args: map[string]model.Arg{"level": {}, "password": {}}}}
	if b.kind != model.ManagementInterface {
		return steps
	}
	return append(steps,
		driver.Step{Name: "flash", Priority: anywhere, Run: act("flash"), Args: map[string]model.Arg{"url": {Description: "The image.", Required: true}}},
		driver.Step{Name: "reset_ilo", Priority: anywhere, Crash: model.Repeat, Run: act("reset_ilo")},
		driver.Step{Name: "job", Priority: anywhere, Crash: model.Observe, Reboots: true, Run: b.job},
	)
}

func (b bmc) job(ctx context.Context, call *driver.Call) (outcome model.Outcome, err error) {
	err = b.call(ctx, call.Target, "management.job", func(_ *machine, s *state) error {
		submitted := call.Checkpoint != "" || (call.Crashed && s.jobs > 0)
		if !submitted {
			s.jobs, s.log = s.jobs+1, append(s.log, "step management.job")
		}
		if !submitted || s.stalled == "management.job" {
			outcome = model.Outcome{Pause: model.PauseCallback, WaitingFor: "the BMC's job", Poll: 10 * time.Millisecond, Deadline: call.Deadline, Checkpoint: `{"job":1}`}
		} else if s.agent != nil {
			s.stop()
			s.running = "disk"
		}
		return nil
	})
	return outcome, err
}
