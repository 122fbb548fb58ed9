package api

import (
	"net/http"
	"slices"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
)

func (a *API) agentRoutes() []route {
	return slices.Concat(a.ruleRoutes(), a.introspectionRoutes(), []route{
		get("/v1/lookup", 22, fromAgent(a.lookup)).public(),
		post("/v1/heartbeat/{ident}", 22, fromAgent(a.heartbeat)).public(),
		post("/v1/continue_inspection", 0, fromAgent(a.continueInspection)).public(),
	})
}

// fromAgent refuses what a browser sends. These routes need no login, so any
// page that an operator opens could otherwise call them from inside the network.
func fromAgent(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		if h := c.request.Header; h.Get("Origin") != "" || h.Get("Sec-Fetch-Site") != "" {
			return model.Forbidden.Errorf("This route is for agents, and a web page cannot use it.")
		}
		return handle(c)
	}
}

// agent returns what the request shows of the agent that sent it.
func (c *call) agent() fleet.Caller {
	return fleet.Caller{Address: netboot.ClientAddress(c.request.RemoteAddr), BootID: c.request.Header.Get(proto.BootIDHeader)}
}

func (a *API) lookup(c *call) error {
	q := c.query(parameters{"addresses": 0, "node_uuid": 0})
	id, addresses := q.uuid("node_uuid"), q.list("addresses")
	// An older agent could not keep the token, which is revealed only once.
	if q.note(c.needs(62, "An agent's lookup")); q.err != nil {
		return q.err
	}
	found, err := a.Fleet.Agents.Lookup(c.ctx(), c.agent(), id, addresses)
	if err != nil {
		return err
	}
	return c.ok(found)
}

func (a *API) heartbeat(c *call) error {
	var beat proto.Heartbeat
	if err := c.body(maxBody, &beat); err != nil {
		return err
	}
	return c.done(http.StatusAccepted, a.Fleet.Agents.Heartbeat(c.ctx(), c.path("ident"), beat))
}

func (a *API) continueInspection(c *call) error {
	// ironic-python-agent names no version here, and expects the inspector's reply.
	if c.version == minVersion && c.request.URL.RawQuery == "" {
		return a.continueIntrospection(c, http.StatusAccepted)
	}
	if err := c.needs(84, "This request"); err != nil {
		return model.NotFound.Errorf("%s", err.Error())
	}
	q := c.query(parameters{"node_uuid": 0})
	id := q.uuid("node_uuid")
	var data model.Object
	if q.note(c.body(maxInspectionBody, &data)); q.err != nil {
		return q.err
	}
	found, err := a.Fleet.Agents.Inspected(c.ctx(), c.agent(), id, data)
	if err != nil {
		return err
	}
	return c.reply(http.StatusAccepted, found)
}
