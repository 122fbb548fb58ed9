// Package irmc adds the steps of Fujitsu's iRMC to the Redfish driver.
package irmc

import (
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// backupPriority is above that of deploy.deploy, which starts the machine.
const backupPriority = 110

// Driver is the irmc management interface.
type Driver struct {
	*redfish.Driver
	// elcm reaches the same BMC with basic authentication, since eLCM does not
	// know Redfish's sessions.
	elcm    *redfish.Driver
	options Settings
}

// New returns a driver that shares the logins of base.
func New(base *redfish.Driver, o Settings) *Driver {
	login := redfish.HostLogin{Prefix: "irmc", PortKey: "irmc_port", Port: o.Port}
	dialect := login.Dialect("iRMC")
	dialect.Settings["irmc_auth_method"] = "Must be basic. Optional."
	dialect.Info = func(info model.Object) (model.Object, error) {
		if method := info.Text("irmc_auth_method"); method != "" && !strings.EqualFold(method, "basic") {
			return "", model.Unsupported.Errorf("irmc_auth_method must be basic; digest is not supported")
		}
		return login.Info(info)
	}
	basic := dialect
	basic.Info = func(info model.Object) (model.Object, error) {
		return dialect.Info(info.With("redfish_auth_type", "basic"))
	}
	return &Driver{Driver: base.Speaking(dialect), elcm: base.Speaking(basic), options: o}
}

// power is the driver without its steps, which are the management interface's.
type power struct{ *Driver }

// Steps implements driver.Stepper.
func (power) Steps() []driver.Step { return nil }

// PowerInterface returns the irmc power interface.
func (d *Driver) PowerInterface() driver.Interface { return power{d} }

// Steps implements driver.Stepper.
func (d *Driver) Steps() []driver.Step {
	steps := append(d.Driver.Steps(), driver.Step{
		Name: "restore_irmc_bios_config", Priority: map[lifecycle.Work]int{lifecycle.CleanWork: d.options.RestorePriority},
		PrioritySource: "[irmc]clean_priority_restore_irmc_bios_config", Script: d.restoreBIOS,
	})
	if d.options.RestorePriority > 0 {
		steps = append(steps, driver.Step{
			Name: "backup_irmc_bios_config", Priority: map[lifecycle.Work]int{lifecycle.DeployWork: backupPriority}, Reboots: true, Script: d.backUpBIOS,
		})
	}
	return steps
}
