package flow

import (
	"context"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/model"
)

// checkUncontested fails if two callers have claimed to be the node's machine.
func checkUncontested(n *model.Node) error {
	if n.Agent.Contest == "" {
		return nil
	}
	return model.DeviceFailed.Errorf("the agent cannot be trusted, since two callers claim to be this machine: %s", n.Agent.Contest)
}

// unlessContested makes each phase fail on a contested boot, in place of running.
func (j *job) unlessContested(phases []engine.Phase) []engine.Phase {
	for i, phase := range phases {
		phases[i].Run = func(ctx context.Context) (model.Outcome, error) {
			if err := checkUncontested(j.Node); err != nil {
				return model.Outcome{}, err
			}
			return phase.Run(ctx)
		}
	}
	return phases
}

// trustsIdleAgent reports whether an operation may use the agent that is
// already there. Anyone can claim to be that of an idle node, so it must have
// proved itself, unless a new boot could prove nothing either.
func (f *Flows) trustsIdleAgent(m *machine.Machine) bool {
	session := m.Node.Agent
	if !f.FastTrack(m.Node) || session.Contest != "" {
		return false
	}
	method, err := bootMethodOf(m)
	if err != nil {
		return false
	}
	byScript := method.loader != "" && f.Config.Agent.RequireScript
	byMedium := method.image && m.Target.Info.Text("deploy_iso") == ""
	return session.Proven() || (!byScript && !byMedium)
}

// forgetScriptFetch comes before a reset. The system that is still running has
// the machine's address, and what it has fetched must not vouch for anyone.
func (j *job) forgetScriptFetch(ctx context.Context) error {
	if !j.inRamdisk() {
		return nil
	}
	j.Update(func(n *model.Node) { n.Boot.Script = model.ScriptFetch{} })
	return j.Commit(ctx)
}
