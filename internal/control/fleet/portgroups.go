package fleet

import (
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// PortGroups creates, changes and deletes port groups.
type PortGroups = parts[model.PortGroup]

func newPortGroups(s *Services) PortGroups {
	return PortGroups{
		Records: Records[model.PortGroup]{s, store.PortGroups}, node: func(g *model.PortGroup) *string { return &g.NodeUUID },
		check: checkPortGroup,
		mayChange: func(n *model.Node, old, g *model.PortGroup) error {
			if g.NodeUUID != old.NodeUUID || g.Address != old.Address {
				if err := withoutVIF(n, old.InternalInfo, "The address and node of a port group cannot change"); err != nil {
					return err
				}
			}
			if g.NodeUUID != old.NodeUUID || g.PhysicalNetwork != old.PhysicalNetwork {
				return mayRewire(n, "The node and physical_network of a port group")
			}
			return nil
		},
		mayDelete: func(tx *store.Tx, n *model.Node, g *model.PortGroup) error {
			if err := withoutVIF(n, g.InternalInfo, "A port group cannot be deleted"); err != nil {
				return err
			}
			ports, err := store.Ports.Count(tx.Reader, store.Equal("portgroup_uuid", g.UUID))
			if err == nil && ports > 0 {
				return model.Invalid.Errorf("Port group %s cannot be deleted, because it has %d ports.", g.UUID, ports)
			}
			return err
		},
	}
}

func checkPortGroup(tx *store.Tx, _ *model.Node, old, g *model.PortGroup) (err error) {
	if g.Mode == "" {
		return model.Invalid.Errorf("A port group must have a mode.")
	}
	if g.Address != "" {
		if g.Address, err = model.ParseMAC(g.Address); err != nil {
			return err
		}
	}
	if err := checkOptionalName(g.Name); err != nil || old == nil {
		return err
	}
	members, err := store.Ports.Where(tx.Reader, store.Equal("portgroup_uuid", g.UUID))
	if err != nil {
		return err
	}
	for _, p := range members {
		switch {
		case g.NodeUUID != old.NodeUUID:
			return model.Invalid.Errorf("Port group %s cannot move to another node, because it has ports.", g.UUID)
		case p.PXEEnabled && old.StandalonePorts && !g.StandalonePorts:
			return model.Conflict.Errorf("Port %s has pxe_enabled, so its port group must support standalone ports.", p.UUID)
		case g.PhysicalNetwork != old.PhysicalNetwork:
			moved := *p
			moved.PhysicalNetwork = g.PhysicalNetwork
			if err := store.Ports.Update(tx, p, &moved); err != nil {
				return err
			}
		}
	}
	return nil
}
