package bmc

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
)

// resetTypes maps the values of ResetType to actions.
var resetTypes = map[string]string{
	"On":               actionOn,
	"ForceOff":         actionOff,
	"GracefulShutdown": actionSoftOff,
	"ForceRestart":     actionReset,
	"GracefulRestart":  actionSoftReset,
	"Nmi":              actionNMI,
}

// SetHealth sets the system's health: "OK", "Warning" or "Critical".
func (s *Server) SetHealth(health string) { s.with(func() { s.service.health = health }) }

func (s *redfish) addSystem(t *tree) {
	t.collect(path.Dir(systemPath), "ComputerSystem", systemPath)
	maker := cmp.Or(map[Vendor]string{Dell: "Dell Inc.", Fujitsu: "FUJITSU"}[s.config.Vendor], s.vendor())
	system := t.add(systemPath, "ComputerSystem.v1_13_0", object{
		"SystemType":   "Physical",
		"Manufacturer": maker,
		"Model":        cmp.Or(s.config.Model, map[Vendor]string{HPE: "ProLiant DL380 Gen10"}[s.config.Vendor], "Lab machine"),
		"SerialNumber": cmp.Or(s.config.SerialNumber, "LAB0001"),
		"BiosVersion":  s.firmware["bios"],
		"Status":       object{"State": "Enabled", "Health": s.health, "HealthRollup": s.health},
		"Boot":         object{"BootSourceOverrideTarget@Redfish.AllowableValues": s.bootTargets()},
		"Links":        object{"Chassis": links(chassisPath), "ManagedBy": links(managerPath)},
		"Actions": object{"#ComputerSystem.Reset": object{
			"target":                            resetPath,
			"ResetType@Redfish.AllowableValues": slices.Sorted(maps.Keys(resetTypes)),
		}},
	})
	if !s.quirks[NoBootProgress] {
		system["BootProgress"] = object{"LastState": s.bootProgress(t)}
	}
	s.enliven(t, systemPath, resetPath)
	if s.quirks[BootOnSettingsObject] {
		const settings = systemPath + "/Settings"
		system["@Redfish.Settings"] = settingsAt(settings)
		t.add(settings, "ComputerSystem.v1_13_0", object{"Boot": maps.Clone(within(system, "Boot"))})
		t.act(http.MethodPatch, settings, taking(s.patchSystem))
		t.act(http.MethodPatch, systemPath, taking(func(w http.ResponseWriter, body systemPatch) {
			if body.Boot != (bootPatch{}) {
				refuse(w, http.StatusBadRequest, "PropertyNotWritable", "The property Boot is a read only property and cannot be assigned a value.")
				return
			}
			s.patchSystem(w, body)
		}))
	}
}

func settingsAt(uri string) object {
	return object{"@odata.type": "#Settings.v1_3_0.Settings", "SettingsObject": link(uri)}
}

func (s *redfish) bootProgress(t *tree) string {
	switch {
	case !t.powered:
		return "None"
	case s.inPOST():
		return "MemoryInitializationStarted"
	}
	return "OSRunning"
}

// enliven gives a system, simulated or captured, its power, boot override and light.
func (s *redfish) enliven(t *tree, uri, reset string) {
	power := "Off"
	if t.powered {
		power = "On"
	}
	t.extend(uri, object{"PowerState": power, "IndicatorLED": s.indicator})
	s.showBoot(within(t.documents[uri], "Boot"))
	t.act(http.MethodPost, reset, taking(s.reset))
	t.act(http.MethodPatch, uri, taking(s.patchSystem))
}

// reset refuses a request that would change nothing, as iDRAC and iLO do.
func (s *redfish) reset(w http.ResponseWriter, body struct{ ResetType string }) {
	action, ok := resetTypes[body.ResetType]
	switch {
	case !ok:
		refuse(w, http.StatusBadRequest, "ActionParameterValueNotInList", "That ResetType is not allowed.")
	case s.refuses(InvalidSystemState):
		refuseAs(w, http.StatusBadRequest, "iLO.2.15.InvalidOperationForSystemState", "The operation was not successful due to the current power state.")
	case action == actionOn && s.refuses(ConflictAfterOff):
		refuse(w, http.StatusConflict, "ActionParameterValueConflict", "The parameter ResetType with the value On conflicts with the system's state.")
	default:
		err := s.power(action)
		if err == nil && (action == actionOff || action == actionSoftOff) {
			s.with(func() { s.arm(ConflictAfterOff) })
		}
		answerAction(w, err)
	}
}

type systemPatch struct {
	Boot         bootPatch
	IndicatorLED string
}

func (s *redfish) patchSystem(w http.ResponseWriter, body systemPatch) {
	switch {
	case s.refuses(BusyInPOST):
		refuseAs(w, http.StatusBadRequest, "iLO.2.15.UnableToModifyDuringSystemPOST", "The value cannot be changed while the system is in POST.")
	case body.Boot != (bootPatch{}):
		s.patchBoot(w, body.Boot)
	case body.IndicatorLED == "":
		refuse(w, http.StatusBadRequest, "NoOperation", "The request changes nothing.")
	case !slices.Contains([]string{"Off", "Lit", "Blinking"}, body.IndicatorLED):
		badValue(w, "That IndicatorLED is not allowed.")
	default:
		answerAction(w, s.change("indicator "+body.IndicatorLED, func() error {
			s.indicator = body.IndicatorLED
			return nil
		}))
	}
}
