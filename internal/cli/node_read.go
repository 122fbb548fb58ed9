package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
)

// get returns a reply undecoded, so that JSON output loses no field.
func (s *session) get(ctx context.Context, path string) (json.RawMessage, error) {
	var reply json.RawMessage
	err := s.api.Do(ctx, http.MethodGet, path, nil, &reply)
	return reply, err
}

func (s *session) list(ctx context.Context, path, key string, filter url.Values) ([]json.RawMessage, error) {
	return client.List[json.RawMessage](ctx, s.api, path, key, filter)
}

func (a *app) nodeList() *cobra.Command {
	var command *cobra.Command
	command = a.command("list", "List nodes", `ingot node list
ingot node list --retired --provision-state manageable -o json`,
		func(ctx context.Context, s *session, _ []string) error {
			filter := nodeFilter(command)
			if s.format == formatJSON {
				filter.Set("detail", "true")
			} else {
				filter.Set("fields", "uuid,name,provision_state,power_state,maintenance,retired")
			}
			nodes, err := s.list(ctx, "/v1/nodes", "nodes", filter)
			if err != nil {
				return err
			}
			return presentList(s.printer, nodes, []string{"UUID", "NAME", "STATE", "POWER", "MAINTENANCE", "RETIRED"},
				func(n client.Node) []string {
					return []string{n.UUID, n.Name, string(n.ProvisionState), string(n.PowerState), yesNo(n.Maintenance), yesNo(n.Retired)}
				})
		})
	flags := command.Flags()
	flags.String("provision-state", "", "only nodes in this `STATE`")
	flags.String("driver", "", "only nodes of this hardware `TYPE`")
	flags.String("resource-class", "", "only nodes of this `CLASS`")
	flags.String("parent-node", "", "only the children of this `NODE`")
	flags.Bool("include-children", false, "list child nodes too")
	flags.Bool("retired", false, "only retired nodes")
	flags.Bool("no-retired", false, "only nodes that are not retired")
	flags.Bool("maintenance", false, "only nodes in maintenance")
	flags.Bool("no-maintenance", false, "only nodes that are not in maintenance")
	command.MarkFlagsMutuallyExclusive("retired", "no-retired")
	command.MarkFlagsMutuallyExclusive("maintenance", "no-maintenance")
	command.MarkFlagsMutuallyExclusive("parent-node", "include-children")
	return command
}

// nodeFilter turns the flags of list into the query parameters of the same names.
func nodeFilter(command *cobra.Command) url.Values {
	flags := command.Flags()
	filter := url.Values{}
	for _, name := range []string{"provision-state", "driver", "resource-class", "parent-node", "include-children", "retired", "maintenance"} {
		parameter := strings.ReplaceAll(name, "-", "_")
		if flags.Changed(name) {
			filter.Set(parameter, flags.Lookup(name).Value.String())
		} else if flags.Changed("no-" + name) {
			filter.Set(parameter, strconv.FormatBool(flags.Lookup("no-"+name).Value.String() != "true"))
		}
	}
	return filter
}

func (a *app) nodeShow() *cobra.Command {
	return a.command("show NODE", "Show every field of a node", "ingot node show web1",
		func(ctx context.Context, s *session, args []string) error {
			node, err := s.get(ctx, client.NodePath(args[0]))
			if err != nil {
				return err
			}
			return s.record(node)
		})
}
