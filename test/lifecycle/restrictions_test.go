package lifecycle

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestADisallowedStepIsRefusedWhenAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "[api]\ndisallow_clean_steps = bios.tune, deploy.burn\ndisallow_deploy_steps = raid.tune\ndisallow_service_steps = power.power_off")
	w.runbook("CUSTOM_TUNE", "", "bios.tune")
	m := w.manageable()
	w.expect(http.StatusNoContent, "PUT", m.path()+"/traits/CUSTOM_TUNE", "")
	for _, asked := range []string{cleanSteps("bios.tune"), cleanSteps("deploy.burn"), cleanSteps("bios.tune" + onChildren), `"runbook": "CUSTOM_TUNE"`} {
		m.refuses(http.StatusBadRequest, order("clean", asked), "[api]disallow_clean_steps")
	}
	m.run("clean", lifecycle.Manageable, cleanSteps("raid.tune")).run("provide", lifecycle.Available).set("/instance_info", imageInfo)
	m.refuses(http.StatusBadRequest, order("deploy", deploySteps(at(110, "raid.tune"))), "[api]disallow_deploy_steps")
	m.run("deploy", lifecycle.Active)
	// A built-in step does the same under any interface.
	for _, id := range []string{"power.power_off", "bios.power_off"} {
		m.refuses(http.StatusBadRequest, order("service", serviceSteps(id)), "[api]disallow_service_steps")
	}
}

func TestADisallowedStepIsLeftOutWhenNobodyAsked(t *testing.T) {
	t.Parallel()
	const disallow = "[api]\ndisallow_clean_steps = bios.tune, deploy.erase_devices_metadata\ndisallow_deploy_steps = bios.tune\n[conductor]\n"
	equal(t, "default steps", newWorld(t, disallow+"clean_step_priority_override = bios.tune:50").available().ran(), "deploy.erase_devices")

	w := newWorld(t, disallow+"automated_cleaning_step_source = runbook\nautomated_cleaning_runbook = CUSTOM_A\nautomated_cleaning_runbook_validate_traits = false")
	w.runbook("CUSTOM_A", "", "bios.tune", "deploy.erase_devices")
	m := w.available()
	equal(t, "a runbook's steps", m.ran(), "deploy.erase_devices")

	w.expect(http.StatusCreated, "POST", "/v1/deploy_templates", `{"name": "CUSTOM_A", `+steps("", at(120, "bios.tune"), at(110, "raid.tune"))+`}`)
	w.expect(http.StatusNoContent, "PUT", m.path()+"/traits/CUSTOM_A", "")
	m.set("/instance_info/traits", `["CUSTOM_A"]`).forget()
	const note = "bios.tune, from the deploy template CUSTOM_A, is left out by [api]disallow_deploy_steps"
	contains(t, fmt.Sprint(m.plan("deploy").Notes), note)
	m.run("deploy", lifecycle.Active)
	equal(t, "a template's steps", [][]string{m.did("step bios"), m.did("step raid")}, "[[] [step raid.tune]]")
	contains(t, fmt.Sprint(m.history()), note)
}

func TestAStepThatIsDisallowedDuringAHoldDoesNotRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.active().run("service", lifecycle.ServiceHold, serviceSteps("deploy.hold", "bios.tune"))
	w.reconfigure("[api]\ndisallow_service_steps = bios.tune")
	m.ask("unhold").fails(lifecycle.ServiceFailed, "disallow_service_steps")
	equal(t, "steps", m.did("step bios"), "[]")
}

func TestAStepDoesNotReachAChildThatChangedHands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	parent := w.active()
	child := w.manageable(childOf(parent))
	parent.run("service", lifecycle.ServiceHold, serviceSteps("deploy.hold", "bios.tune"+onChildren))
	child.set("/lessee", `"newcomer"`)
	parent.ask("unhold").fails(lifecycle.ServiceFailed, "changed hands")
	equal(t, "the child's steps", child.ran(), "")
}

func TestAnUndeployDoesNotCleanByARunbookThatChangedAfterIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "[conductor]\nautomated_cleaning_step_source = runbook\nautomated_cleaning_runbook = CUSTOM_A\nautomated_cleaning_runbook_validate_traits = false")
	w.runbook("CUSTOM_A", "", "deploy.erase_devices")
	m := w.active()
	m.with(func(s *state) { s.deaf = true })
	m.ask("undeploy")
	w.expect(http.StatusOK, "PATCH", "/v1/runbooks/CUSTOM_A", setting("/steps/-", `{"interface": "bios", "step": "tune", "order": 5}`))
	m.with(func(s *state) { s.deaf = false })
	m.pressButton(false)
	m.fails(lifecycle.CleanFailed, "has changed")
	equal(t, "steps", m.did("step bios"), "[]")
}
