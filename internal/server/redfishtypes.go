package server

import (
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/idrac"
	"github.com/ingot-metal/ingot/internal/driver/manual"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// redfishTypes composes redfish and the hardware types that build on it.
func (s *Server) redfishTypes(c *config.Config, generic choices) driver.Registry {
	o := c.Redfish
	overRedfish := redfish.New(redfish.Options{
		AuthType: o.AuthType, VerifyCA: o.VerifyCA, TLSMinimumVersion: o.TLSMinimumVersion,
		ConnectionAttempts: o.ConnectionAttempts, ConnectionRetryInterval: o.ConnectionRetryInterval,
		ConnectTimeout: o.ConnectTimeout, ReadTimeout: o.ReadTimeout,
		PostBootRetryAttempts: o.PostBootRetryAttempts, PostBootRetryDelay: o.PostBootRetryDelay,
		JobPoll: o.JobPoll, SteadyAnswers: o.SteadyAnswers, RestartTimeout: o.RestartTimeout, FirmwareTimeout: o.FirmwareTimeout,
		RebootDelay: o.RebootDelay, VerifyClock: o.VerifyClock, Publisher: s.publisher(c),
	})
	s.closers = append(s.closers, func() error {
		// A BMC that is down is no fault of the server, and times its logins out.
		if err := overRedfish.Close(); err != nil {
			s.log.Warn("some BMC logins were left open", "error", err)
		}
		return nil
	})
	plain := map[model.InterfaceKind]driver.Interface{
		model.PowerInterface: overRedfish.PowerInterface(), model.ManagementInterface: overRedfish,
		model.BIOSInterface: overRedfish.BIOSInterface(), model.FirmwareInterface: overRedfish.FirmwareInterface(),
		model.VendorInterface: overRedfish.VendorInterface(), model.RAIDInterface: overRedfish.RAIDInterface(),
		model.InspectInterface: overRedfish.InspectInterface(),
	}
	standard := withChoices(generic, "redfish", plain)
	standard[model.ManagementInterface] = append(standard[model.ManagementInterface], driver.Choice{Name: "noop", Interface: manual.Management{}})
	standard[model.BootInterface] = slices.Concat(generic[model.BootInterface], redfishBoot(c, overRedfish))

	overIDRAC := idrac.New(overRedfish, idrac.Molds(c.Molds))
	dell := withChoices(standard, "idrac-redfish", map[model.InterfaceKind]driver.Interface{
		model.PowerInterface: overRedfish.PowerInterface(), model.ManagementInterface: overIDRAC,
		model.BIOSInterface: plain[model.BIOSInterface], model.VendorInterface: plain[model.VendorInterface],
		model.RAIDInterface: overIDRAC.RAIDInterface(), model.InspectInterface: overIDRAC.InspectInterface(),
	})
	dell[model.BootInterface] = slices.Concat(generic[model.BootInterface],
		[]driver.Choice{mediaBoot(c, "idrac-redfish-virtual-media", overRedfish)}, redfishBoot(c, overRedfish))
	return append(driver.Registry{{Name: "redfish", Choices: standard}, {Name: "idrac", Choices: dell}}, s.vendorTypes(c, generic, overRedfish)...)
}

// withChoices adds interfaces under one name, as the defaults. Inspection stays
// the agent's by default, since a BMC sees less of a machine.
func withChoices(base choices, name string, added map[model.InterfaceKind]driver.Interface) choices {
	all := maps.Clone(base)
	for kind, impl := range added {
		choice := []driver.Choice{{Name: name, Interface: impl}}
		if all[kind] = slices.Concat(choice, base[kind]); kind == model.InspectInterface {
			all[kind] = slices.Concat(base[kind], choice)
		}
	}
	return all
}
