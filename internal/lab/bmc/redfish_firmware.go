package bmc

import (
	"net/http"
	"path"
	"strconv"
)

const (
	biosPath             = systemPath + "/Bios"
	secureBootPath       = systemPath + "/SecureBoot"
	adaptersPath         = chassisPath + "/NetworkAdapters"
	biosRegistryName     = "BiosAttributeRegistry.v1_0_0"
	biosRegistryFilePath = rootPath + "/Registries/" + biosRegistryName
)

// BIOSSecret is the value of the simulated BIOS's passwords, which it gives
// away as careless firmware does.
const BIOSSecret = "bios-s3cret"

func (t tree) addFirmware(secureBoot bool) {
	const registry = biosPath + "/Registry"
	t.add(biosPath, "Bios.v1_1_0", object{"AttributeRegistry": biosRegistryName, "Attributes": object{
		"Hyperthreading": "Enabled", "BootRetries": 3, "QuietBoot": true, "AdminPhrase": BIOSSecret, "SetupPasswordHash": BIOSSecret,
	}})
	t.collect(path.Dir(biosRegistryFilePath), "MessageRegistryFile", biosRegistryFilePath)
	t.add(biosRegistryFilePath, "MessageRegistryFile.v1_1_0", object{
		"Registry": biosRegistryName, "Languages": []string{"en"}, "Location": []object{{"Language": "en", "Uri": registry}},
	})
	t.add(registry, "AttributeRegistry.v1_3_0", object{
		"Language": "en", "OwningEntity": "Ingot", "RegistryVersion": "1.0.0",
		"RegistryEntries": object{"Attributes": []object{
			{"AttributeName": "Hyperthreading", "Type": "Enumeration", "ReadOnly": false, "ResetRequired": true,
				"Value": []object{{"ValueName": "Enabled"}, {"ValueName": "Disabled"}}},
			{"AttributeName": "BootRetries", "Type": "Integer", "LowerBound": 0, "UpperBound": 10},
			{"AttributeName": "QuietBoot", "Type": "Boolean"},
			{"AttributeName": "AdminPhrase", "Type": "Password"},
			{"AttributeName": "SetupPasswordHash", "Type": "String"},
		}},
	})
	t.add(secureBootPath, "SecureBoot.v1_0_0", object{"SecureBootEnable": secureBoot, "SecureBootMode": "UserMode"})
	t.collect(adaptersPath, "NetworkAdapter", adaptersPath+"/1")
	t.add(adaptersPath+"/1", "NetworkAdapter.v1_3_0", object{
		"Manufacturer": "Ingot", "Model": "Lab NIC", "SerialNumber": "NIC0001", "Controllers": []object{{"FirmwarePackageVersion": "7.3"}},
	})
}

func (s *redfish) patchSecureBoot(w http.ResponseWriter, r *http.Request) {
	var body struct{ SecureBootEnable *bool }
	if !decode(w, r, &body) {
		return
	}
	if body.SecureBootEnable == nil {
		refuse(w, http.StatusBadRequest, "NoOperation", "The request changes nothing.")
		return
	}
	answerAction(w, s.change("secure boot "+strconv.FormatBool(*body.SecureBootEnable), func() error {
		s.applyOrStage(func() { s.secureBoot = *body.SecureBootEnable })
		return nil
	}))
}
