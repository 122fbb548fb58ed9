package vendors_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/cli/doctor"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/oem"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/driver/vendors"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// settingsByType returns the keys of driver_info that each vendor's types read.
func settingsByType(t *testing.T) map[string]map[string]string {
	t.Helper()
	base := oem.Base{Config: config.Defaults(vendors.Options()...), Redfish: redfish.New(redfish.Options{}), Generic: oem.Choices{}}
	settings := map[string]map[string]string{}
	for _, h := range vendors.Types(base) {
		power, ok := h.Offers(model.PowerInterface)[0].Interface.(driver.Documented)
		if !ok {
			t.Fatalf("%s does not document its driver_info", h.Name)
		}
		settings[h.Name] = power.Settings()
	}
	if len(settings) == 0 {
		t.Fatal("there is no hardware type")
	}
	return settings
}

func TestEveryTypesBMCIsFoundByRule(t *testing.T) {
	for name, settings := range settingsByType(t) {
		var info model.Object
		for key := range settings {
			if strings.HasSuffix(key, "_address") {
				info = info.With(key, "bmc")
			}
		}
		if bmc, _ := doctor.BMCOf("n", name, info); bmc.Address != "bmc:443" {
			t.Errorf("%s: the BMC in %s is taken to be %q", name, info, bmc.Address)
		}
	}
}

func TestNoTypesPasswordCanBeRedirected(t *testing.T) {
	decidesWhere := regexp.MustCompile(`address|port|host|url|ca_file|verify|tls_`)
	for name, settings := range settingsByType(t) {
		var before model.Object
		var secrets, routes []string
		for key := range settings {
			switch {
			case model.IsSecretKey(key):
				secrets = append(secrets, key)
				before = before.With(key, model.Masked)
			case decidesWhere.MatchString(key):
				routes = append(routes, key)
				before = before.With(key, "one")
			}
		}
		if len(secrets) == 0 || len(routes) == 0 {
			t.Errorf("%s has the secrets %v and the routes %v", name, secrets, routes)
		}
		for _, route := range routes {
			refused := model.Misdirected("driver_info", before, before.With(route, "another"))
			if len(refused) != len(secrets) {
				t.Errorf("%s: a change of %s guards only %v of %v", name, route, refused, secrets)
			}
		}
	}
}

func TestAManufacturerIsKnownHoweverItIsWritten(t *testing.T) {
	for manufacturer, want := range map[string]bool{"Lenovo": true, "LENOVO Ltd.": true, "Dell Inc.": false, "": false} {
		if got := vendors.QuirksOf(manufacturer).KeepUEFIBootOrder; got != want {
			t.Errorf("%q keeps its boot order: %v", manufacturer, got)
		}
	}
}
