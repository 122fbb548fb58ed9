package api

import (
	"maps"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

const (
	dynamicDrivers = 30
	driverFields   = 77
)

func (a *API) driverRoutes() []route {
	routes := []route{{
		pattern: "GET /v1/drivers", summary: "List hardware types",
		rule: "driver:get", handle: a.listDrivers,
	}, {
		pattern: "GET /v1/drivers/{name}", summary: "Get a hardware type",
		rule: "driver:get", handle: a.onDriver(a.getDriver),
	}, {
		pattern: "GET /v1/drivers/{name}/properties", summary: "List the keys of driver_info",
		rule: "driver:get_properties", handle: a.onDriver(driverProperties),
	}, {
		pattern: "GET /v1/drivers/{name}/raid/logical_disk_properties", summary: "List the keys of a logical disk",
		rule: "driver:get_raid_logical_disk_properties", handle: a.logicalDiskProperties,
	}, {
		pattern: "GET /v1/drivers/{name}/vendor_passthru/methods", summary: "List a hardware type's vendor methods",
		rule: "driver:vendor_passthru", handle: a.onDriver(listTypeMethods),
	}}
	return append(routes, forEveryMethod(route{
		pattern: "/v1/drivers/{name}/vendor_passthru", summary: "Call the vendor method named by the parameter method",
		rule: "driver:vendor_passthru", handle: a.onDriver(callTypeMethod),
	})...)
}

// onDriver makes a handler of a function that needs the hardware type in the path.
func (a *API) onDriver(handle func(*call, driver.HardwareType) error) func(*call) error {
	return func(c *call) error {
		h, err := a.Fleet.Servers.HardwareTypes().Type(c.path("name"))
		if err != nil {
			return model.NotFound.Errorf("%s", err.Error())
		}
		return handle(c, h)
	}
}

func (a *API) listDrivers(c *call) error {
	q := c.query(parameters{"type": dynamicDrivers, "detail": dynamicDrivers, "fields": driverFields})
	kind := q.Values["type"]
	if q.Has("type") && kind != "classic" && kind != "dynamic" {
		q.Note(model.Invalid.Errorf("The parameter type must be classic or dynamic."))
	}
	hosts, err := a.Fleet.Servers.HostsByDriver(c.ctx())
	q.Note(err)
	drivers := []looseRecord{}
	for _, h := range a.Fleet.Servers.HardwareTypes() {
		v := driverView(c, h, hosts[h.Name], q.Bool("detail"))
		// Classic drivers are long gone, so there are none to list.
		if fields := chosenFields(q, v.names(), v.names()); kind != "classic" {
			drivers = append(drivers, v.pick(fields, "links"))
		}
	}
	if q.Err != nil {
		return q.Err
	}
	return c.ok(map[string][]looseRecord{"drivers": drivers})
}

func (a *API) getDriver(c *call, h driver.HardwareType) error {
	hosts, err := a.Fleet.Servers.HostsByDriver(c.ctx())
	q, v := c.query(parameters{"fields": driverFields}), driverView(c, h, hosts[h.Name], true)
	q.Note(err)
	fields := chosenFields(q, v.names(), v.names())
	if q.Err != nil {
		return q.Err
	}
	return c.ok(v.pick(fields, "links"))
}

func driverView(c *call, h driver.HardwareType, hosts []string, detail bool) looseRecord {
	v := looseRecord{"name": h.Name, "hosts": hosts, "links": c.links("/drivers/" + h.Name)}
	if c.version >= 14 {
		v["properties"] = c.links("/drivers/" + h.Name + "/properties")
	}
	if c.version < dynamicDrivers {
		return v
	}
	v["type"] = "dynamic"
	for _, kind := range model.InterfaceKinds() {
		if since := schema.InterfaceSince(kind); detail && (since <= 31 || c.version >= since) {
			v["default_"+string(kind)+"_interface"] = h.Names(kind)[0]
			v["enabled_"+string(kind)+"_interfaces"] = h.Names(kind)
		}
	}
	return v
}

func driverProperties(c *call, h driver.HardwareType) error {
	settings := map[string]string{}
	for _, kind := range model.InterfaceKinds() {
		if documented, ok := h.Offers(kind)[0].Interface.(driver.Documented); ok {
			maps.Copy(settings, documented.Settings())
		}
	}
	return c.ok(settings)
}

// logicalDiskProperties refuses an old version before an unknown type, as Ironic does.
func (a *API) logicalDiskProperties(c *call) error {
	if err := c.needs(raidConfiguration, "RAID"); err != nil {
		return err
	}
	return a.onDriver(listLogicalDiskKeys)(c)
}

func listLogicalDiskKeys(c *call, h driver.HardwareType) error {
	raid := h.Offers(model.RAIDInterface)[0]
	planner, ok := raid.Interface.(driver.RAIDPlanner)
	if !ok {
		return model.NotFound.Errorf("The default raid interface of %s is %s, which has no logical disks.", h.Name, raid.Name)
	}
	return c.ok(planner.LogicalDiskProperties())
}
