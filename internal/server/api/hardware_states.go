package api

import (
	"errors"
	"net/http"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

const raidConfiguration = 12

func (a *API) getConsole(c *call, n *model.Node) error {
	access, err := a.Fleet.Hardware.Console(c.ctx(), n)
	if err != nil {
		return err
	}
	return c.ok(struct {
		Enabled bool                  `json:"console_enabled"`
		Access  *driver.ConsoleAccess `json:"console_info"`
	}{access != nil, access})
}

type consoleBody struct {
	Enabled *schema.LooseBool `json:"enabled"`
}

func (a *API) setConsole(c *call, n *model.Node) error {
	var body consoleBody
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if body.Enabled == nil {
		return model.Invalid.Errorf("The field enabled is required.")
	}
	c.locate("nodes", c.path("ident"), "states", "console")
	return c.done(http.StatusAccepted, a.Fleet.Hardware.SetConsole(c.ctx(), n.UUID, bool(*body.Enabled)))
}

type bootModeBody struct {
	Target model.BootMode `json:"target"`
}

func (a *API) setBootMode(c *call, n *model.Node) error {
	var body bootModeBody
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if body.Target != model.BIOS && body.Target != model.UEFI {
		return model.Invalid.Errorf("The target must be bios or uefi.")
	}
	return a.changeBootSettings(c, n, driver.BootSettings{Mode: body.Target})
}

type secureBootBody struct {
	Target *schema.LooseBool `json:"target"`
}

func (a *API) setSecureBoot(c *call, n *model.Node) error {
	var body secureBootBody
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if body.Target == nil {
		return model.Invalid.Errorf("The target must be true or false.")
	}
	return a.changeBootSettings(c, n, driver.BootSettings{Secure: (*bool)(body.Target)})
}

func (a *API) changeBootSettings(c *call, n *model.Node, want driver.BootSettings) error {
	c.locate("nodes", c.path("ident"), "states")
	return c.done(http.StatusAccepted, a.Fleet.Hardware.ChangeBootSettings(c.ctx(), n.UUID, want))
}

func (a *API) setTargetRAID(c *call, n *model.Node) error {
	if err := c.needs(raidConfiguration, "A RAID configuration"); err != nil {
		return err
	}
	var config *model.Object
	if err := c.body(maxBody, &config); err != nil {
		return err
	}
	if config == nil {
		return model.Invalid.Errorf("Expected an object; {} clears the RAID configuration.")
	}
	err := a.Fleet.Hardware.SetTargetRAID(c.ctx(), n.UUID, *config)
	if errors.Is(err, model.Unsupported) {
		// For RAID alone, Ironic answers a missing capability with 404.
		return model.NotFound.Errorf("%s", err.Error())
	}
	return c.done(http.StatusNoContent, err)
}
