package bmc

import (
	"fmt"
	"path"
	"strings"
)

// tree holds documents by path.
type tree map[string]object

func link(uri string) object { return object{"@odata.id": uri} }

func links(uris ...string) []object {
	list := []object{}
	for _, uri := range uris {
		list = append(list, link(uri))
	}
	return list
}

func healthy() object { return object{"State": "Enabled", "Health": "OK"} }

// resource adds the properties that every resource must have.
func resource(uri, schema string, fields object) object {
	name, _, _ := strings.Cut(schema, ".")
	fields["@odata.id"] = uri
	fields["@odata.type"] = "#" + schema + "." + name
	fields["Id"] = path.Base(uri)
	if fields["Name"] == nil {
		fields["Name"] = name
	}
	return fields
}

func (t tree) add(uri, schema string, fields object) { t[uri] = resource(uri, schema, fields) }

func (t tree) collect(uri, schema string, members ...string) {
	t.add(uri, schema+"Collection", object{"Members": links(members...), "Members@odata.count": len(members)})
	delete(t[uri], "Id")
}

// tree renders every resource as it is now.
func (s *redfish) tree() tree {
	t := tree{}
	t.add(rootPath, "ServiceRoot.v1_5_0", object{
		"RedfishVersion": "1.6.0",
		"Vendor":         "Ingot",
		"Product":        "Simulated BMC",
		"Systems":        link(path.Dir(systemPath)),
		"Chassis":        link(path.Dir(chassisPath)),
		"Managers":       link(path.Dir(managerPath)),
		"Tasks":          link(path.Dir(tasksPath)),
		"Registries":     link(path.Dir(biosRegistryFilePath)),
		"EventService":   link(path.Dir(subscriptionsPath)),
		"SessionService": link(path.Dir(sessionsPath)),
		"Links":          object{"Sessions": link(sessionsPath)},
	})
	t.collect(path.Dir(systemPath), "ComputerSystem", systemPath)
	t.add(systemPath, "ComputerSystem.v1_5_0", s.system())
	t.collect(path.Dir(managerPath), "Manager", managerPath)
	t.add(managerPath, "Manager.v1_5_0", object{
		"ManagerType": "BMC", "FirmwareVersion": "1.0", "Model": "Simulated BMC", "Status": healthy(), "VirtualMedia": link(mediaPath),
		"Links": object{"ManagerForServers": links(systemPath), "ManagerForChassis": links(chassisPath)},
	})
	t.addPorts(s.config.MACs)
	t.addChassis()
	t.addSessions(s.sessions)
	s.mu.Lock()
	defer s.mu.Unlock()
	t.addTasks(s.updating)
	t[systemPath]["IndicatorLED"] = s.indicator
	t.addFirmware(s.secureBoot)
	t.addMedia(s.images)
	t.addEvents(s.subscriptions)
	return t
}

func (t tree) addPorts(macs []string) {
	var ports []string
	for i, mac := range macs {
		uri := fmt.Sprintf("%s/EthernetInterfaces/%d", systemPath, i+1)
		ports = append(ports, uri)
		mac = strings.ToUpper(mac)
		t.add(uri, "EthernetInterface.v1_4_0", object{"MACAddress": mac, "PermanentMACAddress": mac, "Status": healthy()})
	}
	t.collect(systemPath+"/EthernetInterfaces", "EthernetInterface", ports...)
}

func (t tree) addChassis() {
	const thermal, power = chassisPath + "/Thermal", chassisPath + "/Power"
	t.collect(path.Dir(chassisPath), "Chassis", chassisPath)
	t.add(chassisPath, "Chassis.v1_5_0", object{
		"ChassisType": "RackMount", "Status": healthy(), "Thermal": link(thermal), "Power": link(power), "NetworkAdapters": link(adaptersPath),
		"Links": object{"ComputerSystems": links(systemPath), "ManagedBy": links(managerPath)},
	})
	sensor := func(list, name string, fields object) []object {
		fields["@odata.id"], fields["MemberId"], fields["Name"], fields["Status"] = list+"/0", "0", name, healthy()
		return []object{fields}
	}
	t.add(thermal, "Thermal.v1_4_0", object{
		"Temperatures": sensor(thermal+"#/Temperatures", "CPU Temp", object{"ReadingCelsius": 42}),
		"Fans":         sensor(thermal+"#/Fans", "Fan 1", object{"Reading": 5400, "ReadingUnits": "RPM"}),
	})
	t.add(power, "Power.v1_5_0", object{
		"Voltages":     sensor(power+"#/Voltages", "12V", object{"ReadingVolts": 12}),
		"PowerControl": sensor(power+"#/PowerControl", "System Power", object{"PowerConsumedWatts": 180}),
	})
}

func (t tree) addSessions(sessions *sessions) {
	t.add(path.Dir(sessionsPath), "SessionService.v1_1_0", object{
		"ServiceEnabled": true, "SessionTimeout": sessionTimeout.Seconds(), "Sessions": link(sessionsPath),
	})
	open := sessions.paths()
	t.collect(sessionsPath, "Session", open...)
	for _, uri := range open {
		t[uri] = sessions.document(uri)
	}
}

// addTasks always lists the update: a real BMC keeps finished tasks too.
func (t tree) addTasks(updating bool) {
	state := "Completed"
	if updating {
		state = "Running"
	}
	t.add(path.Dir(tasksPath), "TaskService.v1_1_0", object{"ServiceEnabled": true, "Status": healthy(), "Tasks": link(tasksPath)})
	t.collect(tasksPath, "Task", tasksPath+"/1")
	t.add(tasksPath+"/1", "Task.v1_4_0", object{
		"Name": "Firmware update", "TaskState": state, "TaskStatus": "OK",
		"Payload": object{"HttpOperation": "POST", "TargetUri": rootPath + "/UpdateService/Actions/UpdateService.SimpleUpdate"},
	})
}
