package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	// Polls start close together, since much work ends at once, and slow down.
	firstPoll = 20 * time.Millisecond
	lastPoll  = 500 * time.Millisecond
	// maxMissedPolls rides out a restart of the server: a minute or so.
	maxMissedPolls = 120
)

// A Failure means that the server accepted the work and it did not succeed.
type Failure struct {
	Node *Node
	// Outcome says how the node ended, as in `ended in "clean failed"`.
	Outcome string
}

func (f *Failure) Error() string {
	text := "node " + cmp.Or(f.Node.Name, f.Node.UUID) + " " + f.Outcome
	if f.Node.LastError != "" {
		text += ": " + f.Node.LastError
	}
	return text
}

// Wait reads the node until done returns true for it, or ctx ends. It carries
// on through a short absence of the server. With an error it returns the node
// as last seen, which may be nil.
func (c *Client) Wait(ctx context.Context, node string, done func(*Node) bool) (*Node, error) {
	var last *Node
	missed := 0
	delays := backoff.ExponentialBackOff{InitialInterval: firstPoll, Multiplier: 1.5, MaxInterval: lastPoll}
	for {
		mark := c.hints.mark()
		current, err := c.GetNode(ctx, node)
		switch {
		case err == nil && done(current):
			return current, nil
		case err == nil:
			// The UUID still finds the node if someone renames it.
			last, missed, node = current, 0, cmp.Or(current.UUID, node)
			if c.hints.await(ctx, node, mark) {
				continue
			}
		case ctx.Err() != nil:
			return last, ctx.Err()
		case !passing(err) || missed == maxMissedPolls:
			return last, err
		default:
			missed++
		}
		if err := c.pause(ctx, delays.NextBackOff()); err != nil {
			return last, err
		}
	}
}

// passing is true of the errors that a restart of the server causes.
func passing(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status >= http.StatusBadGateway && refusal.Status <= http.StatusGatewayTimeout
	}
	_, ok := errors.AsType[*Unreachable](err)
	return ok
}

// WaitProvision waits, after Provision, until the work ends or reaches a hold
// state. If the node is then not where verb should take it, the error is a
// *Failure. Unless it is nil, progress gets the node at each change of state or step.
func (c *Client) WaitProvision(ctx context.Context, node string, verb lifecycle.Verb, progress func(*Node)) (*Node, error) {
	var state lifecycle.State
	var step string
	return c.FollowProvision(ctx, node, verb, func(n *Node) {
		if progress != nil && (n.ProvisionState != state || n.Step() != step) {
			progress(n)
		}
		state, step = n.ProvisionState, n.Step()
	})
}

// FollowProvision is WaitProvision for a caller that wants every reading of the node.
func (c *Client) FollowProvision(ctx context.Context, node string, verb lifecycle.Verb, seen func(*Node)) (*Node, error) {
	verb = verb.Canonical()
	n, err := c.Wait(ctx, node, func(n *Node) bool {
		seen(n)
		// The target cannot tell: a failed node keeps it. An abort passes through a hold.
		return !n.ProvisionState.Passing() || (n.ProvisionState.Held() && verb != lifecycle.Abort)
	})
	if err == nil && !succeeded(verb, n) {
		err = &Failure{Node: n, Outcome: fmt.Sprintf("ended in %q", n.ProvisionState)}
	}
	return n, err
}

func succeeded(verb lifecycle.Verb, n *Node) bool {
	state := n.ProvisionState
	switch {
	case state.Held():
		return true
	case verb == lifecycle.Abort:
		// Aborting a failed service returns the node to active.
		return state.Failed() || state == lifecycle.Active
	case verb == lifecycle.Unhold:
		return !state.Failed()
	case n.Retired && state == lifecycle.Manageable && (verb == lifecycle.Undeploy || verb == lifecycle.Provide):
		return true
	}
	for _, from := range lifecycle.States() {
		if transition, ok := lifecycle.Lookup(from, verb); ok && transition.To == state {
			return true
		}
	}
	return false
}

// WaitPower waits, after SetPower, until the change is over. If it did not
// succeed, the error is a *Failure.
func (c *Client) WaitPower(ctx context.Context, node string, target model.PowerTarget) (*Node, error) {
	n, err := c.Wait(ctx, node, func(n *Node) bool { return n.TargetPowerState == "" })
	if err != nil {
		return n, err
	}
	want := model.PowerOn
	if target == model.TargetOff || target == model.TargetSoftOff {
		want = model.PowerOff
	}
	// A failed reboot leaves the power on, so only last_error shows it. But in a
	// failed provision state that field still holds the earlier failure.
	rebooted := target == model.TargetReboot || target == model.TargetSoftReboot
	if n.PowerState != want || (rebooted && n.LastError != "" && !n.ProvisionState.Failed()) {
		return n, &Failure{Node: n, Outcome: fmt.Sprintf("did not complete %q", target)}
	}
	return n, nil
}
