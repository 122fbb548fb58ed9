package config

// Inspection holds the groups that steer inspection.
type Inspection struct {
	Inspector       Inspector       `group:"inspector"`
	InspectionRules InspectionRules `group:"inspection_rules"`
	AutoDiscovery   AutoDiscovery   `group:"auto_discovery"`
	Processing      Processing      `group:"processing"`
	MDNS            MDNS            `group:"mdns"`
}

// Inspector is the group [inspector].
type Inspector struct {
	AddPorts         string   `option:"add_ports" default:"pxe" choices:"all,active,pxe,disabled" doc:"Which of the NICs found get a port."`
	KeepPorts        string   `option:"keep_ports" default:"all" choices:"all,present,added" doc:"Which of a node's ports outlast an inspection."`
	UpdatePXEEnabled bool     `option:"update_pxe_enabled" default:"true" doc:"Leave pxe_enabled set only on the port that the machine booted from."`
	PowerOff         bool     `option:"power_off" default:"true" doc:"Power a machine off after the agent has inspected it. Fast track leaves it on in any case."`
	ExtraParams      string   `option:"extra_kernel_params" doc:"More kernel parameters for an inspection."`
	DefaultHooks     []string `option:"default_hooks" default:"ramdisk-error,validate-interfaces,ports,architecture,cpus,memory,root-device,boot-mode" doc:"What $default_hooks stands for in hooks."`
	Hooks            []string `option:"hooks" default:"$default_hooks" doc:"The hooks that process inspection data, in order."`

	DiskSpacing         bool              `option:"disk_partitioning_spacing" default:"true" doc:"Leave 1 GiB out of local_gb, for the partition table and the config drive."`
	CPUCapabilities     map[string]string `option:"cpu_capabilities" doc:"The capability for each CPU flag, as flag:capability. Default: vmx:cpu_vt, svm:cpu_vt, aes:cpu_aes, pse:cpu_hugepages, pdpe1gb:cpu_hugepages_1g, smx:cpu_txt."`
	KnownAccelerators   string            `option:"known_accelerators" doc:"A YAML file of the PCI devices that are accelerators. Default: a few NVIDIA GPUs."`
	PCIDeviceAlias      string            `option:"pci_device_alias" repeat:"true" doc:"A JSON object with vendor_id, product_id and name. It can be repeated."`
	ExtraHardwareStrict bool              `option:"extra_hardware_strict" doc:"Drop all of the extra-hardware data if one record is malformed."`
	PhysicalNetworks    []string          `option:"physical_network_cidr_map" doc:"The physical network of each subnet, as CIDR:name."`
}

// InspectionRules is the group [inspection_rules].
type InspectionRules struct {
	BuiltIn     string `option:"built_in_rules" doc:"A YAML file of rules that run besides those made through the API. It is read at the start."`
	MaskSecrets string `option:"mask_secrets" default:"always" choices:"always,never,sensitive" doc:"Whether rules read secrets as masks; with sensitive, only sensitive rules read them in clear."`
}

// AutoDiscovery is the group [auto_discovery].
type AutoDiscovery struct {
	Enabled     bool   `option:"enabled" doc:"Enrol an unknown machine that posts inspection data. Anyone who can reach the API can then add nodes."`
	Driver      string `option:"driver" doc:"The hardware type of such a node; required."`
	MaxEnrolled int    `option:"max_enrolled" default:"1000" min:"1" doc:"Stop enrolling while this many nodes are in the state enroll."`
}

// Processing is the group [processing], which comes from ironic-inspector.
type Processing struct {
	PermitActive bool `option:"permit_active_introspection" doc:"Let a post to /v1/continue replace the stored inspection data of an active node."`
}

// MDNS is the group [mdns].
type MDNS struct {
	Interfaces []string `option:"interfaces" doc:"The IP addresses of the interfaces on which [conductor]enable_mdns listens. Default: all."`
}
