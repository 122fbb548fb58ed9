package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
)

func (a *app) nodeConfirm() *cobra.Command {
	t := &targets{harm: "allow the erasing and allocating of"}
	const short = "Say that the restored or imported records of nodes are true"
	return a.nodesCommand("confirm NODE...", short, "ingot node confirm web1 web2", t, func(ctx context.Context, s *session) error {
		return t.do(ctx, s, "confirmed", func(node string) error {
			return s.api.Do(ctx, http.MethodPost, "/ingot/v1/nodes/"+client.Segment(node)+"/confirm", nil, nil)
		})
	})
}
