package hardware

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	bmcPassword = "bmc-hush-hush"
	neverOff    = `"disable_power_off": true`
	noRamdisk   = `"disable_ramdisk": true`
)

// node is the test's handle on a node, its BMC and its machine.
type node struct {
	r       *rig
	uuid    string
	sim     *bmc.Server
	machine *machine
	// withheld counts the requests that the BMC logged and was not let to act on.
	withheld int
}

// simulate starts a BMC. It fills in the address, the login, the MAC address
// and the machine.
func (r *rig) simulate(config bmc.Config) *node {
	r.t.Helper()
	m := &machine{FakeMachine: bmc.NewFakeMachine(), r: r, mac: fmt.Sprintf("52:54:00:00:00:%02x", r.serial.Add(1))}
	config.Addr, config.Machine, config.MACs = "127.0.0.1:0", m, append([]string{m.mac}, config.MACs...)
	config.Username, config.Password = cmp.Or(config.Username, "admin"), cmp.Or(config.Password, bmcPassword)
	sim, err := bmc.StartRedfish(config)
	must(r.t, err)
	r.t.Cleanup(func() { _ = sim.Close() })
	return &node{r: r, sim: sim, machine: m}
}

// enrol creates the node and its port. fields are members of the node's JSON.
// Without driver_info among them it gets the simulator's.
func (n *node) enrol(hardwareType string, fields ...string) *node {
	n.r.t.Helper()
	spec := model.NewObject(map[string]any{"driver": hardwareType, "driver_info": n.sim.DriverInfo()}).
		Merge(model.Object("{" + strings.Join(fields, ",") + "}"))
	var created client.Node
	n.r.do(http.MethodPost, "/v1/nodes", spec, &created)
	n.uuid = created.UUID
	n.r.nodes.Store(n.uuid, n)
	n.r.do(http.MethodPost, "/v1/ports", map[string]string{"node_uuid": n.uuid, "address": n.machine.mac}, nil)
	return n
}

// manageable starts a BMC, and enrols and verifies its node.
func (r *rig) manageable(hardwareType string, config bmc.Config, fields ...string) *node {
	r.t.Helper()
	return r.simulate(config).enrol(hardwareType, fields...).run("manage", lifecycle.Manageable)
}

func (n *node) readyToDeploy() *node {
	n.r.t.Helper()
	n.run("provide", lifecycle.Available)
	return n.set("/instance_info", `{"image_source": "http://images.invalid/os.raw", "image_checksum": "`+strings.Repeat("0", 64)+`"}`)
}

// deploy takes a manageable node to active. fields are members of the request.
func (n *node) deploy(fields ...string) *node {
	n.r.t.Helper()
	return n.readyToDeploy().run("active", lifecycle.Active, fields...)
}

func (n *node) path() string { return client.NodePath(n.uuid) }

func (n *node) get() (got client.Node) {
	n.r.t.Helper()
	n.r.do(http.MethodGet, n.path(), nil, &got)
	return got
}

// read returns the node as the API shows it or, given "/bios" or the like, a
// resource under it.
func (n *node) read(sub string) (got model.Object) {
	n.r.t.Helper()
	n.r.do(http.MethodGet, n.path()+sub, nil, &got)
	return got
}

func (n *node) set(path, value string) *node {
	n.r.t.Helper()
	n.r.do(http.MethodPatch, n.path(), json.RawMessage(fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, path, value)), nil)
	return n
}

func (n *node) setTargetRAID(logicalDisks ...string) *node {
	n.r.t.Helper()
	n.r.do(http.MethodPut, n.path()+"/states/raid", json.RawMessage(`{"logical_disks": [`+strings.Join(logicalDisks, ",")+`]}`), nil)
	return n
}

// steps writes a request's list of clean, deploy or service steps. Each is
// "interface.step" and then, after a space, the JSON of any arguments.
func steps(work lifecycle.Work, each ...string) string {
	var list []client.Step
	for _, text := range each {
		id, args, _ := strings.Cut(text, " ")
		kind, name, _ := strings.Cut(id, ".")
		step := client.Step{Interface: kind, Step: name, Args: model.Object(args)}
		if work == lifecycle.DeployWork {
			step.Args, step.Priority = model.Object(cmp.Or(args, "{}")), new(95)
		}
		list = append(list, step)
	}
	return strings.Trim(model.NewObject(map[string]any{string(work) + "_steps": list}).JSON(), "{}")
}

// ask sends a verb that must be accepted. fields are members of the request.
func (n *node) ask(verb string, fields ...string) *node {
	n.r.t.Helper()
	body := "{" + strings.Join(append([]string{`"target": "` + verb + `"`}, fields...), ",") + "}"
	n.r.do(http.MethodPut, n.path()+"/states/provision", json.RawMessage(body), nil)
	return n
}

// run sends a verb and waits for the state that it should end in.
func (n *node) run(verb string, want lifecycle.State, fields ...string) *node {
	n.r.t.Helper()
	n.ask(verb, fields...).await(want)
	return n
}

// startClean begins a manual cleaning; see steps.
func (n *node) startClean(each ...string) *node {
	n.r.t.Helper()
	return n.ask("clean", steps(lifecycle.CleanWork, each...))
}

// clean runs a manual cleaning that must succeed.
func (n *node) clean(each ...string) *node {
	n.r.t.Helper()
	n.startClean(each...).await(lifecycle.Manageable)
	return n
}

// cleanFails asks for a step that must fail with parts in its error, and leaves
// the node manageable. The request is refused if its dry run is.
func (n *node) cleanFails(step string, parts ...string) *node {
	n.r.t.Helper()
	body := json.RawMessage(`{"target": "clean", ` + steps(lifecycle.CleanWork, step) + `}`)
	if refusal := n.r.try(n.r.t.Context(), http.MethodPost, "/ingot"+n.path()+"/plan", body, nil); refusal != nil {
		equal(n.r.t, "the refusal", n.r.try(n.r.t.Context(), http.MethodPut, n.path()+"/states/provision", body, nil), refusal)
		contains(n.r.t, refusal.Error(), append(parts, "HTTP 400")...)
		return n
	}
	contains(n.r.t, n.startClean(step).await(lifecycle.CleanFailed).LastError, parts...)
	n.r.do(http.MethodDelete, n.path()+"/maintenance", nil, nil)
	return n.run("manage", lifecycle.Manageable)
}

// await waits for a state, and fails early if the node comes to rest elsewhere.
func (n *node) await(want lifecycle.State) (got client.Node) {
	n.r.t.Helper()
	n.r.eventually("the node is "+string(want), func() bool {
		got = n.get()
		return got.ProvisionState == want || !got.ProvisionState.Passing()
	})
	if got.ProvisionState != want {
		n.r.t.Fatalf("the node is %q, not %q: %s", got.ProvisionState, want, got.LastError)
	}
	return got
}

// awaitWait waits until the node says that it is waiting for something.
func (n *node) awaitWait(what string) *node {
	n.r.t.Helper()
	n.r.eventually("the node waits for "+what, func() bool {
		if got := n.get(); !got.ProvisionState.Passing() {
			n.r.t.Fatalf("the node is %q, and never waited for %s: %s", got.ProvisionState, what, got.LastError)
		}
		var why model.Object
		n.r.do(http.MethodGet, "/ingot"+n.path()+"/why", nil, &why)
		return strings.Contains(why.Text("waiting_for"), what)
	})
	return n
}

func (n *node) history() string { return n.read("/history?detail=true").JSON() }
