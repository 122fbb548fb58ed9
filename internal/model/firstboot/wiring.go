package firstboot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// Wiring is a node's ports and port groups.
type Wiring struct {
	Ports  []*model.Port
	Groups []*model.PortGroup
}

// A carrier is what a network runs over: one port, or a bond of ports.
type carrier struct {
	// ports are MAC addresses, in order.
	ports []string
	mac   string
	// mode is empty unless it is a bond. options are a port group's properties.
	mode    string
	options model.Object
}

func (w Wiring) carrierOf(n Network) (carrier, error) {
	switch {
	case len(w.Ports) == 0:
		return carrier{}, errors.New("the node has no ports; inspect it, or add them")
	case n.Bond != nil:
		return w.bondOf(n.Bond, cmp.Or(n.Mode, "active-backup"))
	case n.Port == "":
		return w.onlyCarrier()
	}
	// A group often has the address of its first port, and is then what is meant.
	for _, group := range w.Groups {
		if goesBy(n.Port, group.UUID, group.Name, group.Address) {
			return w.groupCarrier(group)
		}
	}
	port, err := w.port(n.Port)
	if err != nil {
		return carrier{}, err
	}
	return w.portCarrier(port)
}

func goesBy(word, uuid, name, address string) bool {
	mac, err := model.ParseMAC(word)
	return word != "" && (word == name || strings.EqualFold(word, uuid) || (err == nil && mac == address))
}

func (w Wiring) port(word string) (*model.Port, error) {
	for _, port := range w.Ports {
		if goesBy(word, port.UUID, port.Name, port.Address) {
			return port, nil
		}
	}
	return nil, fmt.Errorf("the node has no port %.60q; it has %s", word, w.choices())
}

func (w Wiring) choices() string {
	var names []string
	for _, group := range w.Groups {
		names = append(names, "the port group "+cmp.Or(group.Name, group.UUID))
	}
	for _, port := range w.Ports {
		names = append(names, port.Address)
	}
	return model.Shorten(model.Join(names), 400)
}

// onlyCarrier chooses where there is no doubt.
func (w Wiring) onlyCarrier() (carrier, error) {
	booting := slices.DeleteFunc(slices.Clone(w.Ports), func(p *model.Port) bool { return !p.PXEEnabled })
	switch {
	case len(w.Groups) == 1:
		return w.groupCarrier(w.Groups[0])
	case len(w.Groups) == 0 && len(w.Ports) == 1:
		return w.portCarrier(w.Ports[0])
	case len(w.Groups) == 0 && len(booting) == 1:
		return w.portCarrier(booting[0])
	}
	return carrier{}, fmt.Errorf("say with port= or bond= where it is; the node has %s", w.choices())
}

func (w Wiring) portCarrier(port *model.Port) (carrier, error) {
	for _, group := range w.Groups {
		if group.UUID == port.PortGroupUUID && !group.StandalonePorts {
			return carrier{}, fmt.Errorf("the port %s works only in its port group, %s", port.Address, cmp.Or(group.Name, group.UUID))
		}
	}
	return carrier{ports: []string{port.Address}, mac: port.Address}, nil
}

func (w Wiring) groupCarrier(group *model.PortGroup) (carrier, error) {
	label := cmp.Or(group.Name, group.UUID)
	mode, err := bondMode(group.Mode)
	if err != nil {
		return carrier{}, fmt.Errorf("the mode of the port group %s %w", label, err)
	}
	bond := carrier{mode: mode, options: group.Properties}
	for _, port := range w.Ports {
		if port.PortGroupUUID == group.UUID {
			bond.ports = append(bond.ports, port.Address)
		}
	}
	if len(bond.ports) == 0 {
		return carrier{}, fmt.Errorf("the port group %s has no ports", label)
	}
	bond.mac = cmp.Or(group.Address, bond.ports[0])
	return bond, nil
}

func (w Wiring) bondOf(words []string, mode string) (carrier, error) {
	bond := carrier{mode: mode}
	if len(words) == 1 && strings.EqualFold(words[0], allPorts) {
		words = nil
		for _, port := range w.Ports {
			words = append(words, port.Address)
		}
	}
	for _, word := range words {
		port, err := w.port(word)
		if err != nil {
			return carrier{}, err
		}
		if slices.Contains(bond.ports, port.Address) {
			return carrier{}, fmt.Errorf("the bond has the port %s twice", port.Address)
		}
		bond.ports = append(bond.ports, port.Address)
	}
	bond.mac = bond.ports[0]
	return bond, nil
}

func (c carrier) same(other carrier) bool {
	samePorts := slices.Equal(slices.Sorted(slices.Values(c.ports)), slices.Sorted(slices.Values(other.ports)))
	return samePorts && c.mode == other.mode
}
