package lifecycle

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestRetirementFields(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m, other := w.manageable(), w.manageable()
	w.expect(http.StatusOK, "GET", m.path(), "", `"retired":false`, `"retired_reason":null`)
	w.expect(http.StatusBadRequest, "PATCH", m.path(), setting("/retired_reason", `"old"`), "Only a retired node")
	m.set("/retired", "true").set("/retired_reason", `"old"`)
	for filter, want := range map[string][2]*machine{"True": {m, other}, "False": {other, m}} {
		if r := w.expect(http.StatusOK, "GET", "/v1/nodes?retired="+filter, "", want[0].uuid); strings.Contains(r.body, want[1].uuid) {
			t.Errorf("retired=%s lists both nodes", filter)
		}
	}
	r, err := w.request("1.60", "PATCH", m.path(), setting("/retired", "false"))
	must(t, err)
	equal(t, "status before 1.61", r.status, http.StatusNotAcceptable)
	w.expect(http.StatusOK, "PATCH", m.path(), `[{"op": "remove", "path": "/retired"}]`, `"retired":false`, `"retired_reason":null`)
}

func TestRetirementInEveryState(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for _, s := range lifecycle.States() {
		if s.Passing() && allowed[s] == nil {
			continue // It is locked.
		}
		want := http.StatusOK
		if s == lifecycle.Available {
			want = http.StatusConflict
		}
		w.expect(want, "PATCH", w.reach(s).path(), setting("/retired", "true"))
	}
}

func TestARetiredNodeIsCleanedButNeverAvailable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.manageable()
	release := m.stall("deploy.erase_devices")
	m.ask("provide").awaitStep("deploy.erase_devices")
	m.set("/retired", "true")
	release()
	m.await(lifecycle.Manageable)
	equal(t, "retired in the middle of a clean", []any{slices.Contains(m.visited(), "available"), m.look().disk}, []any{false, erased})
	m.refuses(http.StatusConflict, order("provide"), "retired")
	m.run("clean", lifecycle.Manageable, cleanSteps("deploy.erase_devices"))
	m.set("/retired", "false").run("provide", lifecycle.Available)

	m = w.active().set("/retired", "true").run("rebuild", lifecycle.Active)
	before := len(m.visited())
	m.run("deleted", lifecycle.Manageable)
	equal(t, "retired while active", []any{slices.Contains(m.visited()[before:], "available"), m.look().disk}, []any{false, erased})
}

func TestARetiredNodeKeepsItsTimeLimit(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "[conductor]\nclean_callback_timeout = 1").manageable(`"retired": true`)
	m.with(func(s *state) { s.noBoot = true })
	m.ask("clean", cleanSteps("deploy.erase_devices")).fails(lifecycle.CleanFailed, "timed out")
}

// beginRetirement confirms the node's retirement plan, and returns the certificate that is promised.
func (m *machine) beginRetirement() string {
	path := "/ingot" + m.path() + "/retirement"
	var plan wire.RetirementPlan
	m.w.expect(http.StatusOK, "GET", path, "").into(m.w.t, &plan)
	var accepted wire.Retirement
	m.w.expect(http.StatusAccepted, "POST", path, `{"digest": "`+plan.Digest+`"}`).into(m.w.t, &accepted)
	return accepted.Certificate
}

func TestARetirementOutlivesTheServerAndCanBeRejoined(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "[deploy]\nerase_devices_priority = 0")
	m := w.active()
	m.with(func(s *state) { s.report = reportOf(clearedDisk) })
	m.forget()
	release := m.stall("deploy.erase_devices_metadata")
	certificate := m.beginRetirement()
	m.awaitStep("deploy.erase_devices_metadata")
	w.crash()
	equal(t, "the certificate of a second request", m.beginRetirement(), certificate)
	release()
	m.await(lifecycle.Manageable)
	w.expect(http.StatusOK, "GET", "/ingot/v1/certificates/"+certificate, "", `"sanitized"`)
	equal(t, "steps", m.did("step deploy.erase"), []string{"step deploy.erase_devices_metadata", "step deploy.erase_devices"})
	equal(t, "offered meanwhile", slices.Contains(m.visited()[slices.Index(m.visited(), "active"):], "available"), false)
}

func TestARetirementStopsAtANodeThatIsSparedMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for reason, spare := range map[string]func(*machine){
		"no longer retired": func(m *machine) { m.set("/retired", "false") },
		"in maintenance":    func(m *machine) { w.expect(http.StatusAccepted, "PUT", m.path()+"/maintenance", "{}") },
	} {
		m := w.active()
		release := m.stall("deploy.flash_nic")
		m.ask("service", serviceSteps("deploy.flash_nic")).awaitStep("deploy.flash_nic")
		certificate := m.beginRetirement()
		spare(m)
		release()
		m.await(lifecycle.ServiceFailed)
		equal(t, reason, m.look().disk, image)
		w.expect(http.StatusNotFound, "GET", "/ingot/v1/certificates/"+certificate, "")
		w.expect(http.StatusOK, "GET", m.path()+"/history", "", "stopped before the erase, since the node is "+reason)
	}
}
