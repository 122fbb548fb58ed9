package lifecycle

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/ingot-metal/ingot/internal/model/lifecycle" //nolint:revive // The tables below are made of state names.
)

// allowed is the specification, written apart from the server's table: for
// each state, the verbs that it takes and where each one ends.
var allowed = map[State]map[string]State{
	Enroll:         {"manage": Manageable},
	Manageable:     {"clean": Manageable, "inspect": Manageable, "provide": Available, "adopt": Active},
	InspectWait:    {"abort": InspectFailed},
	InspectFailed:  {"inspect": Manageable, "manage": Manageable},
	CleanWait:      {"abort": CleanFailed},
	CleanHold:      {"abort": CleanFailed, "unhold": Manageable},
	CleanFailed:    {"manage": Manageable},
	AdoptFailed:    {"adopt": Active, "manage": Manageable},
	Available:      {"manage": Manageable, "active": Active},
	DeployWait:     {"abort": DeployFailed, "deleted": Available},
	DeployHold:     {"abort": DeployFailed, "unhold": Active},
	DeployFailed:   {"active": Active, "rebuild": Active, "deleted": Available},
	Active:         {"rebuild": Active, "deleted": Available, "rescue": Rescue, "service": Active},
	Error:          {"rebuild": Active, "deleted": Available},
	RescueWait:     {"abort": RescueFailed, "deleted": Available},
	RescueFailed:   {"deleted": Available, "rescue": Rescue, "unrescue": Active},
	Rescue:         {"deleted": Available, "rescue": Rescue, "unrescue": Active},
	UnrescueFailed: {"deleted": Available, "rescue": Rescue, "unrescue": Active},
	ServiceWait:    {"abort": ServiceFailed, "deleted": Available},
	ServiceHold:    {"abort": ServiceFailed, "unhold": Active},
	ServiceFailed:  {"deleted": Available, "rescue": Rescue, "service": Active, "abort": Active},
}

var (
	verbs   = strings.Fields("manage inspect clean provide adopt active deploy rebuild deleted undeploy rescue unrescue service abort unhold")
	aliases = strings.NewReplacer("undeploy", "deleted", "deploy", "active")
	// arguments are what a verb needs.
	arguments = map[string][]string{
		"clean": {cleanSteps("deploy.erase_devices")}, "service": {serviceSteps("deploy.check")}, "rescue": {`"rescue_password": "open sesame"`},
	}
)

// reach brings a new machine into a state by way of the API.
func (w *world) reach(want State) *machine {
	rescued := func(...string) *machine { return w.active().run("rescue", Rescue, arguments["rescue"]...) }
	holds := map[string]string{
		"clean": cleanSteps("deploy.hold"), "service": serviceSteps("deploy.hold"), "active": deploySteps(at(50, "deploy.hold")),
	}
	for _, way := range []struct {
		from                           func(...string) *machine
		verb                           string
		running, waiting, held, failed State
	}{
		{w.enrol, "manage", Verifying, "", "", ""},
		{w.manageable, "inspect", Inspecting, InspectWait, "", InspectFailed},
		{w.manageable, "clean", Cleaning, CleanWait, CleanHold, CleanFailed},
		{w.manageable, "adopt", Adopting, "", "", AdoptFailed},
		{w.available, "active", Deploying, DeployWait, DeployHold, DeployFailed},
		{w.active, "deleted", Deleting, "", "", Error},
		{w.active, "rescue", Rescuing, RescueWait, "", RescueFailed},
		{rescued, "unrescue", Unrescuing, "", "", UnrescueFailed},
		{w.active, "service", Servicing, ServiceWait, ServiceHold, ServiceFailed},
	} {
		if !slices.Contains([]State{way.running, way.waiting, way.held, way.failed}, want) {
			continue
		}
		m := way.from()
		if want == way.held {
			return m.run(way.verb, want, holds[way.verb])
		}
		m.with(func(s *state) {
			s.frozen, s.noBoot, s.bmcDown = want == way.running, want == way.waiting, want == way.failed
		})
		m.run(way.verb, want, arguments[way.verb]...)
		m.with(func(s *state) { s.bmcDown = false })
		return m
	}
	return map[State]func(...string) *machine{Enroll: w.enrol, Manageable: w.manageable, Available: w.available, Active: w.active, Rescue: rescued}[want]()
}

func TestEveryStateAndVerb(t *testing.T) {
	t.Parallel()
	equal(t, "number of states", len(States()), 30)
	for _, from := range States() {
		t.Run(string(from), func(t *testing.T) {
			t.Parallel()
			conf := ""
			if from.Passing() && allowed[from] == nil {
				// These are locked throughout, and each refusal would wait for that to pass.
				conf = "[ingot]\nlock_wait = 0.1"
			}
			w := newWorld(t, conf)
			witness := w.reach(from)
			for _, verb := range verbs {
				to, ok := allowed[from][aliases.Replace(verb)]
				if !ok {
					before := witness.visited()
					witness.refuses(http.StatusBadRequest, order(verb, arguments[verb]...), string(from))
					equal(t, verb+" changed the states", witness.visited(), before)
					continue
				}
				m := w.reach(from).ask(verb, arguments[verb]...)
				if verb != "abort" {
					m.with(func(s *state) { s.noBoot = false })
				}
				if n := m.await(to); !to.Failed() && (n.TargetProvisionState != "" || n.Reservation != "") {
					t.Errorf("%s left the target %q and the reservation %q", verb, n.TargetProvisionState, n.Reservation)
				} else if to.Failed() {
					contains(t, n.LastError, "aborted")
				}
			}
		})
	}
}

func TestAWrongVerbListsTheValidOnes(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable()
	m.refuses(http.StatusBadRequest, order("active"), "inspect, clean, provide, adopt")
	m.refuses(http.StatusBadRequest, order("provid"), "Did you mean", "provide")
}
