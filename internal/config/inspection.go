package config

// Inspection holds the groups that steer inspection.
type Inspection struct {
	Inspector Inspector `group:"inspector"`
}

// Inspector is the group [inspector].
type Inspector struct {
	AddPorts    string `option:"add_ports" default:"pxe" choices:"all,active,pxe,disabled" doc:"Which of the NICs found get a port."`
	ExtraParams string `option:"extra_kernel_params" doc:"More kernel parameters for an inspection."`
}
