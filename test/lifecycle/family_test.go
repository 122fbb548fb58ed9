package lifecycle

import (
	"net/http"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	onChildren = ` "execute_on_child_nodes": true`
	ownSupply  = `"driver_info": {"has_dedicated_power_supply": "True"}`
)

func childOf(parent *machine) string { return `"parent_node": "` + parent.name + `"` }

func TestParentsAreChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	parent := w.enrol(`"owner": "a"`)
	child := w.enrol(childOf(parent))
	grandchild := w.enrol(childOf(child))
	equal(t, "stored parent", child.node().ParentNode, parent.uuid)
	w.expect(http.StatusOK, "GET", parent.path()+"/children", "", child.uuid)
	for _, descendant := range []*machine{parent, child, grandchild} {
		w.expect(http.StatusBadRequest, "PATCH", parent.path(), setting("/parent_node", `"`+descendant.uuid+`"`), "own ancestor")
	}
	w.expect(http.StatusBadRequest, "PATCH", child.path(), setting("/parent_node", `"nobody"`))
	w.expect(http.StatusBadRequest, "POST", "/v1/nodes", `{"driver": "sim", "owner": "b", `+childOf(parent)+`}`, "another owner")
	w.expect(http.StatusConflict, "DELETE", parent.path(), "", "parent")
}

func TestPowerFollowsTheFamily(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	parent := w.manageable()
	child, independent := w.manageable(childOf(parent)), w.manageable(childOf(parent), ownSupply)
	states := func() []any {
		return []any{parent.look().on, child.look().on, independent.look().on, parent.node().PowerState, child.node().PowerState}
	}
	independent.power("power on")
	equal(t, "with its own supply", states(), []any{false, false, true, "power off", "power off"})

	// While the one that must go first does not obey, the other gets no command.
	for _, c := range []struct {
		target      string
		first, last *machine
		want        []any
	}{
		{"power on", parent, child, []any{true, true, true, "power on", "power on"}},
		{"power off", child, parent, []any{false, false, true, "power off", "power off"}},
	} {
		c.first.with(func(s *state) { s.deaf, s.log = true, nil })
		c.last.with(func(s *state) { s.deaf, s.log = false, nil })
		w.expect(http.StatusAccepted, "PUT", c.last.path()+"/states/power", order(c.target))
		w.eventually("the first is waited for", func() bool { return c.last.why().WaitingFor == "node "+c.first.name+" to "+c.target })
		equal(t, "commands", [][]string{c.first.did("power"), c.last.did("power")}, [][]string{{c.target}, {}})
		c.first.pressButton(c.target == "power on")
		w.eventually("the request ends", func() bool { return c.last.node().TargetPowerState == "" })
		equal(t, c.target, states(), c.want)
	}
}

func TestAParentDoesNotCutTheWorkOfAChild(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	parent := w.manageable()
	child := w.manageable(childOf(parent))
	child.stall("deploy.erase_devices")
	child.ask("provide").awaitStep("deploy.erase_devices")
	contains(t, parent.power("power off").LastError, child.name, "clean wait")
	equal(t, "power", []bool{parent.look().on, child.look().on}, []bool{true, true})
}

func TestStepsOnChildren(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	parent := w.manageable()
	a, b := w.manageable(childOf(parent)), w.manageable(childOf(parent))
	only := func(m *machine) string { return onChildren + `, "limit_child_node_execution": ["` + m.uuid + `"]` }
	parent.run("clean", lifecycle.Manageable, cleanSteps("bios.tune"+onChildren, "power.power_on"+only(a), "power.reboot"+only(a), "management.job"+only(b), "power.power_off"+onChildren))
	equal(t, "first child", a.look().log, "[step bios.tune power on power off power on power off]")
	equal(t, "second child", b.look().log, "[step bios.tune step management.job]")
	equal(t, "parent", parent.look().log, "[power on]")

	for step, cause := range map[string]string{"deploy.erase_devices" + onChildren: "on child node", "bios.tune" + only(w.enrol()): "not a child"} {
		parent.refuses(http.StatusBadRequest, order("clean", cleanSteps(step)), cause)
	}

	b.forget()
	parent.run("provide", lifecycle.Available).set("/instance_info", imageInfo)
	parent.run("active", lifecycle.Active, deploySteps(at(120, "raid.tune")+","+only(b)))
	parent.run("service", lifecycle.Active, serviceSteps("power.tune"+only(b)))
	equal(t, "deploy and service steps", b.ran(), "raid.tune power.tune")
}
