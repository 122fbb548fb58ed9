package manual

import (
	"context"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Deploy is the deploy interface noop, for a machine that is installed and
// erased by other means. A deploy only marks its node as in use.
type Deploy struct{}

// Validate implements driver.Interface.
func (Deploy) Validate(*driver.Target) error { return nil }

// Steps implements driver.Stepper.
func (Deploy) Steps() []driver.Step {
	return []driver.Step{{
		Name: "deploy", Priority: map[lifecycle.Work]int{lifecycle.DeployWork: 100}, Crash: model.Repeat,
		Run: func(_ context.Context, call *driver.Call) (model.Outcome, error) {
			call.Note("The deploy interface is noop, so nothing was written to the machine")
			return model.Outcome{}, nil
		},
	}}
}
