package hardware

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// backUp returns what restores the present database, under a new server.
func (r *rig) backUp() (restore func()) {
	var backup bytes.Buffer
	data := store.Options{Dir: r.dir}
	_, err := store.Backup(r.t.Context(), data, &backup)
	must(r.t, err)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.server.Stop()
		files, _ := filepath.Glob(filepath.Join(r.dir, "ingot.db*"))
		for _, file := range files {
			must(r.t, os.Remove(file))
		}
		_, err := store.Restore(r.t.Context(), data, bytes.NewReader(backup.Bytes()), "")
		must(r.t, err)
		r.start()
	}
}

func (r *rig) allocate() model.Object {
	var allocation model.Object
	r.do(http.MethodPost, "/v1/allocations", model.Object(`{"resource_class":"metal"}`), &allocation)
	r.do(http.MethodGet, "/v1/allocations/"+allocation.Text("uuid"), nil, &allocation)
	return allocation
}

// isNotGivenOut tries each way to take a node for a tenant.
func (n *node) isNotGivenOut() {
	t := n.r.t
	t.Helper()
	equal(t, "the allocation", n.r.allocate().Text("state"), "error")
	err := n.r.try(t.Context(), http.MethodPut, n.path()+"/states/provision", model.Object(`{"target":"active"}`), nil)
	contains(t, fmt.Sprint(err), "ingot node confirm")
	claim := []map[string]string{{"op": "add", "path": "/instance_uuid", "value": n.uuid}}
	contains(t, fmt.Sprint(n.r.try(t.Context(), http.MethodPatch, n.path(), claim, nil)), "ingot node confirm")
}

func (n *node) confirm() error {
	return n.r.try(n.r.t.Context(), http.MethodPost, "/ingot"+n.path()+"/confirm", nil, nil)
}

func TestAMachineDeployedAfterTheBackupIsHeld(t *testing.T) {
	t.Parallel()
	r := newRig(t, watchful)
	n := r.manageable("redfish", bmc.Config{UEFI: true}, `"resource_class": "metal"`).readyToDeploy()
	restore := r.backUp()
	n.run("active", lifecycle.Active)
	actions := n.sim.Actions()
	restore()

	r.eventually("the node is held", func() bool { return n.get().Maintenance })
	contains(t, n.get().MaintenanceReason, "restored from a backup", "power on")
	// Metal3 ends any maintenance that has no fault, unasked.
	r.do(http.MethodDelete, n.path()+"/maintenance", nil, nil)
	n.isNotGivenOut()
	contains(t, fmt.Sprint(r.why(n)), "ingot node confirm")

	n.run("manage", lifecycle.Manageable)
	err := r.try(t.Context(), http.MethodPut, n.path()+"/states/provision", model.Object(`{"target":"provide"}`), nil)
	contains(t, fmt.Sprint(err), "ingot node confirm")
	n.run("adopt", lifecycle.Active)
	must(t, n.confirm())
	letSweepsPass()
	equal(t, "what the BMC was told", n.sim.Actions(), actions)
}

func (r *rig) why(n *node) (why model.Object) {
	r.do(http.MethodGet, "/ingot"+n.path()+"/why", nil, &why)
	return why
}

func TestARestoredNodeThatIsOffWaitsForAPersonToo(t *testing.T) {
	t.Parallel()
	r := newRig(t, watchful)
	n := r.manageable("redfish", bmc.Config{UEFI: true}, `"resource_class": "metal"`).readyToDeploy()
	r.backUp()()
	letSweepsPass()
	r.restart()
	n.isNotGivenOut()

	must(t, n.confirm())
	r.restart()
	equal(t, "the allocated node", r.allocate().Text("node_uuid"), n.uuid)
	must(t, n.machine.PowerOn("disk"))
	r.eventually("the recorded power state is enforced again", func() bool { return !n.machine.IsOn() })
}

func TestConfirmingComparesThePowerState(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	n := r.manageable("redfish", bmc.Config{UEFI: true}).readyToDeploy()
	restore := r.backUp()
	n.run("active", lifecycle.Active)
	restore()
	contains(t, fmt.Sprint(n.confirm()), "held in maintenance")
	equal(t, "maintenance", n.get().Maintenance, true)
	must(t, n.confirm())
	equal(t, "maintenance and power", []any{n.get().Maintenance, n.get().PowerState}, []any{false, model.PowerOn})
}
