package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
)

func (a *app) nodeSet() *cobra.Command {
	return a.patchCommand("set", "Change fields of nodes", `ingot node set web1 --property cpu_arch=x86_64
ingot node set web1 web2 --retired --retired-reason "out of warranty"`, nodeField.addSetFlag, setPatch)
}

func (a *app) nodeUnset() *cobra.Command {
	return a.patchCommand("unset", "Clear fields of nodes", `ingot node unset web1 --retired
ingot node unset web1 --extra rack`, nodeField.addUnsetFlag, unsetPatch)
}

func (a *app) patchCommand(name, short, example string, addFlag func(nodeField, *cobra.Command),
	gather func(*cobra.Command) ([]client.PatchOp, error),
) *cobra.Command {
	var command *cobra.Command
	command = a.command(name+" NODE...", short, example, func(ctx context.Context, s *session, nodes []string) error {
		patch, err := gather(command)
		if err != nil {
			return err
		}
		if len(patch) == 0 {
			return usagef("name at least one field to %s", name)
		}
		return newBatch(nodes).request("updated", func(node string) error {
			_, err := s.api.PatchNode(ctx, node, patch...)
			return err
		}).report(s.printer)
	})
	for _, f := range nodeFields() {
		addFlag(f, command)
	}
	return command
}

func (a *app) nodeDelete() *cobra.Command {
	return a.command("delete NODE...", "Remove nodes and their ports", "ingot node delete web1 web2",
		func(ctx context.Context, s *session, nodes []string) error {
			return newBatch(nodes).request("deleted", func(node string) error { return s.api.DeleteNode(ctx, node) }).report(s.printer)
		})
}

func (a *app) nodeMaintenance() *cobra.Command {
	var reason string
	set := a.command("set NODE...", "Put nodes into maintenance", `ingot node maintenance set web1 --reason "bad DIMM"`,
		func(ctx context.Context, s *session, nodes []string) error {
			return newBatch(nodes).request("in maintenance", func(node string) error {
				return s.api.SetMaintenance(ctx, node, reason)
			}).report(s.printer)
		})
	set.Flags().StringVar(&reason, "reason", "", "the reason, for others to read")
	unset := a.command("unset NODE...", "Take nodes out of maintenance", "ingot node maintenance unset web1",
		func(ctx context.Context, s *session, nodes []string) error {
			return newBatch(nodes).request("out of maintenance", func(node string) error {
				return s.api.UnsetMaintenance(ctx, node)
			}).report(s.printer)
		})
	return group("maintenance", "Put nodes into maintenance or take them out", set, unset)
}

func (a *app) nodeAddTrait() *cobra.Command {
	return group("add", "Add traits to a node", a.traitCommand("add", "Add traits to a node", http.MethodPut, "added"))
}

func (a *app) nodeRemoveTrait() *cobra.Command {
	return group("remove", "Remove traits from a node", a.traitCommand("remove", "Remove traits from a node", http.MethodDelete, "removed"))
}

func (a *app) traitCommand(verb, short, method, result string) *cobra.Command {
	return a.command("trait NODE TRAIT...", short, "ingot node "+verb+" trait web1 CUSTOM_WIPE",
		func(ctx context.Context, s *session, args []string) error {
			traits := newBatch(args[1:])
			// One at a time, since each takes the node's lock.
			traits.each(1, func(o *outcome) error {
				o.Result = result
				return s.api.Do(ctx, method, client.NodePath(args[0])+"/traits/"+client.Segment(o.Target), nil, nil)
			})
			return traits.report(s.printer)
		})
}
