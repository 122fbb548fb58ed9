package fleet

import (
	"context"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// prepared is an order that has passed every check, on a snapshot of its node.
type prepared struct {
	node *model.Node
	// running is the work under way, or nil at rest.
	running    *model.Operation
	transition lifecycle.Transition
	request    model.Request
	resolved   Resolved
	// known is the plan as the server alone knows it, and shown has the steps
	// of an idle agent too.
	known, shown flow.Forecast
}

// steers reports whether the order is an abort or an unhold of the work under way.
func (p *prepared) steers() bool { return p.transition.Work == "" && p.running != nil }

// whenPrepared is the one check of a request and of its dry run. It calls act
// if the order passes, and starts again while the node is locked.
func (f Provision) whenPrepared(ctx context.Context, ident string, order Order, act func(*prepared) error) error {
	if err := order.check(); err != nil {
		return err
	}
	return f.s.retryWhileLocked(ctx, func() error {
		// The checks may read files and other nodes, so they run on a snapshot.
		n, err := f.snapshot(ctx, ident, order.Seen)
		if err != nil {
			return err
		}
		order.Seen = nil // Another try needs a newer one.
		if order.Image != nil {
			if err := order.Image.applyTo(n); err != nil {
				return err
			}
		}
		p, err := f.prepare(ctx, n, order)
		if err != nil && n.Reservation != "" && order.Verb != lifecycle.Abort {
			return errMayPass{err}
		} else if err != nil {
			return err
		}
		return act(p)
	})
}

// snapshot returns a node that the checks may alter.
func (f Provision) snapshot(ctx context.Context, ident string, seen *model.Node) (*model.Node, error) {
	if seen != nil {
		return new(*seen), nil
	}
	return store.Nodes.Get(f.s.Store.Read(ctx), ident)
}

// prepare applies every rule that can refuse an order.
func (f Provision) prepare(ctx context.Context, n *model.Node, order Order) (*prepared, error) {
	transition, allowed := lifecycle.Lookup(n.State, order.Verb)
	if !allowed && order.Digest != "" {
		return nil, planChanged(n)
	} else if !allowed {
		return nil, wrongVerb(n, order.Verb)
	}
	if err := checkFlags(n, transition); err != nil {
		return nil, err
	}
	p := &prepared{node: n, transition: transition}
	var err error
	if p.running, err = workUnderWay(f.s.Store.Read(ctx), n); err != nil {
		return nil, err
	}
	if err := f.resolve(ctx, p, order); err != nil {
		return nil, err
	}
	if order.Permit != nil {
		if err := order.Permit(p.resolved); err != nil {
			return nil, err
		}
	}
	if transition.Work == lifecycle.DeployWork {
		err = f.s.Flows.PrepareDeploy(ctx, n, &p.request, p.resolved.Image, order.ConfigDrive)
	} else if transition.Work != "" {
		err = f.s.Flows.Prepare(ctx, n, transition.Work, &p.request)
	}
	if err != nil {
		return nil, err
	}
	if err := f.plan(ctx, p); err != nil {
		return nil, err
	}
	return p, nil
}

// workUnderWay returns the operation that a node's state shows, and not a power
// request that is stacked on it.
func workUnderWay(r store.Reader, n *model.Node) (*model.Operation, error) {
	if !n.State.Passing() {
		return nil, nil
	}
	ops, err := store.Operations.Where(r, store.Equal("node_uuid", n.UUID))
	if err != nil {
		return nil, err
	}
	for _, op := range ops {
		if op.Work != lifecycle.PowerWork {
			return op, nil
		}
	}
	return nil, movedOn(n)
}

func movedOn(n *model.Node) error {
	return model.Locked.Errorf("Node %s is locked by work that has just moved on; please retry.", n.Label())
}

func planChanged(n *model.Node) error {
	return model.Conflict.Errorf("Node %s or its plan has changed since the plan was made, so nothing was done. It is in the state %q.", n.Label(), n.State)
}

// resolve makes the request, and looks up all that it refers to.
func (f Provision) resolve(ctx context.Context, p *prepared, order Order) error {
	r := f.s.Store.Read(ctx)
	var runbook *model.Runbook
	var err error
	if order.Runbook != "" {
		if runbook, err = store.Runbooks.Get(r, order.Runbook); err != nil {
			return err
		}
	}
	if p.request, err = order.request(p.node, runbook); err != nil {
		return err
	}
	p.request.Verb, p.request.Actor = p.transition.Verb, actorOf(ctx)
	p.request.From, p.request.To = p.node.State, p.transition.To
	resolution, err := f.s.Flows.ResolveRequest(r, p.node, p.transition.Work, &p.request)
	if err != nil {
		return err
	}
	if runbook != nil {
		resolution.Versions = append(resolution.Versions, flow.Version(runbook.Record))
	}
	var image *model.Image
	if p.transition.Work == lifecycle.DeployWork {
		if image, err = f.s.Flows.LibraryImage(ctx, p.node); err != nil {
			return err
		}
	}
	if image != nil {
		resolution.Versions = append(resolution.Versions, flow.Version(image.Record))
	}
	p.resolved = Resolved{Resolution: resolution, Node: p.node, Runbook: runbook, Image: image}
	return nil
}

func (f Provision) plan(ctx context.Context, p *prepared) (err error) {
	flows := f.s.Flows
	switch {
	case p.steers() && p.transition.Verb == lifecycle.Abort:
		p.known = flow.PreviewAbort(p.node, p.running)
	case p.steers():
		p.known, err = flows.PreviewUnhold(ctx, p.node, p.running)
	default:
		p.known, err = flows.Preview(ctx, p.node, p.transition.Work, p.request, false)
	}
	p.shown = p.known
	if err == nil && !p.known.Complete && p.running == nil && flows.FastTrack(p.node) {
		p.shown, err = flows.Preview(ctx, p.node, p.transition.Work, p.request, true)
	}
	return err
}
