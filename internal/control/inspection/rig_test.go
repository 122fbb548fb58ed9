package inspection_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/servertest"
)

const (
	macA = "52:54:00:00:00:0a"
	macB = "52:54:00:00:00:0b"
	macC = "52:54:00:00:00:0c"
)

// machine is what an agent posts: it booted from the first of two NICs.
const machine model.Object = `{"inventory":{"cpu":{"count":4,"architecture":"x86_64","flags":["vmx","aes","fpu"]},"memory":{"total":1073741824},
"boot":{"current_boot_mode":"uefi","pxe_interface":"01-52-54-00-00-00-0a"},"bmc_address":"192.0.2.9",
"interfaces":[{"name":"eth0","mac_address":"` + macA + `","ipv4_address":"198.51.100.4"},{"name":"eth1","mac_address":"` + macB + `","ipv6_address":"fe80::1%eth1"}],
"disks":[{"name":"/dev/sda","size":536870912,"serial":"S1"},{"name":"/dev/sdb","size":107374182400,"serial":"S2","rotational":true}]},
"root_disk":{"name":"/dev/sda","size":536870912},"logs":"H4sI"}`

func withInventory(data model.Object, members model.Object) model.Object {
	return data.With("inventory", data.Object("inventory").Merge(members))
}

type rig struct {
	*testing.T
	*servertest.Server
}

func newRig(t *testing.T, conf string) rig {
	t.Helper()
	return rig{t, servertest.Start(t, servertest.Options{Conf: conf})}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// ask checks a reply's status, and that it holds each text or, after a !, lacks it.
func (r rig) ask(request string, body model.Object, status int, texts ...string) model.Object {
	r.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(r.Context(), method, r.URL+path, strings.NewReader(string(body)))
	if err != nil {
		r.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	// The inspector's clients send no version.
	if path != "/v1/continue" && !strings.HasPrefix(path, "/v1/introspection") {
		req.Header.Set("X-OpenStack-Ironic-API-Version", "1.96")
	}
	response, err := r.Client.HTTP.Do(req)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		r.Fatalf("%s %.200s: %d %s, %v", request, body, response.StatusCode, reply, err)
	}
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); bytes.Contains(reply, []byte(text)) == absent {
			r.Errorf("%s: wrong about %s: %s", request, text, reply)
		}
	}
	return model.Object(reply)
}

// node makes a manageable node with ports, and returns its UUID.
func (r rig) node(name string, fields model.Object, macs ...string) string {
	r.Helper()
	fields = fields.Merge(`{"driver":"fake-hardware","inspect_interface":"agent"}`).With("name", name)
	id := r.ask("POST /v1/nodes", fields, 201).Text("uuid")
	for _, mac := range macs {
		r.ask("POST /v1/ports", model.Object(fmt.Sprintf(`{"node_uuid":%q,"address":%q}`, id, mac)), 201)
	}
	r.move(name, "manage", lifecycle.Manageable)
	return id
}

func (r rig) move(name string, verb lifecycle.Verb, to lifecycle.State) {
	r.Helper()
	if err := r.Client.Provision(r.Context(), name, client.ProvisionRequest{Target: verb}); err != nil {
		r.Fatal(err)
	}
	r.await(name, to)
}

// await waits until the node is in the state, or at rest in another.
func (r rig) await(name string, want lifecycle.State) {
	r.Helper()
	n, err := r.Client.Wait(r.Context(), name, func(n *client.Node) bool { return n.ProvisionState == want || !n.ProvisionState.Passing() })
	if err != nil || n.ProvisionState != want {
		r.Fatalf("waiting for %s: %+v, %v", want, n, err)
	}
}

// inspect plays the agent for a whole inspection.
func (r rig) inspect(name string, data model.Object, ends lifecycle.State) {
	r.Helper()
	r.move(name, "inspect", lifecycle.InspectWait)
	r.ask("POST /v1/continue_inspection", data, 202)
	r.await(name, ends)
}
