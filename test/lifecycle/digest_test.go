package lifecycle

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func (m *machine) digest(verb string, fields ...string) string {
	m.w.t.Helper()
	digest := model.Object(m.w.expect(http.StatusOK, "POST", "/ingot"+m.path()+"/plan", order(verb, fields...)).body).Text("digest")
	if digest == "" {
		m.w.t.Fatal("the plan has no digest")
	}
	return digest
}

// confirm sends a verb with the digest of its plan.
func (m *machine) confirm(status int, digest, verb string, fields ...string) *machine {
	m.w.t.Helper()
	m.w.expect(status, "POST", "/ingot"+m.path()+"/plan/run", order(verb, append(fields, `"digest": "`+digest+`"`)...))
	return m
}

func (p plan) ids() (ids []string) {
	for _, s := range p.Steps {
		ids = append(ids, s.Interface+"."+s.Step)
	}
	return ids
}

func TestADigestHoldsForOneDeployment(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").active()
	first := m.digest("undeploy")
	m.run("undeploy", lifecycle.Available).confirm(http.StatusConflict, first, "undeploy")
	m.set("/instance_info", imageInfo).run("deploy", lifecycle.Active).confirm(http.StatusConflict, first, "undeploy")
	m.confirm(http.StatusBadRequest, "", "undeploy")
	equal(t, "the later deployment", []any{m.node().ProvisionState, m.look().disk}, []any{lifecycle.Active, image})

	second := m.digest("undeploy")
	m.set("/automated_clean", "false").confirm(http.StatusConflict, second, "undeploy")
	m.set("/automated_clean", "null").confirm(http.StatusConflict, second, "rebuild")
	m.set("/extra/note", `"harmless"`).power("power off")
	m.w.crash()
	m.confirm(http.StatusAccepted, second, "undeploy").await(lifecycle.Available)
}

func TestADigestHoldsForOneListOfSteps(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.active()
	w.runbook("CUSTOM_FIX", "", `bios.tune "args": {"password": "hunter22"},`)
	w.expect(http.StatusCreated, "POST", "/v1/deploy_templates", `{"name": "CUSTOM_FIX", `+steps("", at(110, "bios.tune"))+`}`)
	w.expect(http.StatusNoContent, "PUT", m.path()+"/traits/CUSTOM_FIX", "")
	const runbook = `"runbook": "CUSTOM_FIX"`

	m.confirm(http.StatusConflict, m.digest("service", serviceSteps("power.power_on")), "service", serviceSteps("power.power_off"))
	m.confirm(http.StatusConflict, m.digest("service", serviceSteps(`bios.tune "args": {"password": "a"}`)), "service", serviceSteps(`bios.tune "args": {"password": "b"}`))

	// One who may edit the runbook cannot tell a right guess at its secret from a wrong one.
	seen := []string{m.digest("service", runbook)}
	for _, guess := range []string{"wrong", "hunter22"} {
		w.expect(http.StatusOK, "PATCH", "/v1/runbooks/CUSTOM_FIX", setting("/steps/0/args/password", `"`+guess+`"`))
		m.confirm(http.StatusConflict, seen[len(seen)-1], "service", runbook)
		digest := m.digest("service", runbook)
		equal(t, "a digest comes back after the guess "+guess, slices.Contains(seen, digest), false)
		seen = append(seen, digest)
	}

	rebuild := m.set("/instance_info/traits", `["CUSTOM_FIX"]`).digest("rebuild")
	w.expect(http.StatusOK, "PATCH", "/v1/deploy_templates/CUSTOM_FIX", setting("/steps/0/interface", `"raid"`))
	rebuild = m.confirm(http.StatusConflict, rebuild, "rebuild").digest("rebuild")
	m.set("/instance_info/image_source", `"http://images.invalid/other"`).confirm(http.StatusConflict, rebuild, "rebuild").forget()
	m.confirm(http.StatusAccepted, m.digest("service", runbook), "service", runbook).await(lifecycle.Active)
	equal(t, "steps", m.ran(), "bios.tune")
}

func TestADigestOutlastsTheAgent(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable(fastTrack).run("clean", lifecycle.Manageable, cleanSteps("deploy.erase_devices"))
	equal(t, "complete with the agent", m.plan("provide").Complete, true)
	digest := m.digest("provide")
	m.power("power off")
	equal(t, "complete without it", m.plan("provide").Complete, false)

	release := m.stall("deploy.erase_devices")
	defer release()
	m.confirm(http.StatusAccepted, digest, "provide").awaitStep("deploy.erase_devices")
	// The plan is refused in the moments when the node is at work.
	abortDigest := func() (digest string) {
		m.w.eventually("the abort has a plan", func() bool {
			digest = model.Object(m.w.try("POST", "/ingot"+m.path()+"/plan", order("abort")).body).Text("digest")
			return digest != ""
		})
		return digest
	}
	before := abortDigest()
	m.look().agent.beat()
	equal(t, "the digest of an abort after a heartbeat", abortDigest(), before)
}

func TestThePlansOfUnholdAndAbort(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").active()
	m.run("service", lifecycle.ServiceHold, serviceSteps("bios.tune", "deploy.hold", "raid.tune", "deploy.hold", "power.power_off"))
	unhold := m.plan("unhold")
	equal(t, "unhold", []any{unhold.To, unhold.ids()}, "[active [raid.tune deploy.hold power.power_off]]")
	abort := m.plan("abort")
	equal(t, "abort", []any{abort.To, abort.ids()}, "[service failed []]")
	contains(t, fmt.Sprint(abort.Notes), "do not run: raid.tune, deploy.hold, power.power_off")

	first, stop := m.digest("unhold"), m.digest("abort")
	m.confirm(http.StatusAccepted, first, "unhold").await(lifecycle.ServiceHold)
	m.confirm(http.StatusConflict, first, "unhold")
	equal(t, "at the second hold", m.plan("unhold").ids(), "[power.power_off]")
	m.confirm(http.StatusAccepted, stop, "abort").await(lifecycle.ServiceFailed)
	contains(t, fmt.Sprint(m.plan("abort").Notes), "boots the tenant's system")
	m.run("service", lifecycle.ServiceHold, serviceSteps("deploy.hold")).confirm(http.StatusConflict, stop, "abort")
}

func TestARequestIsRefusedExactlyWhenItsDryRunIs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	idleAgent := w.manageable(fastTrack).run("clean", lifecycle.Manageable, cleanSteps("deploy.erase_devices"))
	for m, bodies := range map[*machine][]string{
		w.manageable(): {order("clean", cleanSteps("management.flash")), order("clean", cleanSteps("deploy.hold"+onChildren))},
		w.active():     {order("service", serviceSteps(`bios.tune "args": {"lvel": 1}`)), order("service", serviceSteps("deploy.check"), `"disable_ramdisk": true`)},
		idleAgent:      {order("clean", cleanSteps("deploy.erase_device")), order("clean", cleanSteps("deploy.burn"))},
	} {
		for _, body := range bodies {
			dry := w.expect(http.StatusBadRequest, "POST", "/ingot"+m.path()+"/plan", body)
			equal(t, body, w.try("PUT", m.path()+"/states/provision", body), dry)
		}
	}
}
