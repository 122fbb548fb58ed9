package story

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Patience bounds one wait. It is many times what a stage takes, since a busy
// computer slows emulation down a lot.
const Patience = 12 * time.Minute

// A Node is a host as the story's server knows it, under the host's name.
type Node struct {
	*lab.Host
	lab    *lab.Lab
	api    *client.Client
	report func(line string)
}

// NewNode does not enrol the host yet. Report gets a line for each piece of
// progress; those of passed checks start with "ok".
func NewNode(l *lab.Lab, host *lab.Host, report func(line string)) *Node {
	return &Node{Host: host, lab: l, api: l.Server.Client, report: report}
}

// Spec returns what it takes to enrol the host.
func (n *Node) Spec() client.NodeSpec {
	return client.NodeSpec{
		Name:       n.Name,
		Driver:     n.BMC.Driver(),
		DriverInfo: model.NewObject(n.BMC.DriverInfo()),
		Properties: model.NewObject(map[string]string{"capabilities": "boot_mode:" + string(n.Firmware)}),
	}
}

// Do sends a request, and fails unless the node comes to rest in want.
func (n *Node) Do(ctx context.Context, request client.ProvisionRequest, want lifecycle.State) (*client.Node, error) {
	if err := n.api.Provision(ctx, n.Name, request); err != nil {
		return nil, err
	}
	return n.Wait(ctx, request.Target, want)
}

// Wait follows the work that verb began, and fails unless the node comes to
// rest in want, which may be a failed state, with its true power state.
func (n *Node) Wait(ctx context.Context, verb lifecycle.Verb, want lifecycle.State) (*client.Node, error) {
	ctx, cancel := Limit(ctx)
	defer cancel()
	node, err := n.api.WaitProvision(ctx, n.Name, verb, func(node *client.Node) {
		n.report(strings.TrimSuffix(string(node.ProvisionState)+": "+node.Step(), ": "))
	})
	if _, failed := errors.AsType[*client.Failure](err); err != nil && !failed {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, fmt.Errorf("waiting for %q: %w", want, err)
	}
	if node.ProvisionState != want {
		return nil, fmt.Errorf("the node is in %q, not %q; last_error is %q", node.ProvisionState, want, node.LastError)
	}
	if err == nil && node.LastError != "" {
		return nil, fmt.Errorf("the node reached %q with last_error %q", want, node.LastError)
	}
	if on := n.IsOn(); err == nil && node.PowerState != map[bool]model.PowerState{true: model.PowerOn, false: model.PowerOff}[on] {
		return nil, fmt.Errorf("the node's power state is %q, but the machine is on: %t", node.PowerState, on)
	}
	return node, nil
}

// Limit returns a context that ends after Patience, or after the duration in
// INGOT_LAB_PATIENCE.
func Limit(ctx context.Context) (context.Context, context.CancelFunc) {
	patience, err := time.ParseDuration(os.Getenv("INGOT_LAB_PATIENCE"))
	if err != nil {
		patience = Patience
	}
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("gave up after %s", patience))
}

// Evidence gathers what helps to explain a failure.
func (n *Node) Evidence() string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var why json.RawMessage
	if err := n.api.Do(ctx, http.MethodGet, "/ingot"+client.NodePath(n.Name)+"/why", nil, &why); err != nil {
		why = []byte(err.Error())
	}
	actions := n.BMC.Actions()
	if err := n.StartFailure(); err != nil {
		actions = append(actions, "a failure in "+err.Error())
	}
	return fmt.Sprintf("--- the server's account of %s\n%s\n--- the BMC's actions\n%s\n--- the end of %s\n%s\n--- the end of %s\n%s",
		n.Name, why, strings.Join(actions, ", "),
		n.lab.Server.Log.Path, n.lab.Server.Log.Tail(20), n.Console.Path, n.Console.Tail(30))
}
