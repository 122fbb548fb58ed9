// Package neutron connects machines to Neutron's networks.
//
// Neutron is the record of where a machine is: each change starts from the ports
// that are bound to its node, so any change can be repeated after a crash.
package neutron

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/openstack"
	"github.com/ingot-metal/ingot/internal/store"
)

// Fabric is Neutron as one installation uses it.
type Fabric struct {
	Neutron *openstack.Neutron
	Config  config.Neutron
	Store   *store.Store
	// Mark is the name of every port that this installation makes.
	Mark string
}

// A Link is what one Neutron port is bound to: a port, or a group with its ports.
type Link struct {
	// Group is nil for a single port.
	Group *model.PortGroup
	Ports []*model.Port
}

func (l Link) String() string {
	if l.Group != nil {
		return "port group " + cmp.Or(l.Group.Name, l.Group.UUID)
	}
	return "port " + l.Ports[0].Address
}

// mac is empty for a group that takes the address of its VIF.
func (l Link) mac() string {
	if l.Group != nil {
		return l.Group.Address
	}
	return l.Ports[0].Address
}

// VIF returns the tenant's Neutron port, if one is attached.
func (l Link) VIF() string {
	if l.Group != nil {
		return l.Group.InternalInfo.Text(model.TenantNetwork.VIFKey())
	}
	return l.Ports[0].InternalInfo.Text(model.TenantNetwork.VIFKey())
}

// Wiring is a node with its ports and port groups.
type Wiring struct {
	Node *model.Node
	// Links has each port by itself, and then each group.
	Links []Link
}

// Read returns a node's wiring.
func Read(r store.Reader, n *model.Node) (*Wiring, error) {
	ports, err := store.Ports.Where(r, store.Equal("node_uuid", n.UUID))
	if err != nil {
		return nil, err
	}
	groups, err := store.PortGroups.Where(r, store.Equal("node_uuid", n.UUID))
	w := &Wiring{Node: n}
	for _, p := range ports {
		w.Links = append(w.Links, Link{Ports: []*model.Port{p}})
	}
	for _, g := range groups {
		w.Links = append(w.Links, Link{g, slices.DeleteFunc(slices.Clone(ports), func(p *model.Port) bool { return p.PortGroupUUID != g.UUID })})
	}
	return w, err
}

// Attached lists the links that have a VIF.
func (w *Wiring) Attached() []Link {
	return slices.DeleteFunc(slices.Clone(w.Links), func(l Link) bool { return l.VIF() == "" })
}

// Switched reports whether Neutron changes the node's switch ports.
func Switched(n *model.Node) bool {
	return *n.Interfaces.Of(model.NetworkInterface) == model.SwitchedNetworks
}

// usesVIFs reports whether a network is reached through the tenant's ports. A
// flat node has ports of its own only while it has no tenant.
func usesVIFs(n *model.Node, network model.Network) bool {
	own := network == model.CleaningNetwork || network == model.InspectionNetwork
	return network == model.TenantNetwork || (!Switched(n) && !own)
}

// unfit says why Neutron cannot connect a link, or returns "".
func (w *Wiring) unfit(l Link) string {
	for _, p := range l.Ports {
		switch {
		case p.SmartNIC || p.LocalLinkConnection.Has("vtep-logical-switch"):
			return "Smart NICs and VTEP switches are not supported"
		// InfiniBand's subnet manager knows where a port is.
		case Switched(w.Node) && p.LocalLinkConnection == "" && !p.Extra.Has("client-id"):
			return "it lacks a local_link_connection"
		}
	}
	if len(l.Ports) == 0 {
		return "it has no ports"
	}
	return ""
}

// A plan is the ports that put a machine on a network.
type plan struct {
	links []Link
	// networkID is empty if the links' VIFs are used.
	networkID      string
	securityGroups []string
}

// Check returns why a node cannot be put on a network, or nil.
func (f *Fabric) Check(ctx context.Context, w *Wiring, network model.Network) error {
	_, err := f.plan(ctx, w, network)
	return err
}

func (f *Fabric) plan(ctx context.Context, w *Wiring, network model.Network) (plan, error) {
	if usesVIFs(w.Node, network) {
		p := plan{links: w.Attached()}
		for _, l := range p.links {
			if why := w.unfit(l); why != "" {
				return p, model.Invalid.Errorf("the VIF of %s cannot be connected: %s", l, why)
			}
		}
		if len(p.links) == 0 && network != model.TenantNetwork {
			return p, ErrNoVIF
		}
		return p, nil
	}
	found, groups, err := f.find(ctx, w.Node, network)
	if err != nil {
		return plan{}, err
	}
	p, physical, reasons := plan{networkID: found.ID, securityGroups: groups}, found.PhysicalNetworks(), ""
	for _, l := range w.Links {
		if l.Group != nil || (!l.Ports[0].PXEEnabled && !f.Config.AddAllPorts) {
			continue
		}
		why := w.unfit(l)
		if !reaches(l, physical) {
			why = "it is on another physical network"
		}
		if why == "" {
			p.links = append(p.links, l)
		} else {
			reasons += fmt.Sprintf("; %s will not do, since %s", l, why)
		}
	}
	if !slices.ContainsFunc(p.links, func(l Link) bool { return l.Ports[0].PXEEnabled }) {
		return p, model.Invalid.Errorf("the node has no port with pxe_enabled for the %s network%s", network, model.Shorten(reasons, 1000))
	}
	return p, nil
}

// ErrNoVIF is the error for a node that would get an instance with no network.
var ErrNoVIF = model.Invalid.Errorf("the node has no VIF; attach one of the tenant's Neutron ports first")

// reaches counts a link or a network that names no physical network as on every one.
func reaches(l Link, physical []string) bool {
	return len(physical) == 0 || l.physical() == "" || slices.Contains(physical, l.physical())
}

func (l Link) physical() string {
	if len(l.Ports) == 0 {
		return ""
	}
	return l.Ports[0].PhysicalNetwork
}

// find returns one of the agent's networks, with the security groups of its ports.
func (f *Fabric) find(ctx context.Context, n *model.Node, network model.Network) (openstack.Network, []string, error) {
	ident, groups := f.Config.Network(network)
	if ident = cmp.Or(n.DriverInfo.Text(network.Setting()), ident); ident == "" {
		return openstack.Network{}, nil, model.Invalid.Errorf("neither [neutron]%s nor driver_info.%[1]s is set", network.Setting())
	}
	found, err := f.Neutron.Network(ctx, ident)
	if err != nil {
		err = fmt.Errorf("the %s: %w", network.Setting(), err)
	}
	return found, groups, err
}
