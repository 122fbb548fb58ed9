//go:build stock

package stock

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/test/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// A bench is a lab with one host, and a folder in which commands run.
type bench struct {
	*story.Node
	lab *lab.Lab
	dir string
}

func newBench(t *testing.T, spec lab.Spec) *bench {
	t.Helper()
	dir := t.TempDir()
	if keep := os.Getenv(labtest.KeepVariable); keep != "" {
		dir = filepath.Join(keep, t.Name())
		must(t, os.RemoveAll(dir))
	}
	assets := os.Getenv(labtest.AssetsVariable)
	l, err := lab.Start(t.Context(), lab.Assets{BinDir: assets, Dir: assets}, dir, spec)
	must(t, err)
	b := &bench{Node: story.NewNode(l, l.Hosts[0], func(line string) { t.Log(line) }), lab: l, dir: dir}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + b.Evidence())
		}
		must(t, l.Close())
	})
	return b
}

// try runs a program with none of the user's settings, and returns all that it prints.
func (b *bench) try(t *testing.T, program string, arguments ...string) (string, error) {
	t.Helper()
	ctx, cancel := story.Limit(t.Context())
	defer cancel()
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Dir = b.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "INGOT_URL=http://" + b.lab.Server.Address.String()}
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (b *bench) run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	output, err := b.try(t, program, arguments...)
	t.Logf("$ %s %s\n%s", filepath.Base(program), strings.Join(arguments, " "), output)
	must(t, err)
	return output
}

func (b *bench) ingot(t *testing.T, arguments ...string) string {
	t.Helper()
	return b.run(t, b.lab.Assets.Ingot(), arguments...)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
