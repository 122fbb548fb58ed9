//go:build guest

package erasure

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model/attest"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/test/labtest"
)

const (
	mib      = 1 << 20
	diskSize = 16 * mib
	pattern  = "TENANT-SECRET..."
)

// A bench is a lab with one machine, whose agent stays up between cleanings.
type bench struct {
	*story.Node
	lab *lab.Lab
	api *client.Client
	dir string
	// files holds each disk's file by its serial number.
	files map[string]string
	// key is the file with the public key, fetched before any erase.
	key string
}

func newBench(t *testing.T) *bench {
	spec, assets := lab.BIOSHost(), os.Getenv(labtest.AssetsVariable)
	spec.Protocol, spec.DiskSize = lab.Redfish, diskSize
	b := &bench{dir: t.TempDir(), files: map[string]string{}}
	var err error
	b.lab, err = lab.Start(t.Context(), lab.Assets{BinDir: assets, Dir: assets}, b.dir, spec)
	must(t, err)
	b.Node, b.api = story.NewNode(b.lab, b.lab.Hosts[0], func(line string) { t.Log(line) }), b.lab.Server.Client
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + b.Evidence())
		}
		must(t, b.lab.Close())
	})
	node := b.Spec()
	node.DriverInfo = node.DriverInfo.With("fast_track", true)
	must(t, b.Enrol(t.Context(), node))
	must(t, b.Manage(t.Context()))
	key, _ := b.ingot(t, "certificate", "key")
	b.key = b.save(t, "ingot.pub", key)
	return b
}

func (b *bench) save(t *testing.T, name string, content []byte) string {
	path := filepath.Join(b.dir, name)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

// attach adds a disk, or another path to one, from the next boot on. via is a
// prefix for QEMU's name of the file.
func (b *bench) attach(t *testing.T, serial, device, via string) {
	if b.files[serial] == "" {
		b.files[serial] = b.save(t, serial+".raw", make([]byte, diskSize))
	}
	id := fmt.Sprint("d", len(b.Devices))
	options := ",file.locking=off"
	if via != "" {
		options = ""
	}
	b.Devices = append(b.Devices,
		"-drive", "if=none,format=raw,cache=unsafe,werror=report,id="+id+",file="+via+b.files[serial]+options,
		"-device", device+",drive="+id+",serial="+serial)
}

// plant fills every disk from outside.
func (b *bench) plant(t *testing.T) {
	for _, path := range b.files {
		must(t, lab.Disk{Path: path}.Write(bytes.Repeat([]byte(pattern), diskSize/len(pattern))))
	}
}

func (b *bench) read(t *testing.T, serial string) []byte {
	data, err := os.ReadFile(b.files[serial])
	must(t, err)
	return data
}

// remaining counts the bytes of the pattern.
func remaining(data []byte) int { return bytes.Count(data, []byte(pattern)) * len(pattern) }

// ingot runs the real command line, and returns its output and exit code.
func (b *bench) ingot(t *testing.T, args ...string) ([]byte, int) {
	cmd := exec.Command(b.lab.Assets.Ingot(), args...)
	cmd.Env, cmd.Stderr = []string{"INGOT_URL=http://" + b.lab.Server.Address.String()}, t.Output()
	out, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	return out, cmd.ProcessState.ExitCode()
}

// clean runs one step, and returns its one certificate and the file that holds it.
func (b *bench) clean(t *testing.T, step string, want lifecycle.State) (*attest.Certificate, string) {
	t.Helper()
	before, err := b.api.ListCertificates(t.Context(), nil)
	must(t, err)
	_, err = b.Do(t.Context(), client.ProvisionRequest{Target: lifecycle.Clean, CleanSteps: []client.Step{{Interface: "deploy", Step: step}}}, want)
	must(t, err)
	after, err := b.api.ListCertificates(t.Context(), nil)
	must(t, err)
	if len(after) != len(before)+1 {
		t.Fatalf("%d certificates became %d", len(before), len(after))
	}
	id := after[len(before)].UUID
	file, _ := b.ingot(t, "certificate", "show", id, "-o", "json")
	path := b.save(t, id+".json", file)
	shown, _ := b.ingot(t, "certificate", "verify", path, "--key", b.key)
	t.Logf("\n%s", shown)
	var result struct{ Certificate *attest.Certificate }
	out, _ := b.ingot(t, "certificate", "verify", path, "--key", b.key, "-o", "json")
	if must(t, json.Unmarshal(out, &result)); result.Certificate == nil {
		t.Fatalf("the certificate is not authentic: %s", out)
	}
	return result.Certificate, path
}
