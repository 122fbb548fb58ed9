// Package story takes a lab's host through its life by way of Ingot's API. It
// checks each stage from outside, on the disk file, the serial console and the
// power switch, and never takes the server's word for it.
package story

import (
	"context"
	"fmt"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Run is the whole story: from enrolment to a booted image, and back to erased.
func (n *Node) Run(ctx context.Context) error {
	for _, stage := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"enrol", func(ctx context.Context) error { return n.Enrol(ctx, n.Spec()) }},
		{"manage", n.Manage},
		{"inspect", n.Inspect},
		{"provide", n.Provide},
		{"deploy", n.Deploy},
		{"retire", n.Retire},
		{"undeploy", func(ctx context.Context) error { return n.Undeploy(ctx, lifecycle.Manageable) }},
	} {
		if err := stage.run(ctx); err != nil {
			return fmt.Errorf("machine %s, stage %s: %w", n.Name, stage.name, err)
		}
	}
	return nil
}

// Enrol creates the node and its port.
func (n *Node) Enrol(ctx context.Context, spec client.NodeSpec) error {
	node, err := n.api.CreateNode(ctx, spec)
	if err != nil {
		return err
	}
	if _, err := n.api.CreatePort(ctx, client.Port{Address: n.MAC(), NodeUUID: node.UUID}); err != nil {
		return err
	}
	if node.ProvisionState != lifecycle.Enroll {
		return fmt.Errorf("the new node is in %q", node.ProvisionState)
	}
	n.report(fmt.Sprintf("ok: enrolled (%s, %s, %s)", n.Firmware, n.BMC.Driver(), n.Bus))
	return nil
}

// Manage has the server log in to the BMC.
func (n *Node) Manage(ctx context.Context) error {
	if _, err := n.Do(ctx, client.ProvisionRequest{Target: lifecycle.Manage}, lifecycle.Manageable); err != nil {
		return err
	}
	n.report("ok: the BMC accepts the login")
	return nil
}

// Provide cleans a disk that is full of an earlier owner's data.
func (n *Node) Provide(ctx context.Context) error {
	if err := n.Disk.Fill(); err != nil {
		return err
	}
	return n.erase(ctx, lifecycle.Provide, lifecycle.Available)
}

// Retire marks the node so that it is not offered again.
func (n *Node) Retire(ctx context.Context) error {
	node, err := n.api.PatchNode(ctx, n.Name, client.Set(true, "retired"), client.Set("end of the story", "retired_reason"))
	if err != nil {
		return err
	}
	if !node.Retired || node.ProvisionState != lifecycle.Active || !n.IsOn() {
		return fmt.Errorf("want a retired node that still runs, got retired %t, state %q, power on %t",
			node.Retired, node.ProvisionState, n.IsOn())
	}
	n.report("ok: retired, and the tenant still runs")
	return nil
}

// Undeploy removes the tenant and expects the node to end in want.
func (n *Node) Undeploy(ctx context.Context, want lifecycle.State) error {
	return n.erase(ctx, lifecycle.Undeploy, want)
}

func (n *Node) erase(ctx context.Context, verb lifecycle.Verb, want lifecycle.State) error {
	if _, err := n.Do(ctx, client.ProvisionRequest{Target: verb}, want); err != nil {
		return err
	}
	if err := n.Disk.CheckErased(); err != nil {
		return err
	}
	n.report("ok: erased; every byte of the disk is zero")
	return nil
}
