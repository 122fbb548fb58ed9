package flow

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/lifecycle"
	"github.com/ingot-metal/ingot/internal/machine"
	"github.com/ingot-metal/ingot/internal/model"
)

// Prepare completes a request, and refuses what is sure to fail. As in Ironic,
// a bad clean or service step is found later, and fails the operation.
func (f *Flows) Prepare(ctx context.Context, n *model.Node, work lifecycle.Work, request *model.Request) error {
	if work == lifecycle.VerifyWork || request.Verb == lifecycle.Provide {
		return nil
	}
	m, err := f.Machines.Bind(ctx, n)
	if err != nil {
		return err
	}
	if request.Images, err = f.instanceImages(ctx, m, work); err != nil {
		return err
	}
	if work == lifecycle.AdoptWork {
		if n.Network.Temporary() {
			// The sweep would take the instance's networks with them.
			return model.Unavailable.Errorf("The Neutron ports of the node's last operation are not yet removed. Try again later.")
		}
		return nil
	}
	if err := m.Validate(model.PowerInterface); err != nil {
		return err
	}
	if err := f.prepareNetworks(ctx, m, work, *request); err != nil {
		return err
	}
	switch work {
	case lifecycle.InspectWork:
		return f.checkInBand(m, model.InspectInterface, work)
	case lifecycle.RescueWork:
		return f.checkInBand(m, model.RescueInterface, work)
	case lifecycle.DeployWork:
		if err := f.checkDeploy(m); err != nil {
			return err
		}
		if err := addTemplates(f.Store.Read(ctx), n, request); err != nil {
			return err
		}
		_, err := (&planner{Flows: f, machine: m, work: work, request: *request}).plan(ctx)
		return err
	}
	powerSteps := *request
	powerSteps.Steps = slices.DeleteFunc(slices.Clone(request.Steps), func(s model.Step) bool { return s.Name != stepPowerOff })
	if len(powerSteps.Steps) > 0 {
		_, err = (&planner{Flows: f, machine: m, work: work, request: powerSteps}).plan(ctx)
	}
	return err
}

// ValidateDeploy checks the settings and the images that a deploy needs.
func (f *Flows) ValidateDeploy(ctx context.Context, m *machine.Machine) error {
	if _, err := f.instanceImages(ctx, m, lifecycle.DeployWork); err != nil {
		return err
	}
	return f.checkDeploy(m)
}

func (f *Flows) checkDeploy(m *machine.Machine) error {
	if m.Method(model.DeployInterface) != driver.Ramdisk {
		return f.checkInBand(m, model.DeployInterface, lifecycle.DeployWork)
	}
	if err := m.Validate(model.DeployInterface); err != nil {
		return err
	}
	_, err := f.instancePayload(m)
	return err
}

func (f *Flows) checkInBand(m *machine.Machine, kind model.InterfaceKind, work lifecycle.Work) error {
	err := m.Validate(kind)
	if err == nil && m.Method(kind) != "" {
		_, err = f.agentPayload(m, work)
	}
	return err
}

const inBandUnknown = "The agent's steps are not known until its ramdisk runs."

// liveOffers asks an agent that idles between operations for its steps. It
// returns nil if there is none to ask.
func (f *Flows) liveOffers(ctx context.Context, n *model.Node, work lifecycle.Work) []Offer {
	if n.State.Passing() || !f.FastTrack(n) {
		return nil
	}
	agent, err := f.agentOf(ctx, n)
	if err != nil {
		return nil
	}
	offers, _, _ := f.agentOffers(ctx, agent, n, work)
	return offers
}

// Offers lists the steps that a node has for a kind of work, with a note if
// its agent may have more.
func (f *Flows) Offers(ctx context.Context, n *model.Node, work lifecycle.Work) ([]Offer, []string, error) {
	m, err := f.Machines.Bind(ctx, n)
	if err != nil {
		return nil, nil, err
	}
	p := &planner{Flows: f, machine: m, work: work}
	var notes []string
	if p.hasAgent() {
		if p.inBand = f.liveOffers(ctx, n, work); p.inBand == nil {
			notes = append(notes, inBandUnknown)
		}
	}
	offers, err := f.offers(m, work, p.inBand)
	slices.SortStableFunc(offers, func(a, b Offer) int { return byPriority(a.Step, b.Step) })
	return offers, notes, err
}

// Preview returns the steps that a prepared request would run, with notes for
// an operator. It changes nothing.
func (f *Flows) Preview(ctx context.Context, n *model.Node, work lifecycle.Work, request model.Request) (Plan, []string, error) {
	nothing := Plan{Complete: true}
	if work == lifecycle.TearDownWork {
		work = lifecycle.CleanWork
	}
	if request.Verb == lifecycle.Abort || !slices.Contains([]lifecycle.Work{lifecycle.CleanWork, lifecycle.DeployWork, lifecycle.ServiceWork}, work) {
		return nothing, []string{"This verb runs no clean, deploy or service steps."}, nil
	}
	if work == lifecycle.CleanWork && request.Verb != lifecycle.Clean {
		if !f.CleansAutomatically(n) {
			return nothing, []string{"Automated cleaning is off for this node, so no disk is erased."}, nil
		}
		if err := f.chooseCleaning(f.Store.Read(ctx), n, &request); err != nil {
			return Plan{}, nil, err
		}
	}
	m, err := f.Machines.Bind(ctx, n)
	if err != nil {
		return Plan{}, nil, err
	}
	p := &planner{Flows: f, machine: m, work: work, request: request}
	if p.hasAgent() {
		p.inBand = f.liveOffers(ctx, n, work)
	}
	plan, err := p.plan(ctx)
	if err != nil || plan.Complete {
		return plan, nil, err
	}
	notes := []string{inBandUnknown}
	if work == lifecycle.CleanWork && len(request.Steps) == 0 {
		notes = append(notes, f.expectedErasure()...)
	}
	return plan, notes, nil
}

// expectedErasure says what the settings make of the usual in-band steps.
func (f *Flows) expectedErasure() []string {
	var notes []string
	usual := map[string]int{"erase_devices": 10, "erase_devices_metadata": 99}
	for _, name := range slices.Sorted(maps.Keys(usual)) {
		step := model.Step{Interface: model.DeployInterface, Name: name, Priority: usual[name], PrioritySource: byDefault}
		f.overridePriority(&step)
		if step.Priority == 0 {
			notes = append(notes, fmt.Sprintf("%s is turned off by %s.", step.ID(), step.PrioritySource))
		} else {
			notes = append(notes, fmt.Sprintf("Ingot's agent would add %s at priority %d (%s).", step.ID(), step.Priority, step.PrioritySource))
		}
	}
	return notes
}
