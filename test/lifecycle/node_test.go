package lifecycle

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	neverOff  = `"disable_power_off": true`
	fastTrack = `"driver_info": {"fast_track": true}`
	imageInfo = `{"image_source": "http://images.invalid/os.qcow2?signature=hush-hush", "image_checksum": "` + sha256 + `"}`
	sha256    = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
)

// enrol makes a machine with a tenant's data on it. fields are members of the
// node's JSON.
func (w *world) enrol(fields ...string) *machine {
	w.t.Helper()
	n := w.serial.Add(1)
	m := &machine{w: w, name: fmt.Sprintf("m%d", n), mac: fmt.Sprintf("52:54:00:00:%02x:%02x", n>>8, n&255)}
	m.disk = tenantData
	given := model.Object("{" + strings.Join(fields, ",") + "}")
	spec := model.NewObject(map[string]string{"name": m.name, "driver": "sim"}).Merge(given).
		With("driver_info", model.Object("").With("sim_password", bmcPassword).Merge(given.Object("driver_info")))
	var created client.Node
	w.expect(http.StatusCreated, "POST", "/v1/nodes", spec.JSON()).into(w.t, &created)
	m.uuid = created.UUID
	w.machines.Store(m.uuid, m)
	w.expect(http.StatusCreated, "POST", "/v1/ports", fmt.Sprintf(
		`{"node_uuid": %q, "address": %q, "local_link_connection": {"switch_id": "02:00:00:00:00:01", "port_id": %q}}`, m.uuid, m.mac, m.name))
	return m
}

func (w *world) manageable(fields ...string) *machine {
	w.t.Helper()
	return w.enrol(fields...).run("manage", lifecycle.Manageable)
}

func (w *world) available(fields ...string) *machine {
	w.t.Helper()
	m := w.manageable(fields...).run("provide", lifecycle.Available).set("/instance_info", imageInfo)
	if w.cloud != nil {
		m.attach()
	}
	return m
}

func (w *world) active(fields ...string) *machine {
	w.t.Helper()
	return w.available(fields...).run("active", lifecycle.Active)
}

func (m *machine) path() string { return "/v1/nodes/" + m.uuid }

func (m *machine) node() (n client.Node) {
	m.w.t.Helper()
	m.w.expect(http.StatusOK, "GET", m.path(), "").into(m.w.t, &n)
	return n
}

func setting(path, value string) string {
	return fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, path, value)
}

func (m *machine) set(path, value string) *machine {
	m.w.t.Helper()
	m.w.expect(http.StatusOK, "PATCH", m.path(), setting(path, value))
	return m
}

func order(verb string, fields ...string) string {
	return "{" + strings.Join(append([]string{`"target": "` + verb + `"`}, fields...), ",") + "}"
}

// steps writes a list of steps, each given as "interface.step" and then, after
// a space, any other members of its JSON.
func steps(kind string, each ...string) string {
	for i, step := range each {
		id, more, _ := strings.Cut(step, " ")
		kind, name, _ := strings.Cut(id, ".")
		if each[i] = fmt.Sprintf(`{"interface": %q, "step": %q`, kind, name); more != "" {
			each[i] += ", " + more
		}
	}
	return `"` + kind + `steps": [` + strings.Join(each, "}, ") + "}]"
}

func cleanSteps(each ...string) string   { return steps("clean_", each...) }
func deploySteps(each ...string) string  { return steps("deploy_", each...) }
func serviceSteps(each ...string) string { return steps("service_", each...) }

func at(priority int, id string) string {
	return fmt.Sprintf(`%s "args": {}, "priority": %d`, id, priority)
}

// ask sends a verb that must be accepted.
func (m *machine) ask(verb string, fields ...string) *machine {
	m.w.t.Helper()
	m.w.expect(http.StatusAccepted, "PUT", m.path()+"/states/provision", order(verb, fields...))
	return m
}

// refuses sends a verb that must get status, with a message that holds parts.
func (m *machine) refuses(status int, body string, parts ...string) {
	m.w.t.Helper()
	m.w.expect(status, "PUT", m.path()+"/states/provision", body, parts...)
}

// run sends a verb and waits for the state that it should end in.
func (m *machine) run(verb string, want lifecycle.State, fields ...string) *machine {
	m.w.t.Helper()
	m.ask(verb, fields...).await(want)
	return m
}

// await waits for a state, and fails early if the node comes to rest elsewhere.
func (m *machine) await(want lifecycle.State) (n client.Node) {
	m.w.t.Helper()
	m.w.eventually(m.name+" is "+string(want), func() bool {
		n = m.node()
		return n.ProvisionState == want || !n.ProvisionState.Passing()
	})
	if n.ProvisionState != want {
		m.w.t.Fatalf("%s is %q, not %q: %s\n%q", m.name, n.ProvisionState, want, n.LastError, m.look().log)
	}
	return n
}

// fails waits for a failed state whose last_error holds parts.
func (m *machine) fails(want lifecycle.State, parts ...string) client.Node {
	m.w.t.Helper()
	n := m.await(want)
	contains(m.w.t, n.LastError, parts...)
	return n
}

// stall holds a step until the returned function is called.
func (m *machine) stall(id string) (release func()) {
	m.with(func(s *state) { s.stalled = id })
	return func() { m.with(func(s *state) { s.stalled = "" }) }
}

// awaitStep waits until the node is parked in a step that has begun.
func (m *machine) awaitStep(id string) {
	m.w.t.Helper()
	m.w.eventually(m.name+" is parked in "+id, func() bool {
		n := m.node()
		return len(m.did("step "+id)) > 0 && n.Reservation == "" && m.why().Step == id && m.why().WaitingFor != ""
	})
}

func (m *machine) power(target string) client.Node {
	m.w.t.Helper()
	m.w.expect(http.StatusAccepted, "PUT", m.path()+"/states/power", order(target))
	var n client.Node
	m.w.eventually("the power request ends", func() bool {
		n = m.node()
		return n.TargetPowerState == ""
	})
	return n
}

func (m *machine) awaitRunning(what string) {
	m.w.t.Helper()
	m.w.eventually(m.name+" runs "+what, func() bool { return m.look().running == what })
}

type why struct {
	Summary, Operation, Step string
	WaitingFor               string `json:"waiting_for"`
	Since                    string
	TimesOutAt               string                    `json:"times_out_at"`
	LastSign                 struct{ What, At string } `json:"last_sign"`
	Next                     []string
}

func (m *machine) why() (w why) {
	m.w.t.Helper()
	m.w.expect(http.StatusOK, "GET", "/ingot"+m.path()+"/why", "").into(m.w.t, &w)
	return w
}

type event struct {
	Event, Severity, User, State string
	Type                         string   `json:"event_type"`
	Duration                     *float64 `json:"duration_seconds"`
}

func (m *machine) history() []event {
	m.w.t.Helper()
	var list struct{ History []event }
	m.w.expect(http.StatusOK, "GET", m.path()+"/history?detail=true", "").into(m.w.t, &list)
	return list.History
}

// visited lists the states that the node has entered.
func (m *machine) visited() (states []string) {
	m.w.t.Helper()
	for _, e := range m.history() {
		if e.Type == "transition" {
			states = append(states, e.State)
		}
	}
	return states
}
