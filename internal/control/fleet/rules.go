package fleet

import (
	"context"

	"github.com/ingot-metal/ingot/internal/control/inspection"
	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// Rules creates, changes and deletes inspection rules.
type Rules struct {
	catalogue[model.InspectionRule]
}

// Rules returns the use cases of inspection rules.
func (f Agents) Rules() Rules {
	check := func(rule *model.InspectionRule) error { return f.s.Flows.Inspection.Rules.Check(rule) }
	return Rules{catalogue[model.InspectionRule]{s: f.s, table: store.InspectionRules, check: check}}
}

// Create adds a rule, unless there are too many: every inspection reads all.
func (f Rules) Create(ctx context.Context, rule *model.InspectionRule) error {
	if err := f.check(rule); err != nil {
		return err
	}
	return f.s.write(ctx, func(tx *store.Tx) error {
		if err := tx.AdvisoryLock("inspection rules"); err != nil {
			return err
		}
		count, err := f.table.Count(tx.Reader)
		if err != nil {
			return err
		} else if count >= rules.MaxRules {
			return model.Conflict.Errorf("There can be at most %d inspection rules.", rules.MaxRules)
		}
		return f.table.Insert(tx, rule)
	})
}

// Guards returns the checks that hold what a rule writes to the standard of a
// patch.
func (f Agents) Guards() inspection.Guards {
	return inspection.Guards{Node: f.guardNode, Port: checkPort}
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
	return Nodes(f).check(tx, old, n)
}
