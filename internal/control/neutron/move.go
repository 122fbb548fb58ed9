package neutron

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/openstack"
	"github.com/ingot-metal/ingot/internal/store"
)

const (
	// deviceOwner is Ironic's too, so the ports that it left behind are removed as well.
	deviceOwner = "baremetal:none"
	vnicType    = "baremetal"
)

// Made maps the UUIDs of a node's ports to the Neutron ports that were made for them.
type Made map[string]string

// bound lists the Neutron ports that are bound to a node.
func (f *Fabric) bound(ctx context.Context, n *model.Node) ([]openstack.Port, error) {
	ports, err := f.Neutron.Ports(ctx, "binding:host_id", n.UUID)
	return slices.DeleteFunc(ports, func(p openstack.Port) bool { return p.Host != n.UUID }), err
}

// Leave takes a machine off every network. Its VIFs stay attached.
func (f *Fabric) Leave(ctx context.Context, w *Wiring) error { return f.clear(ctx, w, false) }

func (f *Fabric) clear(ctx context.Context, w *Wiring, keepVIFs bool) error {
	ports, err := f.bound(ctx, w.Node)
	if err != nil {
		return err
	}
	attached := w.Attached()
	for _, port := range ports {
		switch {
		case slices.ContainsFunc(attached, func(l Link) bool { return l.VIF() == port.ID }):
		case port.DeviceOwner == deviceOwner:
			err = f.Neutron.DeletePort(ctx, port.ID)
		default:
			// A crash came between its binding and the record of that.
			err = f.release(ctx, w, port)
		}
		if err != nil {
			return err
		}
	}
	for _, l := range attached {
		if !keepVIFs {
			if err := f.Unplug(ctx, w, l.VIF()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Join puts a machine on one network, after it has left all others. boot tells
// its DHCP what the machine is to load, if anything.
func (f *Fabric) Join(ctx context.Context, w *Wiring, network model.Network, boot []openstack.DHCPOption) (Made, error) {
	p, err := f.plan(ctx, w, network)
	if err == nil {
		err = f.clear(ctx, w, p.networkID == "")
	}
	if err != nil {
		return nil, err
	}
	made := Made{}
	for _, l := range p.links {
		if p.networkID == "" {
			err = f.bind(ctx, w, l, l.VIF(), boot)
		} else {
			made[l.Ports[0].UUID], err = f.create(ctx, w, l, p, boot)
		}
		if err != nil {
			return nil, fmt.Errorf("connecting %s to the %s network: %w", l, network, err)
		}
	}
	return made, nil
}

// create sets everything in one request, so that no port exists that a later
// search would miss.
func (f *Fabric) create(ctx context.Context, w *Wiring, l Link, p plan, boot []openstack.DHCPOption) (string, error) {
	fields := binding(w, l)
	fields.Name, fields.NetworkID, fields.DeviceOwner, fields.DeviceID = f.Mark, p.networkID, deviceOwner, w.Node.UUID
	fields.SecurityGroups = p.securityGroups
	if l.Ports[0].PXEEnabled {
		fields.Options = append(fields.Options, boot...)
	} else {
		fields.Addresses = []openstack.Address{}
	}
	port, err := f.Neutron.CreatePort(ctx, fields)
	if err != nil || len(port.Addresses) == 0 || !strings.Contains(port.Addresses[0].IP, ":") || f.Config.IPv6Addresses < 2 {
		return port.ID, err
	}
	subnet, err := f.Neutron.Subnet(ctx, port.Addresses[0].Subnet)
	if err != nil || subnet.AddressMode != "dhcpv6-stateful" {
		return port.ID, err
	}
	more := slices.Repeat([]openstack.Address{{Subnet: port.Addresses[0].Subnet}}, f.Config.IPv6Addresses-1)
	return port.ID, f.Neutron.UpdatePort(ctx, port.ID, openstack.PortFields{Addresses: append(port.Addresses, more...)})
}

// profile is binding:profile, from which Neutron's drivers learn what to configure.
type profile struct {
	Links    []model.Object `json:"local_link_information,omitempty"`
	Group    *bond          `json:"local_group_information,omitempty"`
	Physical string         `json:"physical_network,omitempty"`
}

type bond struct {
	ID         string       `json:"id"`
	Name       string       `json:"name"`
	Mode       string       `json:"bond_mode"`
	Properties model.Object `json:"bond_properties"`
}

func binding(w *Wiring, l Link) openstack.PortFields {
	p := profile{Physical: l.physical()}
	if Switched(w.Node) {
		for _, port := range l.Ports {
			p.Links = append(p.Links, port.LocalLinkConnection)
		}
		if g := l.Group; g != nil {
			p.Group = &bond{ID: g.UUID, Name: g.Name, Mode: g.Mode}
			for key, value := range g.Properties.Fields() {
				if !strings.HasPrefix(key, "bond") {
					key = "bond_" + key
				}
				p.Group.Properties = p.Group.Properties.With(key, value)
			}
		}
	}
	fields := openstack.PortFields{MAC: l.mac(), VNICType: vnicType, Host: &w.Node.UUID, Profile: new(model.NewObject(p))}
	if id := l.Ports[0].Extra.Text("client-id"); id != "" && l.Group == nil {
		fields.Options = []openstack.DHCPOption{{Name: optionClientID, Value: &id, Version: 4}}
	}
	return fields
}

func (f *Fabric) bind(ctx context.Context, w *Wiring, l Link, vif string, boot []openstack.DHCPOption) error {
	port, err := f.Neutron.Port(ctx, vif)
	if errors.Is(err, model.NotFound) {
		return model.Invalid.Errorf("its VIF %s is no longer in Neutron; detach it", vif)
	} else if err != nil {
		return err
	}
	if port.Host != "" && port.Host != w.Node.UUID {
		return model.Invalid.Errorf("its VIF %s is bound to another host", vif)
	}
	fields := binding(w, l)
	fields.Options = append(fields.Options, replacing(port.Options, boot)...)
	// A driver undoes its work on a switch only when a port is unbound.
	if port.Host != "" && ((fields.MAC != "" && port.MAC != fields.MAC) || !sameJSON(port.Profile, *fields.Profile)) {
		if err := f.unbind(ctx, port); err != nil {
			return err
		}
	}
	return f.Neutron.UpdatePort(ctx, vif, fields)
}

func (f *Fabric) unbind(ctx context.Context, port openstack.Port) error {
	return f.Neutron.UpdatePort(ctx, port.ID, openstack.PortFields{Host: new(""), Profile: new(model.Object), Options: replacing(port.Options, nil)})
}

// Unplug undoes all that was done to a VIF, which may be gone.
func (f *Fabric) Unplug(ctx context.Context, w *Wiring, vif string) error {
	port, err := f.Neutron.Port(ctx, vif)
	if errors.Is(err, model.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return f.release(ctx, w, port)
}

func (f *Fabric) release(ctx context.Context, w *Wiring, port openstack.Port) (err error) {
	if port.Host == w.Node.UUID {
		err = f.unbind(ctx, port)
	} else if port.Host != "" {
		return nil
	}
	// A network has room for each address once, and the machine may come back to it.
	if err == nil && slices.ContainsFunc(w.Links, func(l Link) bool { return l.mac() == port.MAC }) {
		err = f.Neutron.RenewMAC(ctx, port.ID)
	}
	if errors.Is(err, model.NotFound) {
		return nil
	}
	return err
}

// Pending names a port of the node that Neutron has not finished with, or returns "".
func (f *Fabric) Pending(ctx context.Context, n *model.Node) (string, error) {
	mustBind, err := n.DriverInfo.Bool("fail_on_binding_failure", f.Config.MustBind && Switched(n))
	if err != nil {
		return "", model.Invalid.Errorf("driver_info.%w", err)
	} else if !mustBind {
		return "", nil
	}
	ports, err := f.bound(ctx, n)
	pending := ""
	for _, port := range ports {
		if port.VIFType == "binding_failed" {
			return "", model.DeviceFailed.Errorf("Neutron could not bind its port %s for %s; check the local_link_connection, and see Neutron's log", port.ID, port.MAC)
		}
		if port.Enabled && port.Status != "ACTIVE" {
			pending = fmt.Sprintf("the port %s for %s, which is %s", port.ID, port.MAC, model.Shorten(port.Status, 20))
		}
	}
	return pending, err
}

// Record shows in the internal_info of a node's ports which Neutron ports they
// have on one of the agent's networks, and that they have none on the others.
func Record(tx *store.Tx, n *model.Node, network model.Network, made Made) error {
	ports, err := store.Ports.Where(tx.Reader, store.Equal("node_uuid", n.UUID))
	for _, old := range ports {
		p := *old
		for _, other := range model.AgentNetworks() {
			p.InternalInfo = p.InternalInfo.Without(other.VIFKey())
		}
		if id := made[p.UUID]; id != "" {
			p.InternalInfo = p.InternalInfo.With(network.VIFKey(), id)
		}
		if err := store.Ports.Update(tx, old, &p); err != nil {
			return err
		}
	}
	return err
}
