package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *app) nodePower() *cobra.Command {
	return group("power", "Power nodes on or off",
		a.powerCommand("on", "Power nodes on", "ingot node power on web1 --wait", "", model.TargetOn, ""),
		a.powerCommand("off", "Power nodes off", "ingot node power off web1 --soft --wait", "power off", model.TargetOff, model.TargetSoftOff))
}

func (a *app) nodeReboot() *cobra.Command {
	return a.powerCommand("reboot", "Reboot nodes", "ingot node reboot web1 web2", "reboot", model.TargetReboot, model.TargetSoftReboot)
}

// powerCommand has the flag --soft unless softTarget is empty.
func (a *app) powerCommand(name, short, example, harm string, target, softTarget model.PowerTarget) *cobra.Command {
	var soft bool
	var w waiting
	fields := []field{{flag: "power-timeout", name: "timeout", kind: schema.NumberInput, about: "the seconds that the machine may take"}}
	t := &targets{harm: harm}
	command := a.nodesCommand(name+" NODE...", short, example, t, func(ctx context.Context, s *session) error {
		if t.dryRun && w.asked() {
			return usagef("--dry-run starts nothing to wait for")
		}
		body, err := s.values(ctx, fields)
		if err != nil {
			return err
		}
		if soft {
			target = softTarget
		}
		body["target"] = target
		b, err := t.request(ctx, s, string(target)+" accepted", func(node string) error {
			return s.api.Do(ctx, http.MethodPut, client.NodePath(node)+"/states/power", body, nil)
		})
		if err != nil {
			return err
		}
		w.follow(ctx, s, b, func(ctx context.Context, o *outcome) (*client.Node, string, error) {
			node, err := s.api.WaitPower(ctx, o.ident, target)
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
	addFlags(command, fields)
	w.addFlags(command)
	return command
}
