package cli

import (
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
)

func (a *app) portCommand() *cobra.Command {
	return group("port", "Record the NICs of nodes", a.portCreate(), a.portList(),
		a.command("delete PORT...", "Remove ports by UUID", "ingot port delete 0c7e4b1e-5c0f-4d5b-9d0a-3f6d2f1a7b42",
			func(ctx context.Context, s *session, ports []string) error {
				return newBatch(ports).request("deleted", func(port string) error { return s.api.DeletePort(ctx, port) }).report(s.printer)
			}))
}

func (a *app) portCreate() *cobra.Command {
	var port client.Port
	var nodeName, pxe string
	var extra, link []string
	command := a.command("create ADDRESS", "Add a port to a node", "ingot port create 52:54:00:12:34:57 --node web1 --pxe-enabled false",
		func(ctx context.Context, s *session, args []string) (err error) {
			if port.Address, err = parseMAC(args[0]); err != nil {
				return err
			}
			if port.Extra, err = parsePairs("extra", extra); err != nil {
				return err
			}
			if port.LocalLinkConnection, err = parsePairs("local-link-connection", link); err != nil {
				return err
			}
			enabled, err := model.ParseBool(pxe)
			if err != nil {
				return usagef("--pxe-enabled: %w", err)
			}
			node, err := s.api.GetNode(ctx, nodeName)
			if err != nil {
				return err
			}
			port.NodeUUID, port.PXEEnabled = node.UUID, &enabled
			created, err := s.api.CreatePort(ctx, port)
			if err != nil {
				return err
			}
			return s.record(created.Raw)
		})
	flags := command.Flags()
	flags.StringVar(&nodeName, "node", "", "the `NODE` that has this NIC")
	flags.StringVar(&port.Name, "name", "", "a `NAME` for the port")
	flags.StringVar(&pxe, "pxe-enabled", "true", "whether the node may boot through this NIC: `true|false`")
	flags.StringVar(&port.PhysicalNetwork, "physical-network", "", "the `NETWORK` that it is cabled to")
	flags.StringArrayVar(&link, "local-link-connection", nil, "a fact about its switch port, as `KEY=VALUE`; repeatable")
	flags.StringArrayVar(&extra, "extra", nil, "a note of your own, as `KEY=VALUE`; repeatable")
	_ = command.MarkFlagRequired("node") // Fails only for a flag that does not exist.
	return command
}

func (a *app) portList() *cobra.Command {
	var node, address string
	var command *cobra.Command
	command = a.command("list", "List ports", "ingot port list --node web1", func(ctx context.Context, s *session, _ []string) error {
		filter := url.Values{"detail": {"true"}}
		if command.Flags().Changed("node") {
			if node == "" {
				return usagef("--node is empty")
			}
			filter.Set("node", node)
		}
		if command.Flags().Changed("address") {
			mac, err := parseMAC(address)
			if err != nil {
				return err
			}
			filter.Set("address", mac)
		}
		ports, err := s.list(ctx, "/v1/ports", "ports", filter)
		if err != nil {
			return err
		}
		return presentList(s.printer, ports, []string{"UUID", "ADDRESS", "NODE", "PXE"}, func(p client.Port) []string {
			return []string{p.UUID, p.Address, p.NodeUUID, yesNo(p.PXEEnabled != nil && *p.PXEEnabled)}
		})
	})
	command.Flags().StringVar(&node, "node", "", "only the ports of this `NODE`")
	command.Flags().StringVar(&address, "address", "", "only the port with this MAC `ADDRESS`")
	return command
}
