package flow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Offer is a step that a node can run.
type Offer struct {
	model.Step
	ArgsInfo map[string]model.Arg
	anyArgs  bool
	check    func(model.Object) error
	// halfMissing marks a driver's step whose in-band half no agent has offered.
	halfMissing bool
}

const byDefault = "default"

// The steps that any interface has.
const (
	stepHold     = "hold"
	stepWait     = "wait"
	stepPowerOn  = "power_on"
	stepPowerOff = "power_off"
	stepReboot   = "reboot"
)

// powerTarget returns what a power step asks for, or "" for any other step.
func powerTarget(name string) model.PowerTarget {
	return map[string]model.PowerTarget{stepPowerOn: model.TargetOn, stepPowerOff: model.TargetOff, stepReboot: model.TargetReboot}[name]
}

func builtInOffers() []Offer {
	offer := func(kind model.InterfaceKind, name string, args map[string]model.Arg) Offer {
		return Offer{ArgsInfo: args, Step: model.Step{
			Interface: kind, Name: name, Abortable: kind == model.DeployInterface, Source: "built in", PrioritySource: byDefault,
		}}
	}
	return []Offer{
		offer(model.PowerInterface, stepPowerOn, nil),
		offer(model.PowerInterface, stepPowerOff, nil),
		offer(model.PowerInterface, stepReboot, nil),
		offer(model.DeployInterface, stepHold, nil),
		offer(model.DeployInterface, stepWait, map[string]model.Arg{
			"seconds": {Description: "How long to pause. Default: until the agent's next heartbeat."},
		}),
	}
}

func isBuiltIn(name string) bool {
	return name == stepHold || name == stepWait || powerTarget(name) != ""
}

// StepInterfaces lists the interfaces that have steps, in the order that
// breaks a tie of priorities.
func StepInterfaces() []model.InterfaceKind {
	return []model.InterfaceKind{
		model.VendorInterface, model.PowerInterface, model.ManagementInterface, model.FirmwareInterface,
		model.DeployInterface, model.BIOSInterface, model.RAIDInterface,
	}
}

func interfaceRank(kind model.InterfaceKind) int { return slices.Index(StepInterfaces(), kind) }

func byPriority(a, b model.Step) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(interfaceRank(a.Interface), interfaceRank(b.Interface)))
}

// outOfBand finds a step that one of the machine's drivers runs.
func outOfBand(m *machine.Machine, work lifecycle.Work, step model.Step) (driver.Step, bool) {
	if stepper, ok := machine.Has[driver.Stepper](m, step.Interface); ok {
		for _, s := range stepper.Steps() {
			if _, fits := s.Priority[work]; fits && s.Name == step.Name {
				return s, true
			}
		}
	}
	return driver.Step{}, false
}

// driverOffers lists the out-of-band steps that a machine has for a kind of work.
func driverOffers(m *machine.Machine, work lifecycle.Work) []Offer {
	var offers []Offer
	for _, kind := range StepInterfaces() {
		stepper, ok := machine.Has[driver.Stepper](m, kind)
		if !ok {
			continue
		}
		for _, s := range stepper.Steps() {
			priority, fits := s.Priority[work]
			if !fits {
				continue
			}
			step := model.Step{
				Interface: kind, Name: s.Name, Priority: priority, Abortable: s.Abortable,
				Source: string(kind) + " interface " + *m.Node.Interfaces.Of(kind), PrioritySource: byDefault,
			}
			if work == lifecycle.CleanWork {
				step.PrioritySource = cmp.Or(s.PrioritySource, byDefault)
			}
			if s.ErasesAll {
				step.Erases = string(proto.ErasesAll)
			}
			offers = append(offers, Offer{Step: step, ArgsInfo: s.Args, anyArgs: s.AnyArgs, check: s.Check, halfMissing: s.AlsoInBand})
		}
	}
	return offers
}

// offers lists every step that a machine has for a kind of work, with the
// configured priorities. inBand is what its agent offers, if that is known.
func (f *Flows) offers(m *machine.Machine, work lifecycle.Work, inBand []Offer) ([]Offer, error) {
	var all []Offer
	if work == lifecycle.DeployWork {
		all = coreOffers(m.Method(model.DeployInterface))
	}
	all = append(all, driverOffers(m, work)...)
	for _, offer := range inBand {
		half := slices.IndexFunc(all, func(o Offer) bool { return o.halfMissing && o.ID() == offer.ID() })
		switch _, taken := findOffer(all, offer.Step); {
		case configuresRAID(offer.Step) && m.Method(model.RAIDInterface) != driver.ViaAgent:
			// These belong to the RAID interface "agent".
		case half >= 0:
			all[half].halfMissing = false
		case taken && (offer.ID() == writeImage || offer.ID() == installBootc):
			// The server's own step of this name hands the agent its arguments.
		case taken || isBuiltIn(offer.Name):
			return nil, model.Conflict.Errorf("the %s offers a step %s, but that name is taken", offer.Source, offer.ID())
		default:
			all = append(all, offer)
		}
	}
	for i := range all {
		step := &all[i].Step
		if work == lifecycle.CleanWork {
			f.overridePriority(step)
		} else if priority, ok := f.Config.Conductor.VerifyPriorities[step.ID()]; ok && work == lifecycle.VerifyWork {
			step.Priority, step.PrioritySource = priority, "[conductor]verify_step_priority_override"
		}
		f.turnOffIfDisallowed(work, step)
	}
	return append(all, builtInOffers()...), nil
}

func (f *Flows) overridePriority(step *model.Step) {
	options := map[string]*int{
		"deploy.erase_devices":          f.Config.Deploy.ErasePriority,
		"deploy.erase_devices_metadata": f.Config.Deploy.EraseMetadataPriority,
	}
	if priority := options[step.ID()]; priority != nil {
		step.Priority, step.PrioritySource = *priority, "[deploy]"+step.Name+"_priority"
	}
	if priority, ok := f.priorityOverrides()[step.ID()]; ok {
		step.Priority, step.PrioritySource = priority, "[conductor]clean_step_priority_override"
	}
	f.turnOffIfDisallowed(lifecycle.CleanWork, step)
}

// priorityOverrides also takes a step under the name of its old priority option.
func (f *Flows) priorityOverrides() map[string]int {
	overrides := map[string]int{}
	for id, priority := range f.Config.Conductor.PriorityOverride {
		overrides[strings.Replace(id, ".clean_priority_", ".", 1)] = priority
	}
	return overrides
}

func findOffer(offers []Offer, step model.Step) (Offer, bool) {
	i := slices.IndexFunc(offers, func(o Offer) bool {
		return o.Name == step.Name && (o.Interface == step.Interface || isBuiltIn(o.Name))
	})
	if i < 0 {
		return Offer{}, false
	}
	return offers[i], true
}

func unknownStep(offers []Offer, work lifecycle.Work, step model.Step) error {
	var ids []string
	for _, o := range offers {
		ids = append(ids, o.ID())
		if o.Name == step.Name {
			ids = []string{o.ID()}
			break
		}
	}
	hint := model.Suggest(step.ID(), ids)
	if len(ids) == 1 {
		hint = model.Suggest(ids[0], ids)
	}
	return model.Invalid.Errorf("the node has no %s step %s.%s", work, step.ID(), hint)
}

// accept checks a requested step's arguments, and completes it from the offer.
func (o Offer) accept(step model.Step) (model.Step, error) {
	known := slices.Sorted(maps.Keys(o.ArgsInfo))
	for _, name := range slices.Sorted(maps.Keys(step.Args.Fields())) {
		if !o.anyArgs && !slices.Contains(known, name) {
			return step, model.Invalid.Errorf("the step %s has no argument %q; it takes %s.%s", step.ID(), name, model.Join(known), model.Suggest(name, known))
		}
	}
	for _, name := range known {
		if o.ArgsInfo[name].Required && !step.Args.Has(name) {
			return step, model.Invalid.Errorf("the step %s needs the argument %s: %s", step.ID(), name, o.ArgsInfo[name].Description)
		}
	}
	if o.check != nil {
		if err := o.check(step.Args); err != nil {
			return step, model.Invalid.Errorf("the step %s cannot run: %w", step.ID(), err)
		}
	}
	step.Abortable = o.Abortable
	step.InBand = o.InBand
	step.RebootAfter = o.RebootAfter
	step.Erases = o.Erases
	return step, nil
}
