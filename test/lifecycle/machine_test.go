package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// What a machine's disk holds.
const (
	tenantData = "a tenant's data"
	halfDone   = "half-done work"
	erased     = "nothing"
	image      = "the image"
)

// machine is a simulated server, and the test's handle on its node.
type machine struct {
	w               *world
	uuid, name, mac string
	// vif is the tenant's port that was last attached.
	vif string

	mu sync.Mutex
	state
}

// state is all that can be seen of a machine, and the faults that it has.
type state struct {
	on       bool
	override driver.BootOverride
	// running is "", "firmware", "disk", "agent", "locked down", "rescue" or "network instance".
	running string
	agent   *agent
	halt    context.CancelFunc
	params  string
	disk    string
	// sending counts the agent's requests in flight; switching holds back new ones.
	sending   int
	switching bool
	// diskWrites counts the changes of disk.
	diskWrites int
	// log lists what the BMC and the agents have done.
	log []string

	bmcDown, deaf, noReset, noBoot bool
	// noScript leaves it to the test to fetch the boot script.
	noScript bool
	// stubborn makes the running system ignore a request to shut down or restart.
	stubborn bool
	// serial is the machine's, as its BMC gives it.
	serial string
	// frozen makes calls to the BMC hang.
	frozen bool
	update string
	// failing and stalled name steps that fail, and that do not end.
	failing, stalled string
	// loseReply makes the agent drop its answer to the next step that it starts.
	loseReply bool
	mute      bool
	// extraSteps are offered by the agent for every kind of work.
	extraSteps string
	// ownSteps, if set, replace the usual ones.
	ownSteps string
	// report, if set, is the result of the agent's steps, even of one that fails.
	report     string
	rescueHash string
	// macs are those that the BMC lists.
	macs []string
	jobs int
	// networks are those that Neutron has the machine on; see checkNetworks for breaches.
	networks, breaches []string
}

func (m *machine) with(change func(*state)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.state)
	m.checkNetworks()
}

func (m *machine) look() (s state) {
	m.with(func(now *state) {
		s = *now
		s.log = slices.Clone(now.log)
	})
	return s
}

// did returns the entries of the log that start with one of prefixes.
func (m *machine) did(prefixes ...string) []string {
	return slices.DeleteFunc(m.look().log, func(entry string) bool {
		return !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(entry, p) })
	})
}

func (m *machine) forget() { m.with(func(s *state) { s.log = nil }) }

func (s *state) write(content string) { s.disk, s.diskWrites = content, s.diskWrites+1 }

func (s *state) stop() {
	if s.halt != nil {
		s.halt()
	}
	s.running, s.agent = "", nil
}

func (m *machine) obey(s *state, command driver.PowerCommand) error {
	resets := command == driver.Reset || command == driver.SoftReset
	if resets && !s.on {
		return errors.New("the machine is off")
	}
	s.log = append(s.log, "power "+string(command))
	asks := command == driver.SoftOff || command == driver.SoftReset
	if s.deaf || (asks && s.stubborn) || (command == driver.On && s.on) {
		return nil
	}
	s.stop()
	if s.on = resets || command == driver.On; !s.on {
		return nil
	}
	fromNetwork := s.override.Device == model.BootPXE
	if !s.override.Persistent {
		s.override = driver.BootOverride{}
	}
	if s.running = "disk"; fromNetwork {
		var ctx context.Context
		ctx, s.halt = context.WithCancel(m.w.ctx)
		s.running = "firmware"
		m.w.tasks.Go(func() { m.bootFromNetwork(ctx) })
	}
	return nil
}

func (m *machine) bootFromNetwork(ctx context.Context) {
	var payload *netboot.Payload
	if !retry(ctx, func() bool {
		m.w.mu.RLock()
		defer m.w.mu.RUnlock()
		directory := fleet.New(m.w.life.server.Load().Services).Directory
		directory.Seen(ctx, m.mac, "DHCP request")
		var err error
		if payload, err = directory.Payload(ctx, m.mac); err == nil && payload != nil && ctx.Err() == nil && !m.look().noScript {
			_, err = directory.NoteScriptFetch(ctx, m.mac, netip.MustParseAddr("127.0.0.1"))
		}
		return err == nil
	}) || !retry(ctx, func() bool { return !m.look().noBoot }) {
		return
	}
	var a *agent
	m.with(func(s *state) {
		switch {
		case ctx.Err() != nil:
		case payload == nil:
			s.running = "disk"
		case strings.Contains(payload.Params, "root=/dev/ram0"):
			s.running, s.params = "network instance", payload.Kernel.URL+" "+payload.Params
		default:
			a = &agent{m: m, ctx: ctx, url: fmt.Sprintf("https://%s.invalid:9999", m.uuid)}
			s.running, s.params, s.agent = "agent", payload.Params, a
			s.log = append(s.log, "ramdisk")
		}
	})
	if a != nil {
		a.run(strings.Contains(payload.Params, "ipa-inspection-collectors"))
	}
}
