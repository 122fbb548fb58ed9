package api

import (
	"errors"
	"net/http"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func (a *API) managementRoutes() []route {
	const bootDevice = "/v1/nodes/{ident}/management/boot_device"
	return []route{
		get("/v1/nodes/{ident}/validate", 0, onNode(a.validate)),
		get(bootDevice, 0, onNode(a.getBootDevice)),
		put(bootDevice, 0, onNode(a.setBootDevice)),
		get(bootDevice+"/supported", 0, onNode(a.listBootDevices)),
	}
}

func (a *API) validate(c *call, n *model.Node) error {
	problems, err := a.Fleet.Hardware.Validate(c.ctx(), n.UUID)
	if err != nil {
		return err
	}
	type verdict struct {
		// Result is null for a feature that the node does not have.
		Result *bool  `json:"result"`
		Reason string `json:"reason,omitempty"`
	}
	verdicts := map[model.InterfaceKind]verdict{}
	for kind, problem := range problems {
		switch {
		case problem == nil:
			verdicts[kind] = verdict{Result: new(true)}
		case errors.Is(problem, model.Unsupported) && *n.Interfaces.Of(kind) == "no-"+string(kind):
			verdicts[kind] = verdict{Reason: problem.Error()}
		default:
			verdicts[kind] = verdict{new(false), model.Redact(problem.Error())}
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
