package lifecycle

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/ingot-metal/ingot/internal/cli"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// command runs `ingot` with a terminal for its input. Once the output holds cue,
// it calls meanwhile and then answers yes.
func (w *world) command(cue string, meanwhile func(), args ...string) (code int, output string) {
	user, tty, err := pty.Open()
	must(w.t, err)
	defer user.Close()
	defer tty.Close()
	out := &cued{cue: cue, act: sync.OnceFunc(func() {
		meanwhile()
		_, _ = io.WriteString(user, "y\n")
	})}
	root := cli.New()
	root.SetArgs(append([]string{"--url", w.life.server.Load().URL}, args...))
	root.SetIn(tty)
	root.SetOut(out)
	root.SetErr(out)
	return cli.Execute(w.ctx, root), out.text.String()
}

type cued struct {
	mu   sync.Mutex
	text strings.Builder
	cue  string
	act  func()
}

func (c *cued) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text.Write(p)
	if strings.Contains(c.text.String(), c.cue) {
		c.act()
	}
	return len(p), nil
}

const question = "Go ahead?"

func (m *machine) redeploy() {
	m.run("undeploy", lifecycle.Available).set("/instance_info", imageInfo).run("deploy", lifecycle.Active)
}

func TestAnAnswerDoesNotHoldForALaterDeployment(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for _, words := range []string{"undeploy", "retire", "power off", "rebuild --image http://images.invalid/new"} {
		m := w.active()
		code, output := w.command(question, m.redeploy, append(strings.Fields("node "+words), "--select", "name="+m.name)...)
		n := m.node()
		equal(t, words+": "+output, []any{code, n.ProvisionState, n.Retired, m.look().on, strings.Contains(output, "has changed")}, "[1 active false true true]")
	}
}

func TestAnAnswerDoesNotHoldForAChangedRunbook(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.active()
	w.runbook("CUSTOM_FIX", "", "power.power_on")
	w.expect(http.StatusNoContent, "PUT", m.path()+"/traits/CUSTOM_FIX", "")
	edit := func() {
		w.expect(http.StatusOK, "PATCH", "/v1/runbooks/CUSTOM_FIX", setting("/steps/0/step", `"power_off"`))
	}
	args := []string{"node", "service", "--runbook", "CUSTOM_FIX", "--select", "name=" + m.name, "--wait"}
	code, output := w.command(question, edit, args...)
	equal(t, output, []any{code, m.look().on}, "[1 true]")
	contains(t, output, "steps: power.power_on", "HTTP 409")
	code, output = w.command(question, func() {}, args...)
	equal(t, output, []any{code, m.look().on}, "[0 false]")
}

func TestAVerbRunsOnlyThePlansThatItNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	a, b := w.active(), w.active()
	_, shown := w.command(question, func() {}, "node", "undeploy", a.name, b.name, "--dry-run")
	flags := strings.Fields(strings.Join(regexp.MustCompile(`--plan \w+`).FindAllString(shown, -1), " "))
	equal(t, shown, len(flags), 4)
	b.redeploy()
	code, output := w.command(question, func() {}, append([]string{"node", "undeploy", a.name, b.name, "--yes", "--wait"}, flags...)...)
	contains(t, output, b.name+": the node or its plan has changed")
	equal(t, output, []any{code, a.node().ProvisionState, b.node().ProvisionState}, "[1 available active]")
}

func TestRetireSparesATenantWhoCameMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.available()
	code, output := w.command("from available: erase", func() { m.run("deploy", lifecycle.Active) }, "node", "retire", m.name, "--yes")
	equal(t, output, []any{code, m.node().ProvisionState, m.node().Retired, m.look().disk}, []any{1, lifecycle.Active, false, image})
}
