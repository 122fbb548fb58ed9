package api

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *API) stateRoutes() []route {
	return a.nodes.about([]route{{
		pattern: "GET /v1/nodes/{ident}/states", summary: "Get a node's states",
		rule: "node:get_states", handle: a.nodes.on(a.showStates),
	}, {
		pattern: "PUT /v1/nodes/{ident}/states/power", summary: "Change power",
		rule: "node:set_power_state", forward: schema.ToGroup, body: powerBody{}, status: http.StatusAccepted, handle: a.nodes.on(a.setPower),
	}, {
		pattern: "PUT /v1/nodes/{ident}/states/provision", summary: "Apply a provision verb",
		rule: "node:set_provision_state", forward: schema.ToGroup, body: provisionBody{}, status: http.StatusAccepted, handle: a.nodes.on(a.provision),
	}, {
		pattern: "PUT /v1/nodes/{ident}/states/boot_mode", since: 76, summary: "Change the boot mode",
		rule: "node:set_boot_mode", forward: schema.ToGroup, body: bootModeBody{}, status: http.StatusAccepted, handle: a.nodes.on(a.setBootMode),
	}, {
		pattern: "PUT /v1/nodes/{ident}/states/secure_boot", since: 76, summary: "Turn secure boot on or off",
		rule: "node:set_secure_boot", forward: schema.ToGroup, body: secureBootBody{}, status: http.StatusAccepted, handle: a.nodes.on(a.setSecureBoot),
	}, {
		pattern: "PUT /v1/nodes/{ident}/states/raid", summary: "Set target_raid_config",
		rule: "node:set_raid_state", forward: schema.ToGroup, body: model.Object(""), status: http.StatusNoContent, handle: a.nodes.on(a.setTargetRAID),
	}, {
		// A serial line has one client, so only the node's own server opens it.
		pattern: "GET /v1/nodes/{ident}/states/console", summary: "Get the console",
		rule: "node:get_console", forward: schema.ToConductor, handle: a.nodes.on(a.getConsole),
	}, {
		pattern: "PUT /v1/nodes/{ident}/states/console", summary: "Start or stop the console",
		rule: "node:set_console_state", forward: schema.ToConductor, body: consoleBody{}, status: http.StatusAccepted, handle: a.nodes.on(a.setConsole),
	}, {
		pattern: "GET /ingot/v1/nodes/{ident}/console", summary: "Carry the serial line over a WebSocket",
		rule: "node:get_console", forward: schema.ToConductor, status: http.StatusSwitchingProtocols, handle: a.nodes.on(a.attachConsole),
	}})
}

var stateFields = []string{
	"console_enabled", "last_error", "power_state", "provision_state", "target_power_state", "target_provision_state",
	"provision_updated_at", "raid_config", "target_raid_config", "boot_mode", "secure_boot",
}

func (a *API) showStates(c *call, n *model.Node) error {
	fields, err := a.nodes.Select(c.view(), &schema.Params{}, stateFields)
	if err != nil {
		return err
	}
	states := map[string]json.RawMessage{}
	for _, f := range fields {
		states[f.Name] = f.Show(nil, c.view(), n)
	}
	return c.ok(states)
}

func (a *API) provision(c *call, n *model.Node) error {
	order, err := c.order(n)
	if err != nil {
		return err
	}
	c.locate("nodes", c.path("ident"), "states")
	return c.done(http.StatusAccepted, a.Fleet.Provision.Request(c.ctx(), n.UUID, order))
}

type powerBody struct {
	Target  model.PowerTarget  `json:"target"`
	Timeout *schema.LooseCount `json:"timeout"`
}

func (a *API) setPower(c *call, n *model.Node) error {
	var body powerBody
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
	Target         lifecycle.Verb    `json:"target"`
	ConfigDrive    json.RawMessage   `json:"configdrive"`
	CleanSteps     []schema.Step     `json:"clean_steps"`
	DeploySteps    []schema.Step     `json:"deploy_steps"`
	ServiceSteps   []schema.Step     `json:"service_steps"`
	RescuePassword *string           `json:"rescue_password"`
	DisableRamdisk *schema.LooseBool `json:"disable_ramdisk"`
	Runbook        string            `json:"runbook"`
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
	case drive == schema.Null || drive == `""` || drive == "{}":
		body.ConfigDrive = nil
	case drive != "" && drive[0] != '"' && drive[0] != '{':
		return order, model.Invalid.Errorf("The configdrive must be a string or an object.")
	}
	if err := body.checkVersion(c, n.State); err != nil {
		return order, err
	}
	order = fleet.Order{
		Verb: body.Target, Runbook: body.Runbook, DisableRamdisk: (*bool)(body.DisableRamdisk),
		RescuePassword: body.RescuePassword, ConfigDrive: body.ConfigDrive, Seen: n,
	}
	if order.CleanSteps, err = schema.ReadSteps(schema.AsListed, body.CleanSteps); err != nil {
		return order, err
	}
	if order.ServiceSteps, err = schema.ReadSteps(schema.AsListed, body.ServiceSteps); err != nil {
		return order, err
	}
	if order.DeploySteps, err = schema.ReadSteps(schema.ByPriority, body.DeploySteps); err != nil {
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
