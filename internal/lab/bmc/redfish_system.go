package bmc

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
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

// redfishDevices maps the values of BootSourceOverrideTarget.
var redfishDevices = map[string]string{"None": "", "Pxe": "pxe", "Hdd": "disk", "Cd": "cdrom", "BiosSetup": "bios"}

type redfishBoot struct {
	Target  string `json:"BootSourceOverrideTarget"`
	Enabled string `json:"BootSourceOverrideEnabled"`
	Mode    string `json:"BootSourceOverrideMode"`
}

func (s *redfish) bootAndETag() (redfishBoot, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	boot := redfishBoot{Target: keyOf(redfishDevices, s.boot.Device), Enabled: "Once", Mode: "Legacy"}
	switch {
	case s.boot.Device == "":
		boot.Enabled = "Disabled"
	case s.boot.Persistent:
		boot.Enabled = "Continuous"
	}
	if s.boot.UEFI {
		boot.Mode = "UEFI"
	}
	return boot, fmt.Sprintf(`W/"%d"`, s.revision)
}

func (s *redfish) system() object {
	boot, etag := s.bootAndETag()
	power := "Off"
	if s.config.Machine.IsOn() {
		power = "On"
	}
	return object{
		"@odata.etag":  etag,
		"SystemType":   "Physical",
		"Manufacturer": "Ingot",
		"Model":        "Lab machine",
		"PowerState":   power,
		"BiosVersion":  "2.1.0",
		"Bios":         link(biosPath),
		"SecureBoot":   link(secureBootPath),
		"Status":       healthy(),
		"Boot": object{
			"BootSourceOverrideTarget":                         boot.Target,
			"BootSourceOverrideEnabled":                        boot.Enabled,
			"BootSourceOverrideMode":                           boot.Mode,
			"BootSourceOverrideTarget@Redfish.AllowableValues": slices.Sorted(maps.Keys(redfishDevices)),
		},
		"EthernetInterfaces": link(systemPath + "/EthernetInterfaces"),
		"Links":              object{"Chassis": links(chassisPath), "ManagedBy": links(managerPath)},
		"Actions": object{"#ComputerSystem.Reset": object{
			"target":                            resetPath,
			"ResetType@Redfish.AllowableValues": slices.Sorted(maps.Keys(resetTypes)),
		}},
	}
}

// reset refuses a request that would change nothing, as iDRAC and iLO do.
func (s *redfish) reset(w http.ResponseWriter, r *http.Request) {
	var body struct{ ResetType string }
	if !decode(w, r, &body) {
		return
	}
	action, ok := resetTypes[body.ResetType]
	if !ok {
		refuse(w, http.StatusBadRequest, "ActionParameterValueNotInList", "That ResetType is not allowed.")
		return
	}
	answerAction(w, s.power(action))
}

func (s *redfish) patchSystem(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Boot         redfishBoot
		IndicatorLED string
	}
	if !decode(w, r, &body) {
		return
	}
	current, etag := s.bootAndETag()
	if match := r.Header.Get("If-Match"); match != "" && match != "*" && match != etag {
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed", "The ETag does not match.")
		return
	}
	if body.IndicatorLED != "" && body.Boot == (redfishBoot{}) {
		s.setIndicator(w, body.IndicatorLED)
		return
	}
	if body.Boot == (redfishBoot{}) {
		refuse(w, http.StatusBadRequest, "NoOperation", "The request changes nothing.")
		return
	}
	device, known := redfishDevices[cmp.Or(body.Boot.Target, current.Target)]
	enabled, mode := cmp.Or(body.Boot.Enabled, current.Enabled), cmp.Or(body.Boot.Mode, current.Mode)
	if !known || !slices.Contains([]string{"Disabled", "Once", "Continuous"}, enabled) || (mode != "UEFI" && mode != "Legacy") {
		refuse(w, http.StatusBadRequest, "PropertyValueNotInList", "A boot value is not allowed.")
		return
	}
	if enabled == "Disabled" {
		device = ""
	}
	answerAction(w, s.setBoot(Boot{Device: device, Persistent: enabled == "Continuous", UEFI: mode == "UEFI"}))
}

func (s *redfish) setIndicator(w http.ResponseWriter, state string) {
	if !slices.Contains([]string{"Off", "Lit", "Blinking"}, state) {
		refuse(w, http.StatusBadRequest, "PropertyValueNotInList", "That IndicatorLED is not allowed.")
		return
	}
	answerAction(w, s.change("indicator "+state, func() error {
		s.indicator = state
		return nil
	}))
}

func answerAction(w http.ResponseWriter, err error) {
	if err != nil {
		refuse(w, http.StatusConflict, "OperationFailed", err.Error())
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
