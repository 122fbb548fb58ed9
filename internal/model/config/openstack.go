package config

import (
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// OpenStack holds the groups for the other services of a cloud.
type OpenStack struct {
	Keystone Keystone `group:"keystone_authtoken"`
	Neutron  Neutron  `group:"neutron"`
	DHCP     DHCP     `group:"dhcp"`
	Glance   Glance   `group:"glance"`
	Nova     Nova     `group:"nova"`
}

// CloudDefaults is the part of [DEFAULT] that matters in a cloud.
type CloudDefaults struct {
	NetworkInterfaces       []string `option:"enabled_network_interfaces" default:"flat,neutron" doc:"Which of flat and neutron are on offer, once [neutron] has a login. noop always is."`
	DefaultNetworkInterface string   `option:"default_network_interface" doc:"That of a node which names none. Default: the first on offer of flat, neutron and noop."`
	TrustServiceProject     bool     `option:"rbac_service_role_elevated_access" doc:"Let Keystone's users with the role service in the service project act on every node."`
	ServiceProject          string   `option:"rbac_service_project_name" default:"service" doc:"That project. It must be in the domain of the login of [keystone_authtoken]."`
}

// Login says how to log in to Keystone.
type Login struct {
	AuthType          string `option:"auth_type" alias:"auth_plugin" choices:"password,v3password,v3applicationcredential,none" doc:"The kind of login. Default: password, if auth_url is set."`
	AuthURL           string `option:"auth_url" doc:"Keystone's URL."`
	Username          string `option:"username" alias:"user_name" doc:"The user's name."`
	UserID            string `option:"user_id" doc:"Or its ID."`
	Password          string `option:"password" doc:"Its password."`
	UserDomainName    string `option:"user_domain_name" doc:"Its domain. Default: the one with the ID default."`
	UserDomainID      string `option:"user_domain_id" doc:"Or that domain's ID."`
	ProjectName       string `option:"project_name" alias:"tenant_name" doc:"The project to log in to."`
	ProjectID         string `option:"project_id" alias:"tenant_id" doc:"Or its ID."`
	ProjectDomainName string `option:"project_domain_name" doc:"Its domain. Default: the one with the ID default."`
	ProjectDomainID   string `option:"project_domain_id" doc:"Or that domain's ID."`
	SystemScope       string `option:"system_scope" doc:"all, to log in to the system in place of a project."`
	CredentialID      string `option:"application_credential_id" doc:"An application credential, in place of all the above but auth_url."`
	CredentialSecret  string `option:"application_credential_secret" doc:"Its secret."`
	CAFile            string `option:"cafile" doc:"A PEM file of the authorities to trust, in place of the system's."`
	CertFile          string `option:"certfile" doc:"A client certificate, in PEM."`
	KeyFile           string `option:"keyfile" doc:"Its key, unless certfile holds it."`
	Insecure          bool   `option:"insecure" doc:"Accept any certificate."`
}

// Service says how to log in to a service of the cloud, and how to find it.
type Service struct {
	Login
	Endpoint   string        `option:"endpoint_override" doc:"The service's URL. Default: from Keystone's catalogue."`
	Interfaces []string      `option:"valid_interfaces" default:"internal,public" doc:"The catalogue's interfaces to look for, in this order."`
	Region     string        `option:"region_name" doc:"The catalogue's region. Default: any."`
	Timeout    time.Duration `option:"timeout" default:"45" min:"0.001" doc:"How long one request may take, or a download may stall."`
}

// InUse reports whether the service has been set up.
func (s Service) InUse() bool {
	if s.AuthType == "none" {
		return s.Endpoint != ""
	}
	return s.AuthURL != "" || s.AuthType != ""
}

// Keystone is the group [keystone_authtoken].
type Keystone struct {
	Login
	PublicURL string        `option:"www_authenticate_uri" alias:"keystone_authtoken.auth_uri" doc:"The URL of Keystone that a client without a token is told."`
	CacheTime time.Duration `option:"token_cache_time" default:"300" min:"-1" doc:"How long a token is trusted before Keystone is asked again; 0 or -1 asks for every request."`
	Timeout   time.Duration `option:"http_connect_timeout" default:"10" min:"0.001" doc:"How long Keystone may take to answer."`
}

// Neutron is the group [neutron].
type Neutron struct {
	Service
	Cleaning           string   `option:"cleaning_network" alias:"cleaning_network_uuid" doc:"The name or UUID of the network on which the agent cleans. The key of this name in driver_info overrides it."`
	Provisioning       string   `option:"provisioning_network" alias:"provisioning_network_uuid" doc:"The same for a deploy."`
	Rescuing           string   `option:"rescuing_network" doc:"The same for the start of a rescue."`
	Servicing          string   `option:"servicing_network" doc:"The same for a service."`
	Inspection         string   `option:"inspection_network" doc:"The same for an inspection."`
	CleaningGroups     []string `option:"cleaning_network_security_groups" doc:"The UUIDs of the security groups of ports on that network. Default: the project's default group."`
	ProvisioningGroups []string `option:"provisioning_network_security_groups" doc:"Likewise."`
	RescuingGroups     []string `option:"rescuing_network_security_groups" doc:"Likewise."`
	ServicingGroups    []string `option:"servicing_network_security_groups" doc:"Likewise."`
	InspectionGroups   []string `option:"inspection_network_security_groups" doc:"Likewise."`

	AddAllPorts   bool          `option:"add_all_ports" doc:"Put the ports without pxe_enabled on those networks too, with no address."`
	MustBind      bool          `option:"fail_on_port_binding_failure" default:"true" doc:"With the interface neutron, wait until each port is bound and active. driver_info.fail_on_binding_failure overrides this."`
	SetupDelay    time.Duration `option:"port_setup_delay" doc:"A pause between the change of a machine's ports and its start."`
	IPv6Addresses int           `option:"dhcpv6_stateful_address_count" default:"4" min:"1" doc:"How many addresses a port gets on a stateful DHCPv6 subnet, since each stage of a boot asks for its own."`
	AllowNeverOff bool          `option:"allow_disabling_power_off" doc:"Let the interface neutron switch the network of a machine that is never powered off."`
}

// Network returns the name or UUID of one of the agent's networks, and its security groups.
func (n Neutron) Network(network model.Network) (ident string, securityGroups []string) {
	switch network {
	case model.CleaningNetwork:
		return n.Cleaning, n.CleaningGroups
	case model.ProvisioningNetwork:
		return n.Provisioning, n.ProvisioningGroups
	case model.RescuingNetwork:
		return n.Rescuing, n.RescuingGroups
	case model.ServicingNetwork:
		return n.Servicing, n.ServicingGroups
	case model.InspectionNetwork:
		return n.Inspection, n.InspectionGroups
	}
	return "", nil
}

// DHCP is the group [dhcp].
type DHCP struct {
	Provider string `option:"dhcp_provider" default:"neutron" choices:"neutron,dnsmasq,none" doc:"With neutron, the ports of flat and neutron nodes get boot options. Otherwise DHCP is left to [netboot] or another server."`
}

// Glance is the group [glance].
type Glance struct{ Service }

// Nova is the group [nova].
type Nova struct {
	Service
	SendPower bool `option:"send_power_notifications" default:"true" doc:"Tell Nova when the power of an instance changes, once this group has a login."`
}
