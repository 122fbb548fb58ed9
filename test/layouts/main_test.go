//go:build guest

package layouts

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/test/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m, buildSystem) }

// A bench is a lab with one manageable host, whose agent stays up between operations.
type bench struct {
	*story.Node
	t   *testing.T
	lab *lab.Lab
	api *client.Client
}

func newBench(t *testing.T, spec lab.Spec, config string, edit func(*client.NodeSpec)) *bench {
	dir := t.TempDir()
	if keep := os.Getenv(labtest.KeepVariable); keep != "" {
		dir = filepath.Join(keep, t.Name())
		dt.Must(t, os.RemoveAll(dir))
	}
	assets := os.Getenv(labtest.AssetsVariable)
	l, err := lab.Start(t.Context(), lab.Assets{BinDir: assets, Dir: assets}, dir, spec)
	dt.Must(t, err)
	b := &bench{Node: story.NewNode(l, l.Hosts[0], func(line string) { t.Log(line) }), t: t, lab: l, api: l.Server.Client}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + b.Evidence())
		}
		dt.Must(t, l.Close())
	})
	dt.Must(t, l.Server.Close())
	dt.Must(t, l.Server.Start(t.Context(), "[deploy]\nfast_track = true\n"+config))
	node := b.Spec()
	node.AutomatedClean = new(false)
	edit(&node)
	dt.Must(t, b.Enrol(t.Context(), node))
	dt.Must(t, b.Manage(t.Context()))
	return b
}

func (b *bench) do(request client.ProvisionRequest, want lifecycle.State) *client.Node {
	b.t.Helper()
	dt.Must(b.t, b.api.Provision(b.t.Context(), b.Name, request))
	// Hashing a large image under emulation can outlast a story's patience.
	ctx, cancel := context.WithTimeout(b.t.Context(), 3*story.Patience)
	defer cancel()
	_, _ = b.api.WaitProvision(ctx, b.Name, request.Target, func(*client.Node) {})
	node, err := b.Wait(b.t.Context(), request.Target, want)
	dt.Must(b.t, err)
	return node
}

func (b *bench) set(value any, path ...string) {
	b.t.Helper()
	_, err := b.api.PatchNode(b.t.Context(), b.Name, client.Set(value, path...))
	dt.Must(b.t, err)
}

// serve makes a file the node's image.
func (b *bench) serve(path string) {
	b.t.Helper()
	image, err := b.lab.Images.Add(path)
	dt.Must(b.t, err)
	b.set(image.URL, "instance_info", "image_source")
	b.set(image.Checksum, "instance_info", "image_checksum")
}

// networkData is on every config drive.
const networkData = `{"services":[{"address":"192.0.2.53","type":"dns"}]}`

// deploy fails unless the tenant then boots and the console shows each text.
func (b *bench) deploy(request client.ProvisionRequest, expected ...string) {
	b.t.Helper()
	console := b.Console.FromNow()
	request.ConfigDrive = json.RawMessage(`{"network_data":` + networkData + `}`)
	b.do(request, lifecycle.Active)
	b.expectBoot(console, append(expected, networkData)...)
}

func (b *bench) expectBoot(console lab.Log, expected ...string) {
	b.t.Helper()
	ctx, cancel := story.Limit(b.t.Context())
	defer cancel()
	dt.Must(b.t, console.WaitFor(ctx, tenant.Ready))
	for _, text := range append(expected, "says "+motd) {
		if !strings.Contains(console.Text(), text) {
			b.t.Fatalf("the console lacks %q", text)
		}
	}
}

func step(id string, args model.Object) client.Step {
	kind, name, _ := strings.Cut(id, ".")
	return client.Step{Interface: kind, Step: name, Args: args}
}
