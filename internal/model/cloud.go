package model

import (
	"strings"
	"time"
)

// The network interfaces that use Neutron.
const (
	FlatNetworks     = "flat"
	SwitchedNetworks = "neutron"
)

// UsesNeutron reports whether the node's networks are Neutron's.
func (n *Node) UsesNeutron() bool {
	name := *n.Interfaces.Of(NetworkInterface)
	return name == FlatNetworks || name == SwitchedNetworks
}

// Network is what a machine is connected for.
type Network string

// The networks. All but the tenant's are the agent's.
const (
	TenantNetwork       Network = "tenant"
	CleaningNetwork     Network = "cleaning"
	ProvisioningNetwork Network = "provisioning"
	RescuingNetwork     Network = "rescuing"
	ServicingNetwork    Network = "servicing"
	InspectionNetwork   Network = "inspection"
)

// AgentNetworks lists the networks on which the agent works.
func AgentNetworks() []Network {
	return []Network{CleaningNetwork, ProvisioningNetwork, RescuingNetwork, ServicingNetwork, InspectionNetwork}
}

// Setting is the network's option in [neutron], and its key in driver_info.
func (n Network) Setting() string { return string(n) + "_network" }

// VIFKey is where a port's internal_info names its Neutron port on the network.
func (n Network) VIFKey() string { return string(n) + "_vif_port_id" }

// NetworkState is what Neutron has been asked to do for a node.
type NetworkState struct {
	// On is committed before the first port is touched, and cleared after the last is gone.
	On Network `json:"on,omitempty"`
	// Settled is set while the ports are known to be ready.
	Settled bool `json:"settled,omitempty"`
	// HeldUntil keeps operations away while something else changes the ports.
	// It runs out, so that a crash leaves no lock behind.
	HeldUntil time.Time `json:"held_until,omitzero"`
}

// Temporary reports whether there may be ports that must not outlast the operation.
func (s NetworkState) Temporary() bool { return s.On != "" && (s.On != TenantNetwork || !s.Settled) }

// CloudImage is an image in Glance, as it was when it was asked for.
type CloudImage struct {
	ID        string `json:"id"`
	Size      int64  `json:"size"`
	Format    string `json:"format,omitempty"`
	Container string `json:"container,omitempty"`
	HashAlgo  string `json:"hash_algo"`
	HashValue string `json:"hash_value"`
	Partition bool   `json:"partition,omitempty"`
	RootFS    string `json:"root_fs,omitempty"`
}

// GlanceScheme may come before the UUID of an image.
const GlanceScheme = "glance://"

// GlanceID returns the UUID of the image that a location names, if it is one of Glance's.
func GlanceID(location string) (string, bool) {
	if rest, ok := strings.CutPrefix(location, GlanceScheme); ok {
		location = rest[strings.LastIndex(rest, "/")+1:]
	}
	return ParseUUID(location)
}
