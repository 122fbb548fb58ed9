package model

import "time"

// Chassis is a group of nodes, with a meaning that only operators know.
type Chassis struct {
	Record
	Description string
	Extra       Object
}

// PortGroup is a bond of ports of one node.
type PortGroup struct {
	Record
	NodeUUID, Name, Address, Mode   string
	PhysicalNetwork, Category       string
	StandalonePorts                 bool
	Extra, Properties, InternalInfo Object
}

// VolumeConnector is a name by which storage knows a node, such as an IQN.
type VolumeConnector struct {
	Record
	NodeUUID, Type, ConnectorID string
	Extra                       Object
}

// VolumeTarget is a remote volume of a node's instance.
type VolumeTarget struct {
	Record
	NodeUUID, Type, VolumeID string
	BootIndex                int
	// Properties are read in clear, and hold the CHAP secrets.
	Properties, Extra Object
}

// Conductor is a server that has used the database. Its UUID is its host name.
type Conductor struct {
	Record
	// AliveUntil is when its lease ends unless it is renewed.
	AliveUntil time.Time
	Group      string
	Drivers    []string
}

// Shard counts the nodes that have one value in the field shard.
type Shard struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}
