package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *API) managementRoutes() []route {
	routes := []route{{
		pattern: "GET /v1/nodes/{ident}/validate", summary: "Check a node's settings",
		rule: "node:validate", forward: schema.ToGroup, handle: a.nodes.on(a.validate),
	}, {
		pattern: "GET /v1/nodes/{ident}/management/boot_device", summary: "Get the boot device",
		rule: "node:get_boot_device", forward: schema.ToGroup, handle: a.nodes.on(a.getBootDevice),
	}, {
		pattern: "PUT /v1/nodes/{ident}/management/boot_device", summary: "Set the boot device",
		rule: "node:set_boot_device", forward: schema.ToGroup, body: bootDeviceBody{}, status: http.StatusNoContent, handle: a.nodes.on(a.setBootDevice),
	}, {
		pattern: "GET /v1/nodes/{ident}/management/boot_device/supported", summary: "List the boot devices",
		rule: "node:get_boot_device", forward: schema.ToGroup, handle: a.nodes.on(a.listBootDevices),
	}, {
		pattern: "PUT /v1/nodes/{ident}/management/inject_nmi", since: 29, summary: "Send a non-maskable interrupt",
		rule: "node:inject_nmi", forward: schema.ToGroup, status: http.StatusNoContent, handle: a.nodes.on(a.injectNMI),
	}, {
		// Indicators came with 1.63, but Ironic serves them at every version.
		pattern: "GET /v1/nodes/{ident}/management/indicators", summary: "List indicators",
		rule: "node:get_indicator_state", forward: schema.ToGroup, handle: a.nodes.on(a.listIndicators),
	}, {
		pattern: "GET /v1/nodes/{ident}/management/indicators/{indicator}", summary: "Get an indicator",
		rule: "node:get_indicator_state", forward: schema.ToGroup, handle: a.nodes.on(a.getIndicator),
	}, {
		pattern: "PUT /v1/nodes/{ident}/management/indicators/{indicator}", summary: "Set an indicator",
		rule: "node:set_indicator_state", forward: schema.ToGroup, body: indicatorBody{}, status: http.StatusNoContent, handle: a.nodes.on(a.setIndicator),
	}, {
		pattern: "GET /v1/nodes/{ident}/vmedia", since: 93, summary: "List virtual media",
		rule: "node:vmedia:get", forward: schema.ToGroup, handle: a.nodes.on(a.listMedia),
	}, {
		pattern: "POST /v1/nodes/{ident}/vmedia", since: 89, summary: "Attach virtual media",
		rule: "node:vmedia:attach", forward: schema.ToGroup, body: attachMediaBody{}, status: http.StatusNoContent, handle: a.nodes.on(a.attachMedia),
	}, {
		pattern: "DELETE /v1/nodes/{ident}/vmedia", since: 89, summary: "Detach virtual media",
		rule: "node:vmedia:detach", forward: schema.ToGroup, status: http.StatusNoContent, handle: a.nodes.on(a.detachMedia),
	}, {
		pattern: "GET /v1/nodes/{ident}/vendor_passthru/methods", summary: "List a node's vendor methods",
		rule: "node:vendor_passthru", forward: schema.ToGroup, handle: a.nodes.on(a.listNodeMethods),
	}}
	passthru := forEveryMethod(route{
		pattern: "/v1/nodes/{ident}/vendor_passthru", summary: "Call the vendor method named by the parameter method",
		rule: "node:vendor_passthru", forward: schema.ToGroup, handle: a.nodes.on(a.callNodeMethod),
	})
	return append(a.nodes.about(slices.Concat(routes, passthru)), route{
		pattern: "GET /v1/nodes/validate", summary: "Check the settings of the node named by the parameter node",
		rule: "node:validate", handle: a.validateByQuery,
	})
}

// validateByQuery is the oldest spelling of validate.
func (a *API) validateByQuery(c *call) error {
	q := c.query(parameters{"node": 0, "node_uuid": 0})
	ident := cmp.Or(q.UUID("node_uuid"), q.Values["node"])
	if _, isUUID := model.ParseUUID(ident); ident == "" {
		q.Note(model.Invalid.Errorf("The parameter node is required."))
	} else if !isUUID {
		q.Note(c.needs(schema.NodeNames, "A node's name"))
	}
	if q.Err != nil {
		return q.Err
	}
	c.request.SetPathValue("ident", ident)
	return a.nodes.on(a.validate)(c)
}

func (a *API) validate(c *call, n *model.Node) error {
	problems, err := a.Fleet.Hardware.Validate(c.ctx(), n.UUID)
	if err != nil {
		return err
	}
	// A vendor interface is validated with each call, so Ironic leaves it out.
	delete(problems, model.VendorInterface)
	type verdict struct {
		Result bool   `json:"result"`
		Reason string `json:"reason,omitempty"`
	}
	verdicts := map[model.InterfaceKind]verdict{}
	for kind, problem := range problems {
		if verdicts[kind] = (verdict{Result: true}); problem != nil {
			verdicts[kind] = verdict{Reason: model.Redact(problem.Error())}
		}
	}
	return c.ok(verdicts)
}

func (a *API) getBootDevice(c *call, n *model.Node) error {
	selector, m, err := a.Fleet.Hardware.BootSelector(c.ctx(), n.UUID)
	if err != nil {
		return err
	}
	override, err := selector.BootDevice(c.ctx(), m.Target)
	if err != nil {
		return err
	}
	return c.ok(struct {
		Device     wire.Optional `json:"boot_device"`
		Persistent bool          `json:"persistent"`
	}{wire.Optional(override.Device), override.Persistent})
}

type bootDeviceBody struct {
	Device     model.BootDevice `json:"boot_device"`
	Persistent schema.LooseBool `json:"persistent"`
}

func (a *API) setBootDevice(c *call, n *model.Node) error {
	var body bootDeviceBody
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if body.Device == "" {
		return model.Invalid.Errorf("The field boot_device is required.")
	}
	override := driver.BootOverride{Device: body.Device, Persistent: bool(body.Persistent)}
	return c.done(http.StatusNoContent, a.Fleet.Hardware.SetBootDevice(c.ctx(), n.UUID, override))
}

func (a *API) listBootDevices(c *call, n *model.Node) error {
	selector, m, err := a.Fleet.Hardware.BootSelector(c.ctx(), n.UUID)
	if err != nil {
		return err
	}
	devices, err := selector.BootDevices(c.ctx(), m.Target)
	if err != nil {
		return err
	}
	return c.ok(map[string][]model.BootDevice{"supported_boot_devices": devices})
}

func (a *API) injectNMI(c *call, n *model.Node) error {
	if err := c.bodyIfAny(&struct{}{}); err != nil {
		return err
	}
	return c.done(http.StatusNoContent, a.Fleet.Hardware.InjectNMI(c.ctx(), n.UUID))
}

func (a *API) listIndicators(c *call, n *model.Node) error {
	indicators, err := a.Fleet.Hardware.Indicators(c.ctx(), n.UUID)
	if err != nil {
		return err
	}
	type indicator struct {
		Name      string                  `json:"name"`
		Component string                  `json:"component"`
		ReadOnly  bool                    `json:"readonly"`
		States    []driver.IndicatorState `json:"states"`
		Links     json.RawMessage         `json:"links"`
	}
	shown := []indicator{}
	for _, i := range indicators {
		links := c.links("/nodes/" + url.PathEscape(c.path("ident")) + "/management/indicators/" + url.PathEscape(i.ID))
		shown = append(shown, indicator{i.ID, i.ID[strings.LastIndex(i.ID, "@")+1:], i.ReadOnly, i.States, links})
	}
	return c.ok(map[string][]indicator{"indicators": shown})
}

type indicatorBody struct {
	State driver.IndicatorState `json:"state"`
}

func (a *API) getIndicator(c *call, n *model.Node) error {
	indicator, err := a.Fleet.Hardware.Indicator(c.ctx(), n.UUID, c.path("indicator"))
	if err != nil {
		return err
	}
	return c.ok(indicatorBody{indicator.State})
}

func (a *API) setIndicator(c *call, n *model.Node) error {
	var body indicatorBody
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	return c.done(http.StatusNoContent, a.Fleet.Hardware.SetIndicator(c.ctx(), n.UUID, c.path("indicator"), body.State))
}
