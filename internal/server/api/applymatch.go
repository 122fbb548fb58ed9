package api

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// These find the stored record for one in a batch that has no UUID.

func errUnknowable(it *item, what string) error {
	return model.Invalid.Errorf("A %s needs %s, by which a second run can find it.", it.Kind, what)
}

func withName[T any](it *item, records reader[T]) (*T, error) {
	return records.First(it.ctx(), it.tx, schema.In("name", it.text("name")))
}

// withAddress locks nothing, since a part's node must be locked before the part.
func withAddress[T any](it *item, records reader[T]) (*T, error) {
	mac, _ := model.ParseMAC(it.text("address"))
	return records.First(it.ctx(), it.tx, schema.In("address", mac))
}

// partHooks tell the parts of a node apart by one column.
func partHooks[T any](records fleet.Records[T], column string) hooks[T] {
	return hooks[T]{match: func(it *item) (*T, error) {
		return records.First(it.ctx(), it.tx, schema.Equal("node_uuid", it.text("node_uuid")), schema.Equal(column, it.text(column)))
	}}
}

func matchChassis(it *item) (*model.Chassis, error) {
	if it.text("description") == "" {
		return nil, errUnknowable(it, "a uuid or a description")
	}
	described := schema.Page{Where: []schema.Match{schema.Equal("description", it.text("description"))}, Limit: 2}
	found, err := it.api.Fleet.Chassis.List(it.ctx(), it.tx, described)
	switch {
	case len(found) == 0:
		return nil, err
	case len(found) > 1:
		return nil, model.Conflict.Errorf("Several chassis have this description. Give the uuid.")
	}
	return found[0], nil
}

func matchNode(it *item) (*model.Node, error) {
	nodes := it.api.nodes.records
	if it.text("name") != "" {
		return withName(it, nodes)
	}
	port, err := it.storedPort("a name, a uuid or a port")
	if port == nil {
		return nil, err
	}
	return nodes.Get(it.ctx(), it.tx, port.NodeUUID)
}

func matchPortGroup(it *item) (*model.PortGroup, error) {
	group, err := findPortGroup(it)
	if group == nil {
		return nil, err
	}
	return group, it.stays(group.NodeUUID)
}

func findPortGroup(it *item) (*model.PortGroup, error) {
	groups := it.api.portGroups.records
	switch {
	case it.text("name") != "":
		return withName(it, groups)
	case it.text("address") != "":
		return withAddress(it, groups)
	}
	port, err := it.storedPort("a name, a uuid, an address or a port")
	if port == nil {
		return nil, err
	}
	return groups.First(it.ctx(), it.tx, schema.In("uuid", port.PortGroupUUID))
}

func matchPort(it *item) (*model.Port, error) {
	port, err := withAddress(it, it.api.ports.records)
	if port == nil {
		return nil, err
	}
	return port, it.stays(port.NodeUUID)
}

// stays keeps a mistyped address or name from taking another node's part.
func (it *item) stays(nodeUUID string) error {
	if nodeUUID == it.text("node_uuid") {
		return nil
	}
	label := model.Shorten(it.Label(), 80)
	if first := it.claimed[string(it.Kind)+"/address/"+label]; first != nil {
		it.claim("address", label)
		return model.NotFound.Errorf("It has been reported.")
	}
	n, _, err := it.api.nodes.lookUp(it.call, nodeUUID)
	if err != nil {
		return err
	}
	return model.Conflict.Errorf("The %s %s belongs to node %s. To move it, give its uuid.", it.Kind, label, n.Label())
}

// storedPort returns the first of the ports inside the item that exists.
func (it *item) storedPort(needs string) (*model.Port, error) {
	inside, hasPorts := slices.Clone(it.inside), false
	for _, part := range it.inside {
		inside = append(inside, part.inside...)
	}
	for _, part := range inside {
		if part.Kind != schema.PortKind {
			continue
		}
		hasPorts = true
		if port, err := withAddress(part, it.api.ports.records); port != nil || err != nil {
			return port, err
		}
	}
	if !hasPorts {
		return nil, errUnknowable(it, needs)
	}
	return nil, nil
}
