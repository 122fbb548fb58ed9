package flow

import (
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func offered(name string, priority int, erases proto.Erasure) Offer {
	step := agentStep(name, erases)
	step.Priority = priority
	return Offer{Step: step}
}

func asked(name string, priority int) model.Step {
	return model.Step{Interface: model.DeployInterface, Name: name, Priority: priority, Source: "request"}
}

func usualOffers() []Offer {
	return []Offer{
		offered(proto.StepErase, 10, proto.ErasesAll),
		offered(proto.StepEraseMetadata, 99, proto.ErasesMetadata),
		offered("burnin_cpu", 0, proto.NoErasure),
	}
}

func (r *rig) plan(work lifecycle.Work, inBand []Offer, steps ...model.Step) (Plan, error) {
	p := &planner{Flows: r.Flows, machine: r.machine(), work: work, request: model.Request{Steps: steps}, inBand: inBand}
	return p.plan(r.Context())
}

func TestPlans(t *testing.T) {
	const clean, deploy = lifecycle.CleanWork, lifecycle.DeployWork
	withArgs := asked("burnin_cpu", 0)
	withArgs.Args = `{"timeuot": 1}`
	tune := []Offer{offered("tune", 0, proto.NoErasure)}
	for name, c := range map[string]struct {
		work    lifecycle.Work
		setting string
		inBand  []Offer
		steps   []model.Step
		// want is the names of the steps, and refusal a part of the error.
		want, refusal string
	}{
		"a cleaning goes by priority": {work: clean, inBand: usualOffers(), want: "erase_devices_metadata erase_devices"},
		"an option turns a step off": {
			work: clean, inBand: usualOffers(), setting: "OS_DEPLOY__ERASE_DEVICES_METADATA_PRIORITY=0", want: "erase_devices",
		},
		"an override turns one on": {
			work: clean, inBand: usualOffers(), setting: "OS_CONDUCTOR__CLEAN_STEP_PRIORITY_OVERRIDE=deploy.burnin_cpu:50",
			want: "erase_devices_metadata burnin_cpu erase_devices",
		},
		"a request keeps its order": {
			work: clean, inBand: usualOffers(), steps: []model.Step{asked(proto.StepErase, 0), asked("hold", 0), asked(proto.StepEraseMetadata, 0)},
			want: "erase_devices hold erase_devices_metadata",
		},
		"a misspelt step":        {work: clean, inBand: usualOffers(), steps: []model.Step{asked("erase_device", 0)}, refusal: "deploy.erase_devices"},
		"an unknown argument":    {work: clean, inBand: usualOffers(), steps: []model.Step{withArgs}, refusal: `no argument "timeuot"`},
		"an agent takes a name":  {work: clean, inBand: []Offer{offered("hold", 1, proto.NoErasure)}, refusal: "that name is taken"},
		"a core step is changed": {work: deploy, inBand: tune, steps: []model.Step{asked("write_image", 70)}, refusal: "is a core step"},
		"no agent runs by then":  {work: deploy, inBand: tune, steps: []model.Step{asked("tune", 30)}, refusal: "only from 41 to 99"},
		"a deploy merges by priority": {
			work: deploy, inBand: tune, steps: []model.Step{asked("tune", 70), asked("switch_to_tenant_network", 0)},
			want: "deploy write_image tune prepare_instance_boot tear_down_agent boot_instance",
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := newRig(t, c.setting).plan(c.work, c.inBand, c.steps...)
			if c.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got %v, want %q", err, c.refusal)
				}
				return
			}
			var names []string
			for _, step := range plan.Steps {
				names = append(names, step.Name)
			}
			if got := strings.Join(names, " "); err != nil || got != c.want || !plan.Complete {
				t.Errorf("got %q, complete: %v, %v", got, plan.Complete, err)
			}
		})
	}
}

func TestAPlanIsIncompleteUntilTheAgentHasAnswered(t *testing.T) {
	r := newRig(t)
	for _, steps := range [][]model.Step{nil, {asked("only_the_agent_knows", 0)}} {
		if plan, err := r.plan(lifecycle.CleanWork, nil, steps...); err != nil || plan.Complete {
			t.Errorf("with %v: complete: %v, %v", steps, plan.Complete, err)
		}
	}
}

func TestARequestCannotSayWhatAStepErases(t *testing.T) {
	posing := asked("burnin_cpu", 0)
	posing.Erases = string(proto.ErasesAll)
	plan, err := newRig(t).plan(lifecycle.CleanWork, usualOffers(), posing, asked(proto.StepEraseMetadata, 0))
	if err != nil || erasure(plan.Steps[0]) != proto.NoErasure || plan.Steps[1].Erases != string(proto.ErasesMetadata) {
		t.Errorf("got %+v, %v", plan.Steps, err)
	}
}
