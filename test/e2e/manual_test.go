//go:build qemu

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// TestLongManualManagement plays the person at the power switch.
func TestLongManualManagement(t *testing.T) {
	b := newBench(t, lab.BIOSHost())
	ctx, spec := t.Context(), b.Spec()
	spec.Driver, spec.DriverInfo = "manual-management", ""
	must(t, b.Enrol(ctx, spec))
	must(t, b.Disk.Fill())
	for _, verb := range []lifecycle.Verb{lifecycle.Manage, lifecycle.Provide} {
		must(t, b.api.Provision(ctx, b.Name, client.ProvisionRequest{Target: verb}))
		if verb == lifecycle.Provide {
			await(t, "the advice to restart the machine", func() bool {
				var why json.RawMessage
				must(t, b.api.Do(ctx, http.MethodGet, "/ingot"+client.NodePath(b.Name)+"/why", nil, &why))
				return strings.Contains(string(why), "by hand")
			})
			must(t, b.PowerOn("pxe"))
		}
		_, err := b.api.WaitProvision(ctx, b.Name, verb, func(*client.Node) {})
		must(t, err)
	}
	must(t, b.Disk.CheckErased())
	if actions := b.BMC.Actions(); len(actions) > 0 {
		t.Errorf("the BMC was used: %v", actions)
	}
}
