package api

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/neutron"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// networkRoutes are those that Nova and Neutron call about tenants' networks.
func (a *API) networkRoutes() []route {
	vifs := a.nodes.about([]route{{
		pattern: "GET /v1/nodes/{ident}/vifs", since: 28, summary: "List VIFs",
		rule: "node:vif:list", forward: schema.ToGroup, handle: a.nodes.on(a.listVIFs),
	}, {
		pattern: "POST /v1/nodes/{ident}/vifs", since: 28, summary: "Attach a VIF",
		rule: "node:vif:attach", forward: schema.ToGroup, body: vifBody{}, status: http.StatusNoContent, handle: a.nodes.on(a.attachVIF),
	}, {
		pattern: "DELETE /v1/nodes/{ident}/vifs/{vif}", since: 28, summary: "Detach a VIF",
		rule: "node:vif:detach", forward: schema.ToGroup, status: http.StatusNoContent, handle: a.nodes.on(a.detachVIF),
	}})
	return append(vifs, route{
		pattern: "POST /v1/events", since: 54, summary: "Post network events",
		rule: "events:post", body: eventsBody{}, status: http.StatusNoContent, handle: a.takeEvents,
	})
}

// vifBody has the members that Ingot reads.
type vifBody struct {
	ID        string `json:"id"`
	Port      string `json:"port_uuid"`
	PortGroup string `json:"portgroup_uuid"`
}

func (a *API) detachVIF(c *call, n *model.Node) error {
	return c.done(http.StatusNoContent, a.Fleet.Nodes.DetachVIF(c.ctx(), n, c.path("vif")))
}

func (a *API) listVIFs(c *call, n *model.Node) error {
	ids, err := a.Fleet.Nodes.VIFs(c.ctx(), n)
	if err != nil {
		return err
	}
	type vif struct {
		ID string `json:"id"`
	}
	vifs := []vif{}
	for _, id := range ids {
		vifs = append(vifs, vif{id})
	}
	return c.ok(map[string][]vif{"vifs": vifs})
}

func (a *API) attachVIF(c *call, n *model.Node) error {
	// Clients may add members of their own.
	var body model.Object
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	var id string
	if schema.Decode(body.Raw("id"), &id) != nil || !schema.IsIdent(id) {
		return model.Invalid.Errorf("The field id must be the UUID or name of a VIF.")
	}
	if body.Has("port_uuid") && body.Has("portgroup_uuid") && c.version >= 67 {
		return model.Invalid.Errorf("A VIF can name a port_uuid or a portgroup_uuid, but not both.")
	}
	port, err := partNamed(c, n, a.ports, "port_uuid", body)
	if err != nil {
		return err
	}
	group, err := partNamed(c, n, a.portGroups, "portgroup_uuid", body)
	if err != nil {
		return err
	}
	return c.done(http.StatusNoContent, a.Fleet.Nodes.AttachVIF(c.ctx(), n, id, neutron.Choice{Port: port, Group: group}))
}

// partNamed returns a member of body, which if it is there must name a record of the node.
func partNamed[T any](c *call, n *model.Node, parts *resource[T], key string, body model.Object) (string, error) {
	if !body.Has(key) || c.version < 67 {
		return "", nil
	}
	id, _ := model.ParseUUID(body.Text(key))
	found, err := parts.records.First(c.ctx(), c.tx, schema.Equal("uuid", id), schema.Equal("node_uuid", n.UUID))
	if err == nil && found == nil {
		return "", model.Invalid.Errorf("The %s does not belong to node %s.", key, n.Label())
	}
	return id, err
}

const maxEvents = 500

type networkEvent struct {
	Event    string `json:"event"`
	PortID   string `json:"port_id"`
	MAC      string `json:"mac_address"`
	Status   string `json:"status"`
	DeviceID string `json:"device_id"`
	HostID   string `json:"binding:host_id"`
	VNICType string `json:"binding:vnic_type"`
}

type eventsBody struct {
	Events []networkEvent `json:"events"`
}

func (a *API) takeEvents(c *call) error {
	var body eventsBody
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if len(body.Events) == 0 || len(body.Events) > maxEvents {
		return model.Invalid.Errorf("There must be from 1 to %d events.", maxEvents)
	}
	kinds := []string{"network.bind_port", "network.unbind_port", "network.delete_port"}
	for i, e := range body.Events {
		mac, err := model.ParseMAC(e.MAC)
		if _, isUUID := model.ParseUUID(e.PortID); err != nil || !isUUID || e.Status == "" || !slices.Contains(kinds, e.Event) {
			return model.Invalid.Errorf("Event %d needs a port_id that is a UUID, a mac_address, a status, and one of the events %s.", i+1, model.Join(kinds))
		}
		body.Events[i].MAC = mac
	}
	for _, e := range body.Events {
		text := fmt.Sprintf("%s: network port %s on %s is %s", e.Event, e.PortID, e.MAC, model.Shorten(e.Status, 80))
		if err := a.Fleet.Nodes.NoteNetworkEvent(c.ctx(), e.MAC, text); err != nil {
			return err
		}
	}
	return c.send(http.StatusNoContent, nil)
}
