package api

import (
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func portHooks() hooks[model.Port] {
	return hooks[model.Port]{match: matchPort, aroundPatch: aroundPortPatch}
}

func aroundPortPatch(c *call, _ *schema.Params, p *model.Port, _ patch, apply func() error) error {
	old := *p
	if err := apply(); err != nil {
		return err
	}
	stays := old.PortGroupUUID != "" && p.PortGroupUUID == old.PortGroupUUID
	if stays && p.PhysicalNetwork != old.PhysicalNetwork && c.version >= schema.GroupNetworks {
		return model.Invalid.Errorf("The port is in a port group; change the physical_network of the group.")
	}
	return nil
}
