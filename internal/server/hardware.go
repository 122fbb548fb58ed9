package server

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/config"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/fake"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/driver/ipmi"
	"github.com/ingot-metal/ingot/internal/driver/ipxe"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
)

// hardware composes the hardware types, under Ironic's interface names.
func (s *Server) hardware(c *config.Config) (driver.Registry, error) {
	overRedfish := redfish.New(redfish.Options{
		AuthType: c.Redfish.AuthType, VerifyCA: c.Redfish.VerifyCA, TLSMinimumVersion: c.Redfish.TLSMinimumVersion,
		ConnectionAttempts: c.Redfish.ConnectionAttempts, ConnectionRetryInterval: c.Redfish.ConnectionRetryInterval,
		ConnectTimeout: c.Redfish.ConnectTimeout, ReadTimeout: c.Redfish.ReadTimeout,
		PostBootRetryAttempts: c.Redfish.PostBootRetryAttempts, PostBootRetryDelay: c.Redfish.PostBootRetryDelay,
	})
	overIPMI := ipmi.New(ipmi.Options{
		CommandRetryTimeout: c.IPMI.CommandRetryTimeout, MinCommandInterval: cmp.Or(c.IPMI.MinCommandInterval, -time.Second),
		KeepBootTimeout: !c.IPMI.DisableBootTimeout, CipherSuites: c.IPMI.CipherSuites,
	})
	s.closers = append(s.closers, overRedfish.Close, overIPMI.Close)

	generic := inband.Choices(c.Agent.AllowMD5)
	generic[model.BootInterface] = []driver.Choice{{Name: "ipxe", Interface: ipxe.Boot{Serving: c.Netboot.Serving()}}}
	withBMC := func(name string, bmc driver.Choice) driver.HardwareType {
		choices := maps.Clone(generic)
		choices[model.PowerInterface], choices[model.ManagementInterface] = []driver.Choice{bmc}, []driver.Choice{bmc}
		return driver.HardwareType{Name: name, Choices: choices}
	}
	fakes := fake.Choices(c.Fake)
	for kind, choices := range generic {
		fakes[kind] = slices.Concat(fakes[kind], choices)
	}
	withRedfish := withBMC("redfish", driver.Choice{Name: "redfish", Interface: overRedfish})
	for kind, impl := range map[model.InterfaceKind]driver.Interface{
		model.BIOSInterface: overRedfish.BIOSInterface(), model.FirmwareInterface: overRedfish.FirmwareInterface(),
		model.VendorInterface: overRedfish.VendorInterface(),
	} {
		withRedfish.Choices[kind] = []driver.Choice{{Name: "redfish", Interface: impl}}
	}
	all := driver.Registry{
		{Name: "fake-hardware", Choices: fakes},
		withBMC("ipmi", driver.Choice{Name: "ipmitool", Interface: overIPMI}),
		withRedfish,
	}
	if len(c.Default.EnabledHardwareTypes) == 0 {
		return all, nil
	}
	var enabled driver.Registry
	for _, name := range c.Default.EnabledHardwareTypes {
		h, err := all.Type(name)
		if err != nil {
			s.log.Warn("[DEFAULT]enabled_hardware_types: " + err.Error())
			continue
		}
		enabled = append(enabled, h)
	}
	if len(enabled) == 0 {
		return nil, fmt.Errorf("[DEFAULT]enabled_hardware_types names no hardware type that Ingot has")
	}
	return enabled, nil
}
