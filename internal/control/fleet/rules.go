package fleet

import (
	"context"
	"log/slog"

	"github.com/ingot-metal/ingot/internal/control/inspection"
	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// InspectionRules creates, changes and deletes inspection rules.
type InspectionRules struct {
	catalogue[model.InspectionRule]
}

func newInspectionRules(s *Services) InspectionRules {
	check := func(rule *model.InspectionRule) error { return s.Flows.Inspection.Rules.Check(rule) }
	return InspectionRules{newCatalogue(s, store.InspectionRules, check)}
}

// Create adds a rule, unless there are too many: every inspection reads all.
func (f InspectionRules) Create(ctx context.Context, in Tx, rule *model.InspectionRule) error {
	if err := f.check(rule); err != nil {
		return err
	}
	return f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		if err := f.table.Insert(tx, rule); err != nil {
			return err
		}
		return f.checkCount(tx)
	})
}

// TakeOver stores a rule of another service, within the same limit.
func (f InspectionRules) TakeOver(ctx context.Context, in Tx, rule *model.InspectionRule) error {
	if err := f.catalogue.TakeOver(ctx, in, rule); err != nil {
		return err
	}
	return f.s.writeIn(ctx, in, f.checkCount)
}

func (f InspectionRules) checkCount(tx *store.Tx) error {
	if err := tx.AdvisoryLock("inspection rules"); err != nil {
		return err
	}
	count, err := f.table.Count(tx.Reader)
	if err == nil && count > rules.MaxRules {
		return model.Conflict.Errorf("There can be at most %d inspection rules.", rules.MaxRules)
	}
	return err
}

// Inspection checks the settings of inspection and returns its processor. What
// a rule writes is held to the standard of a patch.
func (f *Fleet) Inspection(log *slog.Logger) (*inspection.Processor, error) {
	if err := f.Agents.checkDiscovery(); err != nil {
		return nil, err
	}
	c := f.Agents.s.Config
	engine := &rules.Engine{Conductor: f.Servers.Conductor, MaskSecrets: c.InspectionRules.MaskSecrets, Log: log}
	return inspection.New(c.Inspection, engine, inspection.Guards{Node: f.Agents.guardNode, Port: checkPort})
}

func (f Agents) guardNode(tx *store.Tx, old, n *model.Node) error {
	// Only what the running operation depends on is frozen by it.
	if state := n.State; state.Passing() && n.Driver == old.Driver && n.Interfaces == old.Interfaces && n.Parent == old.Parent {
		n.State = lifecycle.Manageable
		defer func() { n.State = state }()
	}
	if err := checkChange(old, n); err != nil {
		return err
	}
	if old.ID == 0 {
		old = &model.Node{}
	}
	return newNodes(f.s).check(tx, old, n)
}
