package config

import "time"

// Console is the group [console].
type Console struct {
	Address   string        `option:"socat_address" default:"127.0.0.1" doc:"The address of the serial consoles' TCP ports. They ask for no login."`
	PortRange []string      `option:"port_range" doc:"Ports for nodes with no ipmi_terminal_port, as 10000:20000. Default: any free port."`
	Timeout   time.Duration `option:"terminal_timeout" default:"600" doc:"How long a console connection may be silent in both directions; 0 is no limit."`
}
