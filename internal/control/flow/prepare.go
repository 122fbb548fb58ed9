package flow

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Prepare completes a request with its images, and refuses it if the node's
// settings are sure to fail. Preview does the same for its steps.
func (f *Flows) Prepare(ctx context.Context, n *model.Node, work lifecycle.Work, request *model.Request) error {
	if work == lifecycle.VerifyWork || request.Verb == lifecycle.Provide {
		return nil
	}
	m, err := f.Machines.Bind(ctx, n)
	if err != nil {
		return err
	}
	return f.prepare(ctx, m, work, request)
}

// PrepareDeploy is Prepare for a deploy or rebuild, whose method it sets on n. The image of the library and the
// config drive may be nil.
func (f *Flows) PrepareDeploy(ctx context.Context, n *model.Node, request *model.Request, image *model.Image, configDrive json.RawMessage) error {
	m, err := f.Machines.Bind(ctx, n)
	if err != nil {
		return err
	}
	if request.DeployMethod, err = f.detectMethod(ctx, m); err != nil {
		return err
	}
	n.Deployment.Method = request.DeployMethod
	if err := f.prepare(ctx, m, lifecycle.DeployWork, request); err != nil {
		return err
	}
	if image != nil {
		if err := f.prepareImage(ctx, m, image, request); err != nil {
			return err
		}
	}
	return f.checkConfigDrive(ctx, m, configDrive)
}

func (f *Flows) prepare(ctx context.Context, m *machine.Machine, work lifecycle.Work, request *model.Request) (err error) {
	if request.Images, err = f.instanceImages(ctx, m, work); err != nil {
		return err
	}
	if work == lifecycle.AdoptWork {
		if m.Node.Network.Temporary() {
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
		return f.checkDeploy(m)
	default:
		return nil
	}
}

// ValidateDeploy checks the settings and the images that a deploy needs.
func (f *Flows) ValidateDeploy(ctx context.Context, m *machine.Machine) error {
	if _, err := f.instanceImages(ctx, m, lifecycle.DeployWork); err != nil {
		return err
	}
	if err := f.validateLibraryImage(ctx, m); err != nil {
		return err
	}
	return f.checkDeploy(m)
}

func (f *Flows) checkDeploy(m *machine.Machine) error {
	if m.Method(model.DeployInterface) != "" {
		if err := checkSecureBoot(m); err != nil {
			return err
		}
	}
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

// idleAgentTimeout is how long a request waits for an idle agent's steps.
const idleAgentTimeout = 5 * time.Second

// liveOffers asks an agent that idles between operations for its steps. It
// returns nil if there is none to ask.
func (f *Flows) liveOffers(ctx context.Context, m *machine.Machine, work lifecycle.Work) []Offer {
	n := m.Node
	if n.State.Passing() || !f.trustsIdleAgent(m) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, idleAgentTimeout)
	defer cancel()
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
		p.inBand = f.liveOffers(ctx, m, work)
		if p.inBand == nil {
			notes = append(notes, inBandUnknown)
		}
	}
	offers, err := f.offers(m, work, p.inBand)
	slices.SortStableFunc(offers, func(a, b Offer) int { return byPriority(a.Step, b.Step) })
	return offers, notes, err
}
