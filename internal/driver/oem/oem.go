// Package oem is what a vendor's folder is built from: the declaration of a
// vendor, and the means to compose its hardware types.
package oem

import (
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// Vendor is all that the rest of Ingot knows of one maker of servers.
type Vendor struct {
	// Makers are the ways in which the manufacturer's name begins, in lower case.
	Makers []string
	// Types composes the vendor's hardware types. It is nil if there are none.
	// A type with a login of its own takes the BMC's address from NAME_address,
	// where NAME is the type's without a generation's number.
	Types func(Base) driver.Registry
	// Options is a struct of groups of options, tagged as config.Config is, or
	// nil. Types gets its values from config.Extension.
	Options any
	// InfoPrefix is what the vendor's keys of driver_info begin with, before "_".
	InfoPrefix string
	Quirks     driver.Quirks
	Advice     Advice
}

// Advice is what `ingot bmc probe` says of enrolling one of the vendor's machines.
type Advice struct {
	// Type and MediaBoot are a hardware type that takes Redfish's driver_info,
	// and its boot interface for virtual media. Both may be empty.
	Type, MediaBoot string
	// Note is a sentence for the operator, or empty.
	Note string
}

// Makes reports whether a manufacturer's name is the vendor's.
func (v Vendor) Makes(manufacturer string) bool {
	name := strings.ToLower(manufacturer)
	return slices.ContainsFunc(v.Makers, func(maker string) bool { return strings.HasPrefix(name, maker) })
}

// Base is what the server gives a vendor to build on.
type Base struct {
	Config *config.Config
	// Redfish is shared, so that a BMC has one login whichever type uses it.
	Redfish   *redfish.Driver
	Publisher driver.Publisher
	// Generic has the interfaces that need nothing of a BMC.
	Generic Choices
}
