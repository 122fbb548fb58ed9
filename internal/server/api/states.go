package api

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func (a *API) stateRoutes() []route {
	nodes := a.nodes()
	shown := []string{
		"console_enabled", "last_error", "power_state", "provision_state", "target_power_state", "target_provision_state",
		"provision_updated_at", "raid_config", "target_raid_config", "boot_mode", "secure_boot",
	}
	return []route{
		get("/v1/nodes/{ident}/states", 0, onNode(func(c *call, n *model.Node) error {
			fields, err := nodes.selection(c, &query{}, shown)
			states := map[string]json.RawMessage{}
			for _, f := range fields {
				states[f.name] = f.show(nil, c, n)
			}
			if err != nil {
				return err
			}
			return c.ok(states)
		})),
		put("/v1/nodes/{ident}/states/power", 0, onNode(a.setPower)),
		put("/v1/nodes/{ident}/states/provision", 0, onNode(func(c *call, n *model.Node) error {
			order, err := c.order(n)
			if err != nil {
				return err
			}
			c.locate("nodes", c.path("ident"), "states")
			return c.done(http.StatusAccepted, a.Fleet.Provision.Request(c.ctx(), n.UUID, order))
		})),
	}
}

func (a *API) setPower(c *call, n *model.Node) error {
	var body struct {
		Target  model.PowerTarget `json:"target"`
		Timeout *looseCount       `json:"timeout"`
	}
	if err := c.body(maxBody, &body); err != nil {
		return err
	}
	if body.Target == model.TargetSoftOff || body.Target == model.TargetSoftReboot || body.Timeout != nil {
		if err := c.needs(27, "A soft power target or a timeout"); err != nil {
			return err
		}
	}
	var timeout time.Duration
	if body.Timeout != nil {
		if timeout = time.Duration(*body.Timeout) * time.Second; timeout == 0 {
			return model.Invalid.Errorf("The timeout must be at least 1 second.")
		}
	}
	c.locate("nodes", c.path("ident"), "states")
	return c.done(http.StatusAccepted, a.Fleet.Hardware.SetPower(c.ctx(), n.UUID, body.Target, timeout))
}

// provisionBody is the body of a provision request.
type provisionBody struct {
	Target         lifecycle.Verb  `json:"target"`
	ConfigDrive    json.RawMessage `json:"configdrive"`
	CleanSteps     []wireStep      `json:"clean_steps"`
	DeploySteps    []wireStep      `json:"deploy_steps"`
	ServiceSteps   []wireStep      `json:"service_steps"`
	RescuePassword *string         `json:"rescue_password"`
	DisableRamdisk *looseBool      `json:"disable_ramdisk"`
	Runbook        string          `json:"runbook"`
}

// order reads a provision request.
func (c *call) order(n *model.Node) (fleet.Order, error) {
	var body provisionBody
	if err := c.body(maxProvisionBody, &body); err != nil {
		return fleet.Order{}, err
	}
	return c.orderOf(n, body)
}

func (c *call) orderOf(n *model.Node, body provisionBody) (order fleet.Order, err error) {
	switch drive := string(body.ConfigDrive); {
	case drive == null || drive == `""` || drive == "{}":
		body.ConfigDrive = nil
	case drive != "" && drive[0] != '"' && drive[0] != '{':
		return order, model.Invalid.Errorf("The configdrive must be a string or an object.")
	}
	if err := body.checkVersion(c, n.State); err != nil {
		return order, err
	}
	order = fleet.Order{
		Verb: body.Target, Runbook: body.Runbook, DisableRamdisk: (*bool)(body.DisableRamdisk),
		RescuePassword: body.RescuePassword, ConfigDrive: body.ConfigDrive,
	}
	if order.CleanSteps, err = readSteps(asListed, body.CleanSteps); err != nil {
		return order, err
	}
	if order.ServiceSteps, err = readSteps(asListed, body.ServiceSteps); err != nil {
		return order, err
	}
	if order.DeploySteps, err = readSteps(byPriority, body.DeploySteps); err != nil {
		return order, err
	}
	err = c.permitOrder(&order)
	return order, err
}

var verbSince = map[lifecycle.Verb]int{
	lifecycle.Manage: 4, lifecycle.Provide: 4, lifecycle.Inspect: 6, lifecycle.Abort: 13, lifecycle.Clean: 15,
	lifecycle.Adopt: 17, lifecycle.StartRescue: 38, lifecycle.Unrescue: 38, "deploy": 73, "undeploy": 73,
	lifecycle.Unhold: 85, lifecycle.Service: 87,
}

func (b provisionBody) checkVersion(c *call, state lifecycle.State) error {
	aborts, built := b.Target == lifecycle.Abort, len(b.ConfigDrive) > 0 && b.ConfigDrive[0] == '{'
	for _, feature := range []struct {
		used  bool
		since int
		what  string
	}{
		{true, verbSince[b.Target], "The target " + string(b.Target)},
		{aborts && state == lifecycle.InspectWait, 41, "Aborting an inspection"},
		{aborts && state == lifecycle.DeployWait, 110, "Aborting a deploy"},
		{b.ConfigDrive != nil && b.Target == lifecycle.Rebuild, 35, "A configdrive for a rebuild"},
		{built, 56, "A configdrive given as an object"},
		{built && model.Object(b.ConfigDrive).Has("vendor_data"), 59, "A configdrive with vendor_data"},
		{len(b.DeploySteps) > 0, 69, "The field deploy_steps"},
		{b.DisableRamdisk != nil, 70, "The field disable_ramdisk"},
		{b.DisableRamdisk != nil && b.Target == lifecycle.Service, 108, "The field disable_ramdisk for a service"},
		{b.Runbook != "", 92, "The field runbook"},
	} {
		if feature.used && c.version < feature.since {
			return c.needs(feature.since, feature.what)
		}
	}
	return nil
}
