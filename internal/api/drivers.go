package api

import (
	"maps"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const dynamicDrivers = 30

func (a *API) driverRoutes() []route {
	onDriver := func(handle func(*call, driver.HardwareType) error) func(*call) error {
		return func(c *call) error {
			h, err := a.Machines.Registry.Type(c.path("name"))
			if err != nil {
				return model.NotFound.Errorf("%s", err.Error())
			}
			return handle(c, h)
		}
	}
	return []route{
		get("/v1/drivers", 0, func(c *call) error {
			q := c.query(parameters{"detail": dynamicDrivers})
			drivers := []model.Object{}
			for _, h := range a.Machines.Registry {
				drivers = append(drivers, a.showDriver(c, h, q.flag("detail")))
			}
			if q.err != nil {
				return q.err
			}
			return c.ok(map[string][]model.Object{"drivers": drivers})
		}),
		get("/v1/drivers/{name}", 0, onDriver(func(c *call, h driver.HardwareType) error { return c.ok(a.showDriver(c, h, true)) })),
		get("/v1/drivers/{name}/properties", 0, onDriver(func(c *call, h driver.HardwareType) error {
			settings := map[string]string{}
			for _, kind := range model.InterfaceKinds() {
				if documented, ok := h.Offers(kind)[0].Interface.(driver.Documented); ok {
					maps.Copy(settings, documented.Settings())
				}
			}
			return c.ok(settings)
		})),
	}
}

func (a *API) showDriver(c *call, h driver.HardwareType, detail bool) model.Object {
	shown := map[string]any{"name": h.Name, "hosts": []string{a.Config.Default.Host}, "links": c.links("/drivers/" + h.Name)}
	if c.version >= 14 {
		shown["properties"] = c.links("/drivers/" + h.Name + "/properties")
	}
	if c.version < dynamicDrivers {
		return model.NewObject(shown)
	}
	shown["type"] = "dynamic"
	for _, kind := range model.InterfaceKinds() {
		if since := interfaceSince(kind); detail && (since <= 31 || c.version >= since) {
			shown["default_"+string(kind)+"_interface"] = h.Names(kind)[0]
			shown["enabled_"+string(kind)+"_interfaces"] = h.Names(kind)
		}
	}
	return model.NewObject(shown)
}
