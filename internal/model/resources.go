package model

import (
	"encoding/hex"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Port is one network interface of a node.
type Port struct {
	Record
	Address, NodeUUID, PortGroupUUID          string
	Name, Description, Vendor, Category       string
	PhysicalNetwork                           string
	PXEEnabled, SmartNIC, ForDynamicPortGroup bool
	Extra, InternalInfo, LocalLinkConnection  Object
}

// Runbook is a named list of clean or service steps, each with an Order.
type Runbook struct {
	Record
	Name, Description, Owner string
	Public, DisableRamdisk   bool
	Traits                   []string
	Steps                    []Step
	Extra                    Object
}

// DeployTemplate adds deploy steps when an instance asks for the trait Name.
type DeployTemplate struct {
	Record
	Name  string
	Steps []Step
	Extra Object
}

// Actor is who asked for something.
type Actor struct {
	User    string `json:"user,omitempty"`
	Project string `json:"project,omitempty"`
}

// Severity grades an Event.
type Severity string

// The severities.
const (
	Info    Severity = "INFO"
	Failure Severity = "ERROR"
)

// Event is one entry in a node's history.
type Event struct {
	Record
	NodeUUID           string
	Severity           Severity
	Type, Text         string
	Host               string
	Actor              Actor
	State, TargetState lifecycle.State
	// Duration is how long the step, or the state just left, lasted.
	Duration time.Duration
}

// BIOSSetting is one cached firmware setting.
type BIOSSetting struct {
	Name      string    `json:"name"`
	Value     string    `json:"value"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
}

// Inventory is the stored result of an inspection.
type Inventory struct {
	Inventory  Object `json:"inventory"`
	PluginData Object `json:"plugin_data"`
}

// SensorReport is the latest reading of a node's sensors.
type SensorReport struct {
	ReadAt  time.Time `json:"read_at"`
	Sensors []Sensor  `json:"sensors"`
}

// ParseMAC reads a MAC or InfiniBand address in any common spelling and
// returns it in lower case with colons.
func ParseMAC(text string) (string, error) {
	text = strings.TrimSpace(text)
	addr, err := net.ParseMAC(text)
	if err != nil {
		addr, err = hex.DecodeString(text)
	}
	if err != nil || (len(addr) != 6 && len(addr) != 20) {
		return "", Invalid.Errorf("%q is not a MAC address", text)
	}
	return addr.String(), nil
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9._~-]+$`)

// ParseUUID returns the canonical form of a UUID, with or without hyphens.
func ParseUUID(text string) (string, bool) {
	if len(text) != 36 && len(text) != 32 {
		return "", false
	}
	id, err := uuid.Parse(text)
	if err != nil {
		return "", false
	}
	return id.String(), true
}

// CheckName accepts a name that can stand in a URL's path in place of a UUID.
func CheckName(name string) error {
	if _, isUUID := ParseUUID(name); isUUID || len(name) > 255 || !namePattern.MatchString(name) || strings.Trim(name, ".") == "" {
		return Invalid.Errorf("%q is not a valid name: use 1 to 255 letters, digits and -._~, and not a UUID", Shorten(name, 80))
	}
	return nil
}
