package lifecycle

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store"
)

var seeds = flag.Uint64("seeds", 4, "how many seeds the model-based test tries")

const moves = 500

// TestRandomVerbsFaultsAndRestarts holds four promises, whatever happens.
func TestRandomVerbsFaultsAndRestarts(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, syncing+`clean_callback_timeout = 1
deploy_callback_timeout = 1
inspect_wait_timeout = 1
rescue_callback_timeout = 1
service_callback_timeout = 1
power_state_change_timeout = 1
soft_power_off_timeout = 1
[ingot]
lock_wait = 0.02`)
			host := w.enrol()
			staysOn := []*machine{w.enrol(neverOff), w.enrol(neverOff, childOf(host)), host}
			machines := append([]*machine{w.enrol(), w.enrol(), w.enrol(fastTrack)}, staysOn...)
			audit := func(s *servertest.Server) {
				for _, m := range machines {
					m.audit(s)
				}
			}
			w.onWrite.Store(&audit)

			random, reached := rand.New(rand.NewPCG(seed, 0)), map[lifecycle.State]bool{}
			for range moves {
				m := machines[random.IntN(len(machines))]
				reached[m.move(random)] = true
				time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
			}

			// With its faults left as they are, each node must still come to rest.
			for _, m := range machines {
				w.eventually(m.name+" comes to rest", func() bool {
					n := m.node()
					if n.ProvisionState.Held() {
						w.try("PUT", m.path()+"/states/provision", order("unhold"))
					}
					return !n.ProvisionState.Passing() && n.Reservation == ""
				})
			}
			audit(w.life.server.Load())
			w.onWrite.Store(nil)
			for _, m := range staysOn {
				m.gotNoPowerOff()
			}
			if !reached[lifecycle.Available] || !reached[lifecycle.Active] || len(reached) < 10 {
				t.Errorf("the walk reached only %v", reached)
			}
		})
	}
}

// audit runs before every commit, and so sees what each one left.
func (m *machine) audit(s *servertest.Server) {
	before := m.look()
	n, err := store.Nodes.Get(s.Services.Store.Read(m.w.ctx), m.uuid)
	if err != nil || n.State != lifecycle.Available {
		return
	}
	if n.Retired {
		m.w.t.Errorf("%s is retired and available", m.name)
	}
	if after := m.look(); after.diskWrites == before.diskWrites && after.disk != erased {
		m.w.t.Errorf("%s is available with %s on its disk, after %q", m.name, after.disk, after.log)
	}
}

// move does one random thing to a machine, and returns the state it was in.
func (m *machine) move(random *rand.Rand) lifecycle.State {
	w, from := m.w, m.node().ProvisionState
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	send := func(method, path, body string) {
		if r := w.try(method, m.path()+path, body); r.status >= http.StatusInternalServerError {
			w.t.Fatalf("%s %s %s: %d %s", method, path, body, r.status, r.body)
		}
	}
	switch dice := random.IntN(100); {
	case dice < 58:
		verb := pick(verbs...)
		if valid := from.Allowed(); len(valid) > 0 && dice < 50 && (!from.Passing() || dice < 15) {
			verb = string(valid[random.IntN(len(valid))])
		}
		fields, step := arguments[verb], pick("deploy.hold", "power.power_off", "power.reboot", "management.job", "bios.tune", flash)
		if dice%3 == 0 {
			fields = map[string][]string{"clean": {cleanSteps(step)}, "service": {serviceSteps(step, "deploy.flash_nic")}, "rescue": fields}[verb]
		}
		send("PATCH", "", setting("/instance_info", imageInfo))
		send("PUT", "/states/provision", order(verb, fields...))
	case dice < 63:
		send("PUT", "/states/power", order(pick("power on", "power off", "soft power off", "rebooting", "soft rebooting")))
	case dice < 71:
		send("PATCH", "", setting("/retired", pick("true", "false", "false")))
	case dice < 81:
		send("DELETE", "/maintenance", "")
	case dice < 87:
		m.injectFault(random.IntN(8), pick("deploy.erase_devices", "deploy.erase_devices_metadata", "deploy.write_image", "deploy.check"))
	case dice < 97:
		m.with(func(s *state) { s.bmcDown, s.deaf, s.noBoot, s.mute, s.failing = false, false, false, false, "" })
	default:
		w.crash()
	}
	return from
}

func (m *machine) injectFault(which int, step string) {
	m.with(func(s *state) {
		switch which {
		case 0:
			s.bmcDown = true
		case 1:
			s.deaf = true
		case 2:
			s.noBoot = true
		case 3:
			s.mute = true
		case 4:
			s.loseReply = true
		case 5:
			s.failing = step
		case 6:
			// The agent restarts and forgets its commands.
			if s.agent != nil {
				s.agent.commands = nil
			}
		default:
			// A power cut.
			s.stop()
			s.on = false
		}
	})
}
