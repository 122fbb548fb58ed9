package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
)

func (a *app) nodePower() *cobra.Command {
	return group("power", "Power nodes on or off",
		a.powerCommand("on", "Power nodes on", "ingot node power on web1 --wait", model.TargetOn, ""),
		a.powerCommand("off", "Power nodes off", "ingot node power off web1 --soft --wait", model.TargetOff, model.TargetSoftOff))
}

func (a *app) nodeReboot() *cobra.Command {
	return a.powerCommand("reboot", "Reboot nodes", "ingot node reboot web1 web2", model.TargetReboot, model.TargetSoftReboot)
}

// powerCommand has the flag --soft unless softTarget is empty.
func (a *app) powerCommand(name, short, example string, target, softTarget model.PowerTarget) *cobra.Command {
	var soft bool
	var w waiting
	command := a.command(name+" NODE...", short, example, func(ctx context.Context, s *session, nodes []string) error {
		if soft {
			target = softTarget
		}
		b := newBatch(nodes).request(string(target)+" accepted", func(node string) error { return s.api.SetPower(ctx, node, target) })
		w.follow(ctx, b, func(ctx context.Context, name string) (*client.Node, string, error) {
			node, err := s.api.WaitPower(ctx, name, target)
			if err != nil {
				return node, "", err
			}
			return node, string(node.PowerState), nil
		})
		return b.report(s.printer)
	})
	if softTarget != "" {
		command.Flags().BoolVar(&soft, "soft", false, "ask the operating system to shut down first")
	}
	w.addFlags(command)
	return command
}
