package client

import (
	"context"
	"net/http"
)

// A Plan is what a provision request would run.
type Plan struct {
	Steps []Step `json:"steps"`
	// Complete is false while the agent may add steps.
	Complete bool `json:"complete"`
	// Digest stands for the node and the plan as they were.
	Digest string `json:"digest"`
}

// Plan is the dry run of Provision.
func (c *Client) Plan(ctx context.Context, node string, request ProvisionRequest) (*Plan, error) {
	return call[Plan](ctx, c, http.MethodPost, "/ingot"+NodePath(node)+"/plan", request)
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
