package flow

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// The core deploy steps, under Ironic's names.
const (
	startDeploy     = "deploy.deploy"
	writeImage      = "deploy.write_image"
	installBootc    = "deploy.execute_bootc_install"
	prepareBoot     = "deploy.prepare_instance_boot"
	tearDownAgent   = "deploy.tear_down_agent"
	toTenantNetwork = "deploy.switch_to_tenant_network"
	bootInstance    = "deploy.boot_instance"
)

// The agent runs between deploy.deploy and tear_down_agent.
const (
	highestInBand = 99
	lowestInBand  = 41
)

func coreOffers(method driver.Method) []Offer {
	var offers []Offer
	add := func(id string, priority int, methods ...driver.Method) {
		if slices.Contains(methods, method) {
			offers = append(offers, Offer{Step: model.Step{
				Interface: model.DeployInterface, Name: id[len("deploy."):], Priority: priority,
				Abortable: id == startDeploy || id == writeImage, InBand: id == writeImage || id == installBootc,
				Source: "deploy interface " + string(method), PrioritySource: byDefault,
			}})
		}
	}
	add(startDeploy, 100, driver.Direct, driver.CustomAgent, driver.Bootc, driver.Ramdisk)
	add(writeImage, 80, driver.Direct)
	add(installBootc, 80, driver.Bootc)
	add(prepareBoot, 60, driver.Direct, driver.CustomAgent, driver.Bootc)
	add(tearDownAgent, 40, driver.Direct, driver.CustomAgent, driver.Bootc)
	add(toTenantNetwork, 30, driver.Direct, driver.CustomAgent, driver.Bootc)
	add(bootInstance, 20, driver.Direct, driver.CustomAgent, driver.Bootc)
	return offers
}

func isCore(m *machine.Machine, step model.Step) bool {
	_, found := findOffer(coreOffers(m.Method(model.DeployInterface)), step)
	return found
}

func (j *job) isCore(step model.Step) bool {
	return j.Op.Work == lifecycle.DeployWork && isCore(j.machine, step)
}

// deployPlan merges the requested steps into the default ones by priority. A
// requested step replaces the default of its name; at priority 0 it removes it.
func (p *planner) deployPlan(ctx context.Context, offers []Offer) (Plan, error) {
	requested := func(o Offer) bool {
		return slices.ContainsFunc(p.request.Steps, func(s model.Step) bool { return s.ID() == o.ID() && !s.OnChildren })
	}
	steps, err := defaultSteps(slices.DeleteFunc(slices.Clone(offers), requested))
	if err != nil {
		return Plan{}, err
	}
	for _, step := range p.request.Steps {
		if step.Priority == 0 {
			if _, ok := findOffer(offers, step); !ok && !p.awaitsAgent() && !step.OnChildren {
				return Plan{}, unknownStep(offers, p.work, step)
			}
			continue
		}
		if !step.OnChildren && (isCore(p.machine, step) || step.ID() == startDeploy) {
			return Plan{}, model.Invalid.Errorf("%s is a core step: it can be turned off with priority 0, but not changed", step.ID())
		}
		step.PrioritySource = step.Source
		resolved, _, err := p.resolve(ctx, offers, step)
		if err != nil {
			return Plan{}, err
		}
		steps = append(steps, resolved...)
	}
	slices.SortStableFunc(steps, byPriority)
	return Plan{steps, !p.awaitsAgent()}, p.checkDeployPlan(offers, steps)
}

func (p *planner) checkDeployPlan(offers []Offer, steps []model.Step) error {
	for _, step := range steps {
		if !step.InBand || (step.Priority >= lowestInBand && step.Priority <= highestInBand) {
			continue
		}
		if _, known := findOffer(offers, step); !known {
			return model.Invalid.Errorf("%w If it is the agent's, give it a priority from %d to %d", unknownStep(offers, p.work, step), lowestInBand, highestInBand)
		}
		return model.Invalid.Errorf("the in-band step %s has priority %d, but the agent runs only from %d to %d", step.ID(), step.Priority, lowestInBand, highestInBand)
	}
	isBootc := func(s model.Step) bool { return s.ID() == installBootc }
	offered := slices.ContainsFunc(p.inBand, func(o Offer) bool { return isBootc(o.Step) })
	if slices.ContainsFunc(steps, isBootc) && !p.awaitsAgent() && !offered {
		return model.Unsupported.Errorf("the agent has no step %s; a bootc deploy needs a ramdisk with ironic-python-agent and podman", installBootc)
	}
	source := p.machine.Node.InstanceInfo.Text("image_source")
	if inband.IsLocal(source) && slices.ContainsFunc(steps, func(s model.Step) bool { return s.ID() == writeImage }) {
		if _, err := p.localImage(source); err != nil {
			return err
		}
	}
	switch inBand := slices.ContainsFunc(steps, func(s model.Step) bool { return s.InBand }); {
	case len(steps) == 0:
		return model.Invalid.Errorf("every deploy step is turned off")
	case p.machine.Method(model.DeployInterface) == driver.CustomAgent && !p.awaitsAgent() && !inBand:
		return model.Invalid.Errorf("the custom-agent deploy interface has nothing to run: the agent has no deploy step of its own, and none was asked for")
	}
	return nil
}

// addTemplates puts the steps of the deploy templates that the instance asks
// for into the request. The request's own steps win over them. It returns the
// templates' versions.
func addTemplates(r store.Reader, n *model.Node, request *model.Request) ([]string, error) {
	var traits []string
	if raw := n.InstanceInfo.Raw("traits"); raw != nil && json.Unmarshal(raw, &traits) != nil {
		return nil, model.Invalid.Errorf("instance_info.traits must be a list of strings")
	}
	for _, trait := range traits {
		if !slices.Contains(n.Traits, trait) {
			return nil, model.Invalid.Errorf("instance_info.traits asks for %s, which the node does not have", model.Shorten(trait, 255))
		}
	}
	if len(traits) == 0 {
		return nil, nil
	}
	templates, err := store.DeployTemplates.Where(r, store.In("name", traits...))
	if err != nil {
		return nil, err
	}
	asked := len(request.Steps)
	var versions []string
	for _, template := range templates {
		versions = append(versions, Version(template.Record))
		for _, step := range template.Steps {
			step.Source = "deploy template " + template.Name
			switch twin := slices.IndexFunc(request.Steps, func(s model.Step) bool { return s.ID() == step.ID() && !isBuiltIn(s.Name) }); {
			case twin < 0:
				request.Steps = append(request.Steps, step)
			case twin >= asked:
				return nil, model.Invalid.Errorf("the step %s is in both the %s and the %s", step.ID(), request.Steps[twin].Source, step.Source)
			}
		}
	}
	slices.Sort(versions)
	return versions, nil
}
