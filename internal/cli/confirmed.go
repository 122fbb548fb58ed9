package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/client/wire"
)

// sameSituation reports whether an answer given for one reading of a node still
// holds for another. Work may go in and out of its wait state.
func sameSituation(before, now *client.Node) bool {
	if before.InstanceUUID != now.InstanceUUID {
		return false
	}
	if before.ProvisionState.Passing() && now.ProvisionState.Passing() {
		return before.ProvisionState.Work() == now.ProvisionState.Work()
	}
	// The time tells one deployment from a later one.
	return before.ProvisionState == now.ProvisionState && before.ProvisionUpdatedAt.Equal(now.ProvisionUpdatedAt)
}

func changedMeanwhile(now *client.Node) error {
	return fmt.Errorf("the node has changed meanwhile, and is in %q; nothing was done", now.ProvisionState)
}

// dropChanged fails the nodes that have moved on while the user was asked.
func (b batch) dropChanged(ctx context.Context, s *session) {
	b.each(maxRequests, func(o *outcome) error {
		now, err := s.api.GetNode(ctx, o.ident)
		if err == nil && !sameSituation(o.seen, now) {
			return changedMeanwhile(now)
		}
		return err
	})
}

// planForQuestion gets the plan that the user is to be asked about.
func (p *provisioning) planForQuestion(ctx context.Context, s *session, o *outcome) (err error) {
	if p.instanceFlag() != "" {
		return nil // A plan goes by the image that is stored.
	}
	o.plan, err = s.api.Plan(ctx, o.ident, p.request)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound {
		return nil // Ironic has no plans. Any other cause refuses the request too.
	}
	return err
}

// matchPlan fails a node whose plan is none of those that --plan names.
func (p *provisioning) matchPlan(ctx context.Context, s *session, o *outcome) (err error) {
	if o.plan == nil {
		if o.plan, err = s.api.Plan(ctx, o.ident, p.request); err != nil {
			return err
		}
	}
	if !slices.Contains(p.digests, o.plan.Digest) {
		return errors.New("the node or its plan has changed, or --plan is that of another request; nothing was done")
	}
	return nil
}

// outline names a plan's steps in one line.
func outline(plan *wire.Plan) string {
	var names []string
	for _, step := range plan.Steps {
		name := step.Name()
		if len(step.Children) > 0 {
			name += " on child " + step.Children[0]
		}
		names = append(names, name)
	}
	if !plan.Complete {
		names = append(names, "any that the agent adds")
	}
	return strings.Join(names, ", ")
}
