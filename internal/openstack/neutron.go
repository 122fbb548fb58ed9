package openstack

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// Neutron reads networks, and changes ports.
type Neutron struct{ *Session }

// NewNeutron checks the settings, and contacts nobody.
func NewNeutron(c config.Service) (*Neutron, error) {
	s, err := NewSession(Kind{"Neutron", "network", "v2.0"}, c)
	return &Neutron{s}, err
}

// Port is one of Neutron's.
type Port struct {
	ID          string
	Name        string
	ProjectID   string       `json:"project_id"`
	NetworkID   string       `json:"network_id"`
	MAC         string       `json:"mac_address"`
	DeviceOwner string       `json:"device_owner"`
	DeviceID    string       `json:"device_id"`
	Enabled     bool         `json:"admin_state_up"`
	Status      string       `json:"status"`
	Addresses   []Address    `json:"fixed_ips"`
	Options     []DHCPOption `json:"extra_dhcp_opts"`
	Host        string       `json:"binding:host_id"`
	VIFType     string       `json:"binding:vif_type"`
	Profile     model.Object `json:"binding:profile"`
}

// Address is a port's place on a subnet.
type Address struct {
	Subnet string `json:"subnet_id"`
	IP     string `json:"ip_address,omitempty"`
}

// DHCPOption is removed from a port by an update in which it has no value.
type DHCPOption struct {
	Name    string  `json:"opt_name"`
	Value   *string `json:"opt_value"`
	Version int     `json:"ip_version"`
}

// PortFields are those to set; a zero one is left out.
type PortFields struct {
	Name           string        `json:"name,omitzero"`
	NetworkID      string        `json:"network_id,omitzero"`
	MAC            string        `json:"mac_address,omitzero"`
	DeviceOwner    string        `json:"device_owner,omitzero"`
	DeviceID       string        `json:"device_id,omitzero"`
	SecurityGroups []string      `json:"security_groups,omitempty"`
	Addresses      []Address     `json:"fixed_ips,omitzero"`
	Options        []DHCPOption  `json:"extra_dhcp_opts,omitempty"`
	VNICType       string        `json:"binding:vnic_type,omitzero"`
	Host           *string       `json:"binding:host_id,omitzero"`
	Profile        *model.Object `json:"binding:profile,omitzero"`
}

type wrapped[T any] struct {
	Port T `json:"port"`
}

func portPath(id string) string { return "ports/" + url.PathEscape(id) }

// Port returns a port, whoever it belongs to.
func (n *Neutron) Port(ctx context.Context, id string) (Port, error) {
	var reply wrapped[Port]
	err := n.call(ctx, request{path: portPath(id)}, &reply)
	return reply.Port, err
}

// VisiblePort is Port for the context's Asker, to whom another's does not exist.
func (n *Neutron) VisiblePort(ctx context.Context, id string) (Port, error) {
	var reply wrapped[Port]
	if err := n.lookUp(ctx, portPath(id), &reply, func(project string) bool { return project == reply.Port.ProjectID }); err != nil {
		return Port{}, err
	}
	// A tenant is not shown the binding.
	return n.Port(ctx, id)
}

// Ports lists the ports that have a value in a field. Neutron may ignore a
// filter that it does not know, so the caller must check each.
func (n *Neutron) Ports(ctx context.Context, field, value string) (all []Port, err error) {
	for query := (url.Values{field: {value}}); ; {
		var reply struct {
			Ports []Port
			Links []struct{ Rel string } `json:"ports_links"`
		}
		if err := n.call(ctx, request{path: "ports?" + query.Encode()}, &reply); err != nil {
			return nil, err
		}
		if reply.Ports == nil {
			return nil, model.Unavailable.Errorf("Neutron's reply has no list of ports")
		}
		all = append(all, reply.Ports...)
		more := slices.ContainsFunc(reply.Links, func(link struct{ Rel string }) bool { return link.Rel == "next" })
		if !more || len(reply.Ports) == 0 || all[len(all)-1].ID == query.Get("marker") {
			return all, nil
		}
		query.Set("marker", all[len(all)-1].ID)
	}
}

// CreatePort makes a port in the project of Ingot's login.
func (n *Neutron) CreatePort(ctx context.Context, fields PortFields) (Port, error) {
	var reply wrapped[Port]
	err := n.call(ctx, request{method: http.MethodPost, path: "ports", body: wrapped[PortFields]{fields}}, &reply)
	return reply.Port, err
}

// UpdatePort sets some fields of a port.
func (n *Neutron) UpdatePort(ctx context.Context, id string, fields PortFields) error {
	return n.call(ctx, request{method: http.MethodPut, path: portPath(id), body: wrapped[PortFields]{fields}}, nil)
}

// RenewMAC has Neutron make up an address for a port that is not bound.
func (n *Neutron) RenewMAC(ctx context.Context, id string) error {
	return n.call(ctx, request{method: http.MethodPut, path: portPath(id), body: wrapped[model.Object]{`{"mac_address":null}`}}, nil)
}

// DeletePort can be repeated.
func (n *Neutron) DeletePort(ctx context.Context, id string) error {
	if err := n.call(ctx, request{method: http.MethodDelete, path: portPath(id)}, nil); !errors.Is(err, model.NotFound) {
		return err
	}
	return nil
}

// Network is one of Neutron's.
type Network struct {
	ID  string
	MTU int
	segment
	Segments []segment
}

type segment struct {
	Physical string `json:"provider:physical_network"`
}

// Network finds a network by UUID or name.
func (n *Neutron) Network(ctx context.Context, ident string) (Network, error) {
	query := url.Values{"name": {ident}}
	if id, isUUID := model.ParseUUID(ident); isUUID {
		query = url.Values{"id": {id}}
	}
	var reply struct{ Networks []Network }
	switch err := n.call(ctx, request{path: "networks?" + query.Encode()}, &reply); {
	case err != nil:
		return Network{}, err
	case len(reply.Networks) == 0:
		return Network{}, model.Invalid.Errorf("Neutron has no network %q", model.Shorten(ident, 80))
	case len(reply.Networks) > 1:
		// Any tenant can give a network of its own that name.
		return Network{}, model.Invalid.Errorf("Neutron has %d networks named %q; give the UUID", len(reply.Networks), model.Shorten(ident, 80))
	}
	return reply.Networks[0], nil
}

// PhysicalNetworks lists those that the network's segments lie on.
func (n Network) PhysicalNetworks() (names []string) {
	for _, s := range append([]segment{n.segment}, n.Segments...) {
		if s.Physical != "" && !slices.Contains(names, s.Physical) {
			names = append(names, s.Physical)
		}
	}
	return names
}

// Subnet is one of Neutron's.
type Subnet struct {
	AddressMode string `json:"ipv6_address_mode"`
	SegmentID   string `json:"segment_id"`
	CIDR        netip.Prefix
	Gateway     netip.Addr   `json:"gateway_ip"`
	NameServers []netip.Addr `json:"dns_nameservers"`
	Routes      []struct {
		Destination netip.Prefix
		NextHop     netip.Addr
	} `json:"host_routes"`
}

// Subnet returns a subnet.
func (n *Neutron) Subnet(ctx context.Context, id string) (Subnet, error) {
	var reply struct{ Subnet Subnet }
	err := n.call(ctx, request{path: "subnets/" + url.PathEscape(id)}, &reply)
	return reply.Subnet, err
}

// PhysicalNetworksOf lists those on which a port can be bound. On a routed
// network, its address ties it to one segment.
func (n *Neutron) PhysicalNetworksOf(ctx context.Context, port Port) ([]string, error) {
	network, err := n.Network(ctx, port.NetworkID)
	if err != nil || len(network.Segments) < 2 || len(port.Addresses) == 0 {
		return network.PhysicalNetworks(), err
	}
	subnet, err := n.Subnet(ctx, port.Addresses[0].Subnet)
	if err != nil || subnet.SegmentID == "" {
		return network.PhysicalNetworks(), err
	}
	var reply struct {
		Segment struct {
			Physical string `json:"physical_network"`
		}
	}
	if err := n.call(ctx, request{path: "segments/" + url.PathEscape(subnet.SegmentID)}, &reply); err != nil || reply.Segment.Physical == "" {
		return network.PhysicalNetworks(), err
	}
	return []string{reply.Segment.Physical}, nil
}
