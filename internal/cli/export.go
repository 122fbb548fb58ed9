package cli

import (
	"bytes"
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
)

func (a *app) exportCommand() *cobra.Command {
	return a.command("export", "Print the nodes and their ports as the CSV that apply reads", "ingot export > fleet.csv",
		func(ctx context.Context, s *session, _ []string) (err error) {
			if s.format != formatTable && s.format != formatCSV {
				return usagef("export prints only CSV")
			}
			var fleet manifest.Fleet
			if fleet.Nodes, err = client.List[model.Object](ctx, s.api, "/v1/nodes/detail", "nodes", url.Values{"include_children": {"true"}}); err != nil {
				return err
			}
			if fleet.PortGroups, err = client.List[model.Object](ctx, s.api, "/v1/portgroups/detail", "portgroups", nil); err != nil {
				return err
			}
			if fleet.Ports, err = client.List[model.Object](ctx, s.api, "/v1/ports/detail", "ports", nil); err != nil {
				return err
			}
			var out bytes.Buffer
			if err := fleet.WriteCSV(&out); err != nil {
				return err
			}
			s.write(out.Bytes())
			return nil
		})
}
