//go:build boot

package boot

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/test/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m, buildARM) }

// buildARM takes minutes, so it does nothing if -run leaves TestARM out.
func buildARM(ctx context.Context, dir string) error {
	flag.Parse()
	pattern, _, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	if wanted, err := regexp.MatchString(pattern, "TestARM"); !wanted {
		return err
	}
	if err := labtest.Build(ctx, "arm64", filepath.Join(dir, "ingot-agent-arm64"), "../../cmd/ingot-agent"); err != nil {
		return err
	}
	return lab.Assets{BinDir: dir, Dir: dir}.BuildARM(ctx, os.Stdout)
}

// A bench is a lab with one host, which a test has to itself.
type bench struct {
	*story.Node
	t   *testing.T
	lab *lab.Lab
	dir string
}

func newBench(t *testing.T, spec lab.Spec) *bench {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	if keep := os.Getenv(labtest.KeepVariable); keep != "" {
		dir = filepath.Join(keep, t.Name())
		must(t, os.RemoveAll(dir))
	}
	assets := os.Getenv(labtest.AssetsVariable)
	l, err := lab.Start(t.Context(), lab.Assets{BinDir: assets, Dir: assets}, dir, spec)
	must(t, err)
	b := &bench{Node: story.NewNode(l, l.Hosts[0], func(line string) { t.Log(line) }), t: t, lab: l, dir: dir}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n", b.Contacts(), "\n"+b.Evidence())
		}
		must(t, l.Close())
	})
	return b
}

// restart gives the server other settings, and a log of every boot file.
func (b *bench) restart(config string) {
	b.t.Helper()
	must(b.t, b.lab.Server.Close())
	must(b.t, b.lab.Server.Start(b.t.Context(), "[DEFAULT]\ndebug = true\n"+config))
}

// manageable enrols the node, with no cleaning to save a boot.
func (b *bench) manageable(bootInterface string, patch ...client.PatchOp) {
	b.t.Helper()
	spec := b.Spec()
	spec.AutomatedClean = new(false)
	must(b.t, b.Enrol(b.t.Context(), spec))
	b.patch(append(patch, client.Set(bootInterface, "boot_interface"))...)
	must(b.t, b.Manage(b.t.Context()))
}

func (b *bench) available(bootInterface string, patch ...client.PatchOp) {
	b.t.Helper()
	b.manageable(bootInterface, patch...)
	b.do(client.ProvisionRequest{Target: lifecycle.Provide}, lifecycle.Available)
}

func (b *bench) patch(patch ...client.PatchOp) {
	b.t.Helper()
	_, err := b.lab.Server.Client.PatchNode(b.t.Context(), b.Name, patch...)
	must(b.t, err)
}

func (b *bench) do(request client.ProvisionRequest, want lifecycle.State) {
	b.t.Helper()
	_, err := b.Do(b.t.Context(), request, want)
	must(b.t, err)
}

// expect checks that text holds each of parts, and none that starts with "!".
func (b *bench) expect(what, text string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			b.t.Errorf("%s: want %q absent: %t", what, part, absent)
		}
	}
}

// expectContacts checks the ports that the machine has sent to, likewise.
func (b *bench) expectContacts(parts ...string) {
	b.t.Helper()
	b.expect("the machine's traffic", strings.Join(b.Contacts(), " ")+" ", parts...)
}

// expectLoaders checks all the loaders that the server has sent by a protocol.
func (b *bench) expectLoaders(protocol string, want ...string) {
	b.t.Helper()
	var sent []string
	for line := range strings.Lines(b.lab.Server.Log.Text()) {
		_, file, _ := strings.Cut(line, "a boot file by "+protocol+`" file=`)
		file, _, _ = strings.Cut(strings.TrimPrefix(file, "/"), " ")
		if strings.HasSuffix(file, ".efi") || strings.HasSuffix(file, ".pxe") || strings.HasSuffix(file, ".kpxe") {
			sent = append(sent, file)
		}
	}
	if sent = slices.Compact(sent); !slices.Equal(sent, want) {
		b.t.Errorf("the loaders sent by %s are %q, not %q", protocol, sent, want)
	}
}

// staticNetwork is the network_data that puts the machine at an address which no DHCP range holds.
func (b *bench) staticNetwork() (address string, data model.Object) {
	address = strings.TrimSuffix(b.lab.Network.Address.String(), "1") + "200"
	return address, model.Object(fmt.Sprintf(`{"links": [{"id": "nic", "type": "phy", "ethernet_mac_address": %q}], "services": [],
		"networks": [{"id": "net", "network_id": "", "type": "ipv4", "link": "nic", "ip_address": %q, "netmask": "255.255.255.0"}]}`, b.MAC(), address))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
