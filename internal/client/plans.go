package client

import (
	"context"
	"net/http"

	"github.com/ingot-metal/ingot/internal/client/wire"
)

// Plan is the dry run of Provision.
func (c *Client) Plan(ctx context.Context, node string, request ProvisionRequest) (*wire.Plan, error) {
	return call[wire.Plan](ctx, c, http.MethodPost, "/ingot"+NodePath(node)+"/plan", request)
}

// RunPlan is Provision, but is refused with 409 if the node or the plan has
// changed since Plan gave the digest.
func (c *Client) RunPlan(ctx context.Context, node string, request ProvisionRequest, digest string) error {
	body := struct {
		ProvisionRequest
		Digest string `json:"digest"`
	}{request, digest}
	return c.Do(ctx, http.MethodPost, "/ingot"+NodePath(node)+"/plan/run", body, nil)
}

// PlanRetirement is the dry run of Retire.
func (c *Client) PlanRetirement(ctx context.Context, node string) (*wire.RetirementPlan, error) {
	return call[wire.RetirementPlan](ctx, c, http.MethodGet, "/ingot"+NodePath(node)+"/retirement", nil)
}

// Retire has the server take a node to retired and erased. It is refused with
// 409 if the node has a new tenant since PlanRetirement gave the digest.
func (c *Client) Retire(ctx context.Context, node string, order wire.RetirementOrder) (*wire.Retirement, error) {
	return call[wire.Retirement](ctx, c, http.MethodPost, "/ingot"+NodePath(node)+"/retirement", order)
}
