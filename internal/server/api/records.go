package api

import (
	"net/http"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// recordRoutes serve what Ingot has recorded about a node.
func (a *API) recordRoutes() []route {
	return a.nodes.about([]route{{
		pattern: "GET /v1/nodes/{ident}/history", since: a.history.Since, summary: "List a node's history",
		rule: "node:history:get", reply: recordList{a.history.info()}, handle: a.nodes.on(a.listHistory),
	}, {
		pattern: "GET /v1/nodes/{ident}/history/{event}", since: a.history.Since, summary: "Get a history entry",
		rule: "node:history:get", reply: oneRecord{a.history.info()}, handle: a.nodes.on(a.showHistoryEntry),
	}, {
		pattern: "GET /v1/nodes/{ident}/inventory", since: 81, summary: "Get the result of the last inspection",
		rule: "node:inventory:get", reply: model.Inventory{}, handle: a.nodes.on(a.showInventory),
	}, {
		pattern: "GET /v1/nodes/{ident}/bios", since: 40, summary: "List BIOS settings",
		rule: "node:bios:get", handle: a.nodes.on(listBIOSSettings),
	}, {
		pattern: "GET /v1/nodes/{ident}/bios/{setting}", since: 40, summary: "Get a BIOS setting",
		rule: "node:bios:get", handle: a.nodes.on(getBIOSSetting),
	}, {
		pattern: "GET /v1/nodes/{ident}/firmware", since: 86, summary: "List firmware components",
		rule: "node:firmware:get", handle: a.nodes.on(listFirmware),
	}, {
		pattern: "GET /ingot/v1/nodes/{ident}/sensors", summary: "Get the last sensor readings",
		rule: "node:inventory:get", reply: model.SensorReport{}, handle: a.nodes.on(a.showSensors),
	}})
}

func (a *API) listHistory(c *call, n *model.Node) error {
	return a.history.list(c, schema.Equal("node_uuid", n.UUID))
}

func (a *API) showHistoryEntry(c *call, n *model.Node) error {
	entry, err := a.Fleet.History.First(c.ctx(), c.tx, schema.Equal("node_uuid", n.UUID), schema.Equal("uuid", c.path("event")))
	if err != nil {
		return err
	}
	if entry == nil {
		return a.Fleet.History.NotFound(c.path("event"))
	}
	return a.history.answer(c, http.StatusOK, entry, &schema.Params{})
}

func (a *API) showInventory(c *call, n *model.Node) error {
	stored, found, err := a.Fleet.Nodes.Inventory(c.ctx(), n)
	if err != nil {
		return err
	}
	if !found {
		return model.NotFound.Errorf("Node %s has no inventory; inspect it first.", n.Label())
	}
	return c.ok(model.Inventory{Inventory: stored.Inventory.LoginsMasked(), PluginData: stored.PluginData.LoginsMasked()})
}

func (a *API) showSensors(c *call, n *model.Node) error {
	report, err := a.Fleet.Nodes.Sensors(c.ctx(), n)
	if err != nil {
		return err
	}
	report.Sensors = append([]model.Sensor{}, report.Sensors...)
	return c.ok(report)
}
