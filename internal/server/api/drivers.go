package api

import (
	"maps"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const (
	dynamicDrivers = 30
	driverFields   = 77
)

func (a *API) driverRoutes() []route {
	const one = "/v1/drivers/{name}"
	onDriver := func(handle func(*call, driver.HardwareType) error) func(*call) error {
		return func(c *call) error {
			h, err := a.Machines.Registry.Type(c.path("name"))
			if err != nil {
				return model.NotFound.Errorf("%s", err.Error())
			}
			return handle(c, h)
		}
	}
	return append([]route{
		get("/v1/drivers", 0, a.listDrivers),
		get(one, 0, onDriver(a.getDriver)),
		get(one+"/properties", 0, onDriver(driverProperties)),
		get(one+"/raid/logical_disk_properties", 0, onDriver(logicalDiskProperties)),
		get(one+"/vendor_passthru/methods", 0, onDriver(listTypeMethods)),
	}, passthruRoutes(one+"/vendor_passthru", onDriver(callTypeMethod))...)
}

func (a *API) listDrivers(c *call) error {
	q := c.query(parameters{"type": dynamicDrivers, "detail": dynamicDrivers, "fields": driverFields})
	kind := q.values["type"]
	if q.has("type") && kind != "classic" && kind != "dynamic" {
		q.note(model.Invalid.Errorf("The parameter type must be classic or dynamic."))
	}
	hosts, err := a.hostsByDriver(c)
	q.note(err)
	drivers := []view{}
	for _, h := range a.Machines.Registry {
		v := driverView(c, h, hosts[h.Name], q.flag("detail"))
		// Classic drivers are long gone, so there are none to list.
		if fields := q.chosenFields(v.names(), v.names()); kind != "classic" {
			drivers = append(drivers, v.pick(fields, "links"))
		}
	}
	if q.err != nil {
		return q.err
	}
	return c.ok(map[string][]view{"drivers": drivers})
}

func (a *API) getDriver(c *call, h driver.HardwareType) error {
	hosts, err := a.hostsByDriver(c)
	q, v := c.query(parameters{"fields": driverFields}), driverView(c, h, hosts[h.Name], true)
	q.note(err)
	fields := q.chosenFields(v.names(), v.names())
	if q.err != nil {
		return q.err
	}
	return c.ok(v.pick(fields, "links"))
}

func driverView(c *call, h driver.HardwareType, hosts []string, detail bool) view {
	v := view{"name": h.Name, "hosts": hosts, "links": c.links("/drivers/" + h.Name)}
	if c.version >= 14 {
		v["properties"] = c.links("/drivers/" + h.Name + "/properties")
	}
	if c.version < dynamicDrivers {
		return v
	}
	v["type"] = "dynamic"
	for _, kind := range model.InterfaceKinds() {
		if since := interfaceSince(kind); detail && (since <= 31 || c.version >= since) {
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

func logicalDiskProperties(c *call, h driver.HardwareType) error {
	if err := c.needs(raidConfiguration, "RAID"); err != nil {
		return err
	}
	raid := h.Offers(model.RAIDInterface)[0]
	planner, ok := raid.Interface.(driver.RAIDPlanner)
	if !ok {
		return model.NotFound.Errorf("The default raid interface of %s is %s, which has no logical disks.", h.Name, raid.Name)
	}
	return c.ok(planner.LogicalDiskProperties())
}
