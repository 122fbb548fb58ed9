package lifecycle

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/cli"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// retire runs `ingot node retire`, and calls begun once the command has printed something.
func (m *machine) retire(begun func(), flags ...string) (code int, output string) {
	out := &noticing{notice: begun}
	root := cli.New()
	root.SetArgs(append([]string{"--url", m.w.life.server.Load().URL, "node", "retire", m.name, "--yes", "--timeout", patience.String()}, flags...))
	root.SetOut(out)
	root.SetErr(out)
	return cli.Execute(m.w.ctx, root), out.text.String()
}

type noticing struct {
	text   bytes.Buffer
	notice func()
}

func (n *noticing) Write(p []byte) (int, error) {
	if len(p) > 0 && n.notice != nil {
		n.notice()
	}
	return n.text.Write(p)
}

func TestTheRetireCommandErasesFromEveryState(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for _, from := range lifecycle.States() {
		if from.Passing() && allowed[from] == nil {
			continue // The simulated machine would hang there for good.
		}
		m := w.reach(from)
		m.with(func(s *state) { s.report, s.disk = reportOf(clearedDisk), tenantData })
		if n := m.node(); n.Maintenance && from != lifecycle.CleanFailed {
			code, output := m.retire(nil)
			equal(t, string(from)+" in maintenance", []any{code, strings.Contains(output, "nothing was changed"), m.node().Retired}, []any{1, true, false})
			w.expect(http.StatusAccepted, "DELETE", m.path()+"/maintenance", "")
		}
		m.forget()
		code, output := m.retire(func() { m.with(func(s *state) { s.noBoot = false }) }, "--retired-reason", "old")
		n := m.node()
		equal(t, string(from)+": "+output, []any{code, n.ProvisionState, n.Retired, n.RetiredReason, m.look().disk, strings.Contains(output, "retired and erased (clear)")},
			[]any{0, lifecycle.Manageable, true, "old", erased, true})
	}
}

func TestTheRetireCommandErasesOnceWhateverTheCleaning(t *testing.T) {
	t.Parallel()
	for _, conf := range []string{"", "[conductor]\nautomated_clean = false", "[deploy]\nerase_devices_priority = 0"} {
		m, dir := newWorld(t, conf).active(), t.TempDir()
		m.with(func(s *state) { s.report = reportOf(clearedDisk) })
		_, plan := m.retire(nil, "--dry-run")
		equal(t, plan, []any{strings.Contains(plan, "undeploy, erase every disk"), m.node().Retired, m.look().disk}, []any{true, false, image})
		m.forget()
		code, output := m.retire(nil, "--save", dir)
		erases := len(m.did("step deploy.erase_devices")) - len(m.did("step deploy.erase_devices_"))
		saved, err := os.ReadDir(dir)
		must(t, err)
		equal(t, conf+": "+output, []any{code, m.look().disk, erases, len(saved)}, []any{0, erased, 1, 1})
		for _, file := range saved {
			contains(t, output, strings.TrimSuffix(filepath.Base(file.Name()), ".json"))
		}
	}
}

func TestTheRetireCommandClaimsNoMoreThanTheCertificate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for _, c := range []struct{ report, failing, require, says string }{
		{reportOf(`{"name": "/dev/sda", "status": "erased", "method": "metadata"}`), "", "clear", "data may remain on /dev/sda"},
		{reportOf(clearedDisk, `{"name": "/dev/sdb", "status": "skipped", "reason": "listed"}`), "", "clear", "data may remain on /dev/sdb"},
		{`{"/dev/sda": null}`, "", "clear", "unreported"},
		{reportOf(clearedDisk), "", "purge", "class purge"},
		{reportOf(failedDisk), "deploy.erase_devices", "clear", "clean failed"},
	} {
		// An older certificate, however good, says nothing of today's data.
		m := w.manageable()
		m.with(func(s *state) { s.report = reportOf(clearedDisk) })
		m.run("clean", lifecycle.Manageable, cleanSteps("deploy.erase_devices"))
		m.with(func(s *state) { s.report, s.failing = c.report, c.failing })
		if code, output := m.retire(nil, "--require", c.require); code != 1 || !strings.Contains(output, c.says) || strings.Contains(output, "retired and erased") {
			t.Errorf("%s: got %d, %s", c.says, code, output)
		}
	}
	m := w.active().set("/protected", "true")
	code, output := m.retire(nil)
	equal(t, output, []any{code, m.node().Retired, m.look().disk}, []any{1, false, image})
}
