package fleet

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Preview is what an order would do.
type Preview struct {
	flow.Forecast
	Verb     lifecycle.Verb
	From, To lifecycle.State
	// Digest stands for the node and the plan as they are now.
	Digest string
}

// Preview refuses an order as Request would, or returns its plan.
func (f Provision) Preview(ctx context.Context, ident string, order Order) (*Preview, error) {
	var preview *Preview
	err := f.whenPrepared(ctx, ident, order, func(p *prepared) error {
		preview = &Preview{Forecast: p.shown, Verb: p.transition.Verb, From: p.node.State, To: flow.Destination(p.node, p.request)}
		if p.transition.Verb == lifecycle.Unhold {
			preview.To = flow.Destination(p.node, p.running.Request)
		}
		preview.Notes = slices.Concat(preview.Notes, p.resolved.Notes)
		var err error
		preview.Digest, err = f.digestOf(p.facts(order))
		return err
	})
	return preview, err
}

// digestOf is keyed, and takes a stored secret only as the version of its
// record. So nobody can test a guess at a secret by comparing digests.
func (f Provision) digestOf(facts []any) (string, error) {
	key, err := f.s.Store.DerivedKey("plan digests")
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, key)
	if err := json.NewEncoder(mac).Encode(facts); err != nil {
		return "", err
	}
	return hex.EncodeToString(mac.Sum(nil)[:16]), nil
}

// facts lists what a confirmation is given for. It leaves out all that
// heartbeats and sweeps change: power, health, the agent and its steps, and
// whether work is running or waiting.
func (p *prepared) facts(order Order) []any {
	n := p.node
	facts := []any{n.Holding(), n.InstanceUUID, p.transition.Verb}
	if p.running == nil {
		// The time tells one deployment from a later one.
		facts = append(facts, n.State, n.StateChangedAt.UnixMicro())
	} else {
		facts = append(facts, p.running.UUID)
	}
	if p.steers() {
		if p.transition.Verb == lifecycle.Unhold {
			facts = append(facts, p.running.Cursor, flow.Destination(n, p.running.Request))
		}
		return facts
	}
	// The node's secrets are masked here.
	facts = append(facts, n.Driver, n.Interfaces, n.DriverInfo, n.InstanceInfo, n.Properties, n.TargetRAIDConfig, n.NetworkData, n.DisablePowerOff)
	facts = append(facts, order.steps(), order.ConfigDrive, p.request.DisableRamdisk, flow.Destination(n, p.request))
	facts = append(facts, p.request.Approval, p.resolved.Versions, p.known.Notes)
	for _, step := range p.known.Steps {
		step.Args = step.Args.Masked()
		facts = append(facts, step)
	}
	return facts
}

// Offers lists the steps that a node offers for a kind of work, with notes on what may be missing.
func (f Provision) Offers(ctx context.Context, n *model.Node, work lifecycle.Work) ([]flow.Offer, []string, error) {
	return f.s.Flows.Offers(ctx, n, work)
}
