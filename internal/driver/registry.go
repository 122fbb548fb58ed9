package driver

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

// Choice is an Interface under the name that nodes select it by.
type Choice struct {
	Name string
	Interface
}

// HardwareType lists the choices for each interface kind, the default first.
// A kind that it leaves out has only the choice of doing nothing.
type HardwareType struct {
	Name    string
	Choices map[model.InterfaceKind][]Choice
	// Defaults names, for some kinds, another choice than the first as the default.
	Defaults map[model.InterfaceKind]string
}

// Offers returns the choices for kind, the default first.
func (h HardwareType) Offers(kind model.InterfaceKind) []Choice {
	choices := h.choices(kind)
	if i := slices.IndexFunc(choices, func(c Choice) bool { return c.Name == h.Defaults[kind] }); i > 0 {
		return slices.Concat(choices[i:i+1], choices[:i], choices[i+1:])
	}
	return choices
}

func (h HardwareType) choices(kind model.InterfaceKind) []Choice {
	choices := slices.Clip(h.Choices[kind])
	switch kind {
	case model.BootInterface, model.DeployInterface, model.ManagementInterface, model.PowerInterface:
		return choices
	case model.NetworkInterface, model.StorageInterface:
		if slices.ContainsFunc(choices, func(c Choice) bool { return c.Name == "noop" }) {
			return choices
		}
		return append(choices, Passive("noop"))
	case model.RAIDInterface: // as in Ironic, the agent's is never the default
		if i := slices.IndexFunc(choices, func(c Choice) bool { return c.Name == string(ViaAgent) }); i >= 0 {
			return slices.Insert(choices, i, Choice{"no-raid", absent{kind}})
		}
		fallthrough
	default:
		return append(choices, Choice{"no-" + string(kind), absent{kind}})
	}
}

// Names returns the names of the choices for kind.
func (h HardwareType) Names(kind model.InterfaceKind) []string {
	var names []string
	for _, c := range h.Offers(kind) {
		names = append(names, c.Name)
	}
	return names
}

// Interface returns the choice of that name.
func (h HardwareType) Interface(kind model.InterfaceKind, name string) (Interface, error) {
	for _, c := range h.Offers(kind) {
		if c.Name == name {
			return c.Interface, nil
		}
	}
	return nil, model.Invalid.Errorf("The hardware type %s has no %s interface %q; it has %s.",
		h.Name, kind, model.Shorten(name, 80), model.Join(h.Names(kind)))
}

// Registry is the hardware types that a server offers.
type Registry []HardwareType

// Type returns the hardware type of that name.
func (r Registry) Type(name string) (HardwareType, error) {
	var names []string
	for _, h := range r {
		if h.Name == name {
			return h, nil
		}
		names = append(names, h.Name)
	}
	return HardwareType{}, model.Invalid.Errorf("There is no hardware type %q; there are %s.%s",
		model.Shorten(name, 80), model.Join(names), model.Suggest(name, names))
}

// Complete checks a node's interfaces, and gives those it lacks their default.
func (r Registry) Complete(n *model.Node) error {
	h, err := r.Type(n.Driver)
	if err != nil {
		return err
	}
	for _, kind := range model.InterfaceKinds() {
		name := n.Interfaces.Of(kind)
		if *name == "" {
			*name = h.Offers(kind)[0].Name
		}
		if _, err := h.Interface(kind, *name); err != nil {
			return err
		}
	}
	return nil
}

// Passive returns a choice for which no driver has anything to do.
func Passive(name string) Choice { return Choice{name, noop{}} }

// noop is an interface whose whole job is to leave things as they are.
type noop struct{}

func (noop) Validate(*Target) error { return nil }

// absent is a feature that the node does not have.
type absent struct{ kind model.InterfaceKind }

func (a absent) Validate(*Target) error {
	return model.Unsupported.Errorf("the node's %s_interface is no-%[1]s, so it does not support %[1]s", a.kind)
}
