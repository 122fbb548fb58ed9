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
