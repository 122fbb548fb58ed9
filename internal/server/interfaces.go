package server

import (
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
