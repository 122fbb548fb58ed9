package model

// Deployment is what a deploy chose or changed for its instance alone. The
// undeploy takes it back.
type Deployment struct {
	// Method is the deploy interface that autodetect chose.
	Method string `json:"method,omitempty"`
	// Lessee is the project that the deploy made the lessee.
	Lessee string `json:"lessee,omitempty"`
	// SecureBoot is set if Secure Boot was off, and the deploy turned it on.
	SecureBoot bool `json:"secure_boot,omitempty"`
}

// WantsSecureBoot reports whether the instance asks for Secure Boot.
func (n *Node) WantsSecureBoot() bool {
	on, err := ParseBool(Capabilities(n.InstanceInfo)["secure_boot"])
	return on && err == nil
}

// HasSteadyInstance reports whether the node has an instance whose power state
// is known, and which no operation is changing.
func (n *Node) HasSteadyInstance() bool {
	return n.InstanceUUID != "" && n.State.HasWorkload() && !n.State.Passing() && n.PowerState != "" && n.TargetPowerState == ""
}
