package server

import (
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// keepEnabledInterfaces applies [DEFAULT]enabled_*_interfaces, and drops the types that cannot work then.
func (s *Server) keepEnabledInterfaces(all driver.Registry, enabled config.EnabledInterfaces) driver.Registry {
	var usable driver.Registry
	for _, h := range all {
		for kind, names := range enabled.ByKind() {
			if len(names) == 0 {
				continue
			}
			isDisabled := func(c driver.Choice) bool { return !slices.Contains(names, c.Name) }
			h.Choices[kind] = slices.DeleteFunc(slices.Clone(h.Choices[kind]), isDisabled)
		}
		kinds := model.InterfaceKinds()
		lacking := slices.IndexFunc(kinds, func(kind model.InterfaceKind) bool { return len(h.Offers(kind)) == 0 })
		if lacking >= 0 {
			s.log.Info("a hardware type is not on offer, as none of its interfaces of one kind is enabled", "type", h.Name, "kind", kinds[lacking])
			continue
		}
		usable = append(usable, h)
	}
	return usable
}

// setDefaultInterfaces applies [DEFAULT]default_*_interface.
func (s *Server) setDefaultInterfaces(all driver.Registry, defaults map[model.InterfaceKind]string) {
	for i := range all {
		all[i].Defaults = defaults
	}
	for kind, name := range defaults {
		if !slices.ContainsFunc(all, func(h driver.HardwareType) bool { return slices.Contains(h.Names(kind), name) }) {
			s.log.Warn(fmt.Sprintf("[DEFAULT]default_%s_interface has no effect, as no hardware type offers %q", kind, model.Shorten(name, 80)))
		}
	}
}

// detectableDeploys lists the deploy interfaces that autodetect may choose.
func (s *Server) detectableDeploys(c config.Default) []driver.Method {
	known := []driver.Method{driver.Ramdisk, driver.Bootc, driver.Direct, driver.CustomAgent}
	var methods []driver.Method
	for _, name := range c.Autodetect {
		switch method := driver.Method(name); {
		case !slices.Contains(known, method):
			s.log.Warn(fmt.Sprintf("[DEFAULT]autodetect_deploy_interfaces: Ingot has no deploy interface %q", model.Shorten(name, 80)))
		case len(c.Deploy) == 0 || slices.Contains(c.Deploy, name):
			methods = append(methods, method)
		}
	}
	return methods
}
