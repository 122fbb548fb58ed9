package fake

import (
	"context"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

type priorities = map[lifecycle.Work]int

func (d device) step(ctx context.Context, _ *driver.Call) (model.Outcome, error) {
	return model.Outcome{}, d.answer(ctx)
}

type deploy struct{ device }

func (d deploy) Steps() []driver.Step {
	return []driver.Step{{Name: "deploy", Priority: priorities{lifecycle.DeployWork: 100}, Crash: model.Repeat, Run: d.step}}
}

type vendor struct{ device }

func (v vendor) Steps() []driver.Step {
	return []driver.Step{{
		Name: "log_passthrough", Priority: priorities{lifecycle.CleanWork: 1, lifecycle.ServiceWork: 0},
		AnyArgs: true, Crash: model.Repeat, Run: v.step,
	}, {
		Name: "trigger_servicewait", Priority: priorities{lifecycle.ServiceWork: 0},
		AnyArgs: true, Abortable: true, Crash: model.Repeat,
		Run: func(_ context.Context, call *driver.Call) (model.Outcome, error) {
			return model.Outcome{Pause: model.PauseCallback, WaitingFor: "a call-back that fake hardware never makes", Deadline: call.Deadline}, nil
		},
	}}
}

type bios struct{ device }

func (b bios) Steps() []driver.Step {
	return []driver.Step{{
		Name: "apply_configuration", Priority: priorities{lifecycle.CleanWork: 0, lifecycle.DeployWork: 0, lifecycle.ServiceWork: 0},
		Args:  map[string]model.Arg{"settings": {Description: `A list of {"name": ..., "value": ...}.`, Required: true}},
		Crash: model.Repeat, Run: b.apply,
	}, {
		Name: "factory_reset", Priority: priorities{lifecycle.CleanWork: 0, lifecycle.DeployWork: 0, lifecycle.ServiceWork: 0},
		Crash: model.Repeat,
		Run: func(ctx context.Context, call *driver.Call) (model.Outcome, error) {
			call.CacheBIOS(func([]model.BIOSSetting) []model.BIOSSetting { return nil })
			return b.step(ctx, call)
		},
	}}
}

func (b bios) apply(ctx context.Context, call *driver.Call) (model.Outcome, error) {
	var args struct {
		Settings []model.Object `json:"settings"`
	}
	malformed := func(s model.Object) bool { return s.Text("name") == "" || !s.Has("value") }
	// The cache is served to clients, so it never holds a password.
	if call.Args.Masked().Decode(&args) != nil || slices.ContainsFunc(args.Settings, malformed) {
		return model.Outcome{}, model.Invalid.Errorf(`the argument settings must be a list of {"name": ..., "value": ...}`)
	}
	call.CacheBIOS(func([]model.BIOSSetting) []model.BIOSSetting {
		var cached []model.BIOSSetting
		for _, s := range args.Settings {
			cached = append(cached, model.BIOSSetting{Name: s.Text("name"), Value: s.Text("value"), CreatedAt: model.Now()})
		}
		return cached
	})
	return b.step(ctx, call)
}
