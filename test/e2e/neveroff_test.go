//go:build qemu

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestNeverOff(t *testing.T) {
	// The look at the agent holds up the BMC's answer, and IPMI would send the reset again.
	spec := lab.BIOSHost()
	spec.Protocol = lab.Redfish
	neverOff(t, spec)
}

func TestLongNeverOffUEFI(t *testing.T) { neverOff(t, lab.UEFIHost()) }

func neverOff(t *testing.T, spec lab.Spec) {
	var watching atomic.Bool
	lockdown := make(chan error, 1)
	spec.OnAction = func(machine *lab.Machine, action string) error {
		switch {
		case action == "off" || action == "soft off":
			t.Errorf("the BMC was told %q", action)
			return errors.New("this machine must stay on")
		case action == "reset" && watching.CompareAndSwap(true, false):
			lockdown <- checkLockedDown(machine)
		}
		return nil
	}
	b := newBench(t, spec)
	ctx := t.Context()
	checkOn := func(when string) {
		t.Helper()
		if !b.IsOn() {
			t.Fatalf("the machine is off after %s", when)
		}
	}

	node := b.Spec()
	node.DisablePowerOff = true
	must(t, b.Enrol(ctx, node))
	must(t, b.Manage(ctx))
	must(t, b.Provide(ctx))
	checkOn("cleaning")

	deployment, stall := b.stallDeploy(t)
	// The same probe must first be seen to reach an agent that is not locked down.
	await(t, "the agent's API", func() bool { return dial(agentAddress(b.Machine)) == nil })
	watching.Store(true)
	stall.Release()
	must(t, b.FinishDeploy(ctx, deployment))
	select {
	case err := <-lockdown:
		must(t, err)
	default:
		t.Fatal("the tenant booted without a reset by the BMC")
	}

	err := b.api.SetPower(ctx, b.Name, model.TargetOff)
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status >= http.StatusInternalServerError {
		t.Errorf("a request to power off got %v, not a refusal", err)
	}
	must(t, b.Undeploy(ctx, lifecycle.Available))
	checkOn("undeploying")
}

func agentAddress(machine *lab.Machine) string {
	return net.JoinHostPort(machine.Address().String(), "9999")
}

// checkLockedDown fails unless a running machine falls silent. A refused
// connection is not enough, since it shows that the link is still up. The agent
// answers the command first, so it gets a moment.
func checkLockedDown(machine *lab.Machine) error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	var last error
	err := lab.Until(ctx, func() (bool, error) {
		last = dial(agentAddress(machine))
		timeout, ok := errors.AsType[net.Error](last)
		return (ok && timeout.Timeout()) || errors.Is(last, syscall.EHOSTUNREACH), nil
	})
	if err != nil {
		return errors.Join(errors.New("the agent's machine still answers on the network before the reset"), last)
	}
	if !machine.IsOn() {
		return fmt.Errorf("machine %s is silent because it is off", machine.Name)
	}
	return nil
}
