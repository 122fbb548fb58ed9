package client

import (
	"context"
	"net/http"

	"github.com/ingot-metal/ingot/internal/client/wire"
)

// GetProgress reads the progress of a node's work.
func (c *Client) GetProgress(ctx context.Context, node string) (*wire.Progress, error) {
	return call[wire.Progress](ctx, c, http.MethodGet, "/ingot"+NodePath(node)+"/progress", nil)
}
