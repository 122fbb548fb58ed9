//go:build soak

package soak

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// machine is a node with a simulated Redfish BMC. It has disable_power_off, so
// every restart is a reset. The BMC counts them: one that starts a tenant's system,
// or that was asked for, must never be sent twice.
type machine struct {
	*soak
	name   string
	resets atomic.Int32
	asked  atomic.Pointer[order]
	// judged is how many of the resets belong to finished requests.
	judged int32
	// watched is held while a fault wants no new request for the machine.
	watched sync.Mutex
}

// order is a request, with the state and the number of resets that it leads to.
type order struct {
	what, path, body string
	state            lifecycle.State
	resets           int32
}

// repeatable is true of an undeploy, whose reset only ends a tenant's system
// and so is sent again after a crash.
func (o *order) repeatable() bool { return o.what == "deleted" }

func verb(name, more string, state lifecycle.State, resets int32) order {
	return order{name, "provision", `{"target":"` + name + `"` + more + `}`, state, resets}
}

var ordersFrom = map[lifecycle.State][]order{
	lifecycle.Manageable: {
		verb("provide", "", lifecycle.Available, 0),
		verb("clean", `,"disable_ramdisk":true,"clean_steps":[{"interface":"power","step":"reboot"}]`, lifecycle.Manageable, 1),
	},
	lifecycle.Available: {
		verb("active", "", lifecycle.Active, 1), verb("active", "", lifecycle.Active, 1), verb("manage", "", lifecycle.Manageable, 0),
	},
	lifecycle.Active: {
		verb("deleted", "", lifecycle.Available, 1), {"reboot", "power", `{"target":"rebooting"}`, lifecycle.Active, 1},
	},
	lifecycle.CleanFailed:  {verb("manage", "", lifecycle.Manageable, 0)},
	lifecycle.DeployFailed: {verb("deleted", "", lifecycle.Available, 1)},
	lifecycle.Error:        {verb("deleted", "", lifecycle.Available, 1)},
	lifecycle.Enroll:       {verb("manage", "", lifecycle.Manageable, 0)},
}

func (s *soak) newMachine(i int) *machine {
	m, box := &machine{soak: s, name: fmt.Sprint("machine-", i)}, bmc.NewFakeMachine()
	must(s.T, box.PowerOn(""))
	mac := fmt.Sprintf("52:54:00:00:00:%02x", i)
	device, err := bmc.StartRedfish(bmc.Config{
		Addr: "127.0.0.1:0", Username: "admin", Password: "secret", UEFI: true, MACs: []string{mac}, Machine: box, OnAction: m.act,
	})
	must(s.T, err)
	s.Cleanup(func() { _ = device.Close() })
	n, err := s.pick().api.CreateNode(s.Context(), client.NodeSpec{
		Name: m.name, Driver: "redfish", DriverInfo: model.NewObject(device.DriverInfo()), DeployInterface: "ramdisk",
		DisablePowerOff: true, AutomatedClean: new(false),
	})
	must(s.T, err)
	must(s.T, s.pick().do("POST", "/v1/ports", `{"node_uuid":"`+n.UUID+`","address":"`+mac+`"}`, nil))
	return m
}

// act is slow, as BMCs are, so that faults often find a call under way.
func (m *machine) act(action string) error {
	switch action {
	case "reset":
		m.resets.Add(1)
		m.count("resets")
	case "off", "soft off":
		m.Errorf("%s, which must stay on, was told %q", m.name, action)
	}
	m.springTrap(action)
	time.Sleep(150 * time.Millisecond)
	return nil
}

// live makes one request, and holds its outcome against what the BMC saw.
func (m *machine) live() {
	n := m.settle(m.name)
	orders := ordersFrom[n.ProvisionState]
	if extra := m.resets.Load() - m.judged; extra != 0 || len(orders) == 0 {
		m.Errorf("%s is in %q, and had %d resets while at rest", m.name, n.ProvisionState, extra)
		return
	}
	o, path := orders[rand.IntN(len(orders))], "/v1/nodes/"+m.name
	var err error
	if n.Maintenance {
		err = m.pick().api.UnsetMaintenance(m.Context(), m.name)
	}
	if err == nil && o.what == "active" {
		_, err = m.pick().api.PatchNode(m.Context(), m.name, client.Set(m.image, "instance_info", "kernel"), client.Set(m.image, "instance_info", "ramdisk"))
	}
	if m.note(err); err != nil {
		return
	}

	m.asked.Store(&o)
	err = m.pick().do("PUT", path+"/states/"+o.path, o.body, nil)
	m.note(err)
	after := m.settle(m.name)
	m.watched.Lock()
	defer m.watched.Unlock()
	resets := m.resets.Load() - m.judged
	m.judged += resets
	if o.repeatable() && resets > 1 {
		m.count("resets of an undeploy repeated, which is safe")
		resets = 1
	}
	failed := after.Maintenance || after.ProvisionState.Failed() || after.ProvisionState == lifecycle.Error || (after.LastError != "" && after.LastError != n.LastError)
	switch {
	case resets > o.resets:
		m.Errorf("%s was reset %d times for one %s", m.name, resets, o.what)
	case strings.Contains(after.MaintenanceReason, "halted"):
		m.count("operations halted, not repeated")
	case failed:
		m.count("operations failed")
		m.Logf("%s: %s", m.name, after.LastError)
	case err != nil:
	case after.ProvisionState != o.state || resets != o.resets:
		m.Errorf("an acknowledged %s left %s in %q after %d resets", o.what, m.name, after.ProvisionState, resets)
	default:
		m.count("operations done on Redfish machines")
	}
}
