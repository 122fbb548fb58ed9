package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func (a *API) managementRoutes() []route {
	const (
		node       = "/v1/nodes/{ident}"
		bootDevice = node + "/management/boot_device"
		indicators = node + "/management/indicators"
	)
	return slices.Concat([]route{
		get("/v1/nodes/validate", 0, a.validateByQuery),
		get(node+"/validate", 0, onNode(a.validate)),
		get(bootDevice, 0, onNode(a.getBootDevice)),
		put(bootDevice, 0, onNode(a.setBootDevice)),
		get(bootDevice+"/supported", 0, onNode(a.listBootDevices)),
		put(node+"/management/inject_nmi", 29, onNode(a.injectNMI)),
		// Indicators came with 1.63, but Ironic serves them at every version.
		get(indicators, 0, onNode(a.listIndicators)),
		get(indicators+"/{indicator}", 0, onNode(a.getIndicator)),
		put(indicators+"/{indicator}", 0, onNode(a.setIndicator)),
		get(node+"/vmedia", 93, onNode(a.listMedia)),
		post(node+"/vmedia", 89, onNode(a.attachMedia)),
		remove(node+"/vmedia", 89, onNode(a.detachMedia)),
		get(node+"/states/console", 0, onNode(a.getConsole)),
		put(node+"/states/console", 0, onNode(a.setConsole)),
		put(node+"/states/boot_mode", 76, onNode(a.setBootMode)),
		put(node+"/states/secure_boot", 76, onNode(a.setSecureBoot)),
		put(node+"/states/raid", 0, onNode(a.setTargetRAID)),
		get(node+"/bios", 40, onNode(listBIOSSettings)),
		get(node+"/bios/{setting}", 40, onNode(getBIOSSetting)),
		get(node+"/firmware", 86, onNode(listFirmware)),
		get(node+"/vendor_passthru/methods", 0, onNode(a.listNodeMethods)),
	}, passthruRoutes(node+"/vendor_passthru", onNode(a.callNodeMethod)))
}

// validateByQuery is the oldest spelling of validate.
func (a *API) validateByQuery(c *call) error {
	q := c.query(parameters{"node": 0, "node_uuid": 0})
	ident := cmp.Or(q.uuid("node_uuid"), q.values["node"])
	if _, isUUID := model.ParseUUID(ident); ident == "" {
		q.note(model.Invalid.Errorf("The parameter node is required."))
	} else if !isUUID {
		q.note(c.needs(nodeNames, "A node's name"))
	}
	if q.err != nil {
		return q.err
	}
	c.request.SetPathValue("ident", ident)
	return onNode(a.validate)(c)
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
		Device     optional `json:"boot_device"`
		Persistent bool     `json:"persistent"`
	}{optional(override.Device), override.Persistent})
}

func (a *API) setBootDevice(c *call, n *model.Node) error {
	var body struct {
		Device     model.BootDevice `json:"boot_device"`
		Persistent looseBool        `json:"persistent"`
	}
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

// bodyIfAny is body for a request that may have none.
func (c *call) bodyIfAny(v any) error {
	data, err := c.rawBody(maxBody)
	if err != nil || len(data) == 0 {
		return err
	}
	return decode(data, v)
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
