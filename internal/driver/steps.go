package driver

import (
	"context"
	"time"

	"github.com/ingot-metal/ingot/internal/lifecycle"
	"github.com/ingot-metal/ingot/internal/model"
)

// Stepper is an Interface that offers out-of-band steps.
type Stepper interface {
	Steps() []Step
}

// Step is an out-of-band clean, deploy or service step.
type Step struct {
	Name string
	// Priority has an entry for each kind of work that the step can be part
	// of. At 0 it runs only when asked for.
	Priority map[lifecycle.Work]int
	Args     map[string]model.Arg
	// AnyArgs lets arguments pass that Args does not list.
	AnyArgs   bool
	Abortable bool
	// NeedsRamdisk has the agent booted first.
	NeedsRamdisk bool
	// Reboots says that no agent outlives the step.
	Reboots bool
	Crash   model.Recovery
	Run     func(ctx context.Context, call *Call) (model.Outcome, error)
}

// Call is one run of a Step.
type Call struct {
	Target *Target
	Args   model.Object
	// Checkpoint is what the step returned when it last paused.
	Checkpoint model.Object
	// Crashed is set if an earlier run may have acted without saying so.
	Crashed bool
	// Deadline is the time limit for a step that has no better one.
	Deadline time.Time
	// CacheBIOS has the cached BIOS settings edited when the step returns.
	CacheBIOS func(edit func([]model.BIOSSetting) []model.BIOSSetting)
}
