package lifecycle

import (
	"fmt"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestATenantsSystemIsAskedBeforeItsPowerIsCut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for _, c := range []struct {
		verb, body string
		end        lifecycle.State
		want       string
	}{
		{"service", serviceSteps("deploy.check"), lifecycle.Active, "[power soft off power on power off power on]"},
		{"service", serviceSteps("power.reboot"), lifecycle.Active, "[power soft off power on]"},
		{"rescue", `"rescue_password": "x"`, lifecycle.Rescue, "[power soft off power on]"},
		{"rebuild", `"configdrive": null`, lifecycle.Active, "[power soft off power on power off power on]"},
		{"deleted", `"configdrive": null`, lifecycle.Available, "[power off power on power off]"},
	} {
		m := w.active()
		m.forget()
		equal(t, c.verb+" "+c.body, m.run(c.verb, c.end, c.body).did("power"), c.want)
	}
	m := w.active(neverOff)
	m.forget()
	m.run("service", lifecycle.Active, serviceSteps("deploy.check"))
	equal(t, "a machine that stays on", m.did("power"), "[power soft reset power reset]")
}

func TestASystemThatDoesNotShutDownIsForcedAfterTheTimeout(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "[conductor]\nsoft_power_off_timeout = 1")
	for field, want := range map[string]string{
		`"disable_power_off": false`: "[power soft off power off power on power off power on]",
		neverOff:                     "[power soft reset power reset power reset]",
	} {
		m := w.active(field)
		m.with(func(s *state) { s.stubborn, s.log = true, nil })
		m.run("service", lifecycle.Active, serviceSteps("deploy.check"))
		equal(t, field, m.did("power"), want)
		contains(t, fmt.Sprint(m.history()), "within 1s")
	}
}
