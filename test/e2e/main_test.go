//go:build qemu

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
)

const (
	assetsVariable = "INGOT_E2E_ASSETS"
	// keepVariable names a folder that keeps each test's disks and logs.
	keepVariable = "INGOT_E2E_KEEP"
)

func TestMain(m *testing.M) {
	if lab.Isolated() {
		os.Exit(m.Run())
	}
	status, err := buildAndIsolate()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// buildAndIsolate builds the programs afresh, so that no test meets a stale one.
func buildAndIsolate() (int, error) {
	dir, err := os.MkdirTemp("", "ingot-e2e")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-o", dir, "../../cmd/ingot", "../../cmd/ingot-agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("go build: %w\n%s", err, output)
	}
	if err := (lab.Assets{BinDir: dir, Dir: dir}).Build(context.Background(), os.Stdout); err != nil {
		return 0, err
	}
	// The tests' own folders go inside, so that they are removed even after Ctrl-C.
	return lab.Isolate([]string{assetsVariable + "=" + dir, "TMPDIR=" + dir})
}

// A bench is a lab with one host, which a test has to itself.
type bench struct {
	*story.Node
	lab *lab.Lab
	api *client.Client
	dir string
}

func newBench(t *testing.T, spec lab.Spec) *bench {
	t.Helper()
	t.Parallel()
	return newSolitaryBench(t, spec)
}

// newSolitaryBench is for a test that no other may run beside.
func newSolitaryBench(t *testing.T, spec lab.Spec) *bench {
	t.Helper()
	dir := t.TempDir()
	if keep := os.Getenv(keepVariable); keep != "" {
		dir = filepath.Join(keep, t.Name())
		must(t, os.RemoveAll(dir))
	}
	assets := os.Getenv(assetsVariable)
	l, err := lab.Start(t.Context(), lab.Assets{BinDir: assets, Dir: assets}, dir, spec)
	must(t, err)
	b := &bench{Node: story.NewNode(l, l.Hosts[0], func(line string) { t.Log(line) }), lab: l, api: l.Server.Client, dir: dir}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + b.Evidence())
		}
		must(t, l.Close())
	})
	return b
}

// enrolUncleaned enrols the node with automated cleaning off. That saves a
// boot in the tests that are not about cleaning.
func (b *bench) enrolUncleaned(t *testing.T) {
	t.Helper()
	spec := b.Spec()
	spec.AutomatedClean = new(false)
	must(t, b.Enrol(t.Context(), spec))
}

func (b *bench) patch(t *testing.T, patch ...client.PatchOp) {
	t.Helper()
	_, err := b.api.PatchNode(t.Context(), b.Name, patch...)
	must(t, err)
}

// await waits until done reports true.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := story.Limit(t.Context())
	defer cancel()
	if err := lab.Until(ctx, func() (bool, error) { return done(), nil }); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

// A scene is a part of a test that starts where the one before it ended, which
// saves boots.
type scene struct {
	name string
	run  func(*bench, *testing.T)
}

// play stops at the first scene that fails.
func (b *bench) play(t *testing.T, scenes ...scene) {
	for _, s := range scenes {
		if !t.Run(s.name, func(t *testing.T) { s.run(b, t) }) {
			return
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
