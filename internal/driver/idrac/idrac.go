// Package idrac adds the OEM services of Dell's iDRAC to Redfish.
package idrac

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Driver is the management interface idrac-redfish. It takes Redfish's settings.
type Driver struct {
	*redfish.Driver
	molds Molds
}

// New returns a driver that shares the logins of base.
func New(base *redfish.Driver, molds Molds) *Driver { return &Driver{base, molds} }

type stages = func(context.Context, *driver.Script)

func script(parts ...stages) func(context.Context, *driver.Script) error {
	return func(ctx context.Context, s *driver.Script) error {
		for _, part := range parts {
			part(ctx, s)
		}
		return nil
	}
}

// Steps implements driver.Stepper.
func (d *Driver) Steps() []driver.Step {
	upkeep := driver.OnRequest(lifecycle.CleanWork, lifecycle.VerifyWork)
	// A reset ejects the media that the agent may have been booted from.
	return slices.Concat(d.Driver.Steps(), d.moldSteps(), []driver.Step{
		{Name: "clear_job_queue", Priority: upkeep, Script: script(d.clearJobQueue)},
		{Name: "reset_idrac", Priority: upkeep, Reboots: true, Script: script(d.reset)},
		{Name: "known_good_state", Priority: upkeep, Reboots: true, Script: script(d.reset, d.clearJobQueue)},
	})
}

// dellLinks is the part of a Manager or a ComputerSystem that leads to Dell's services.
type dellLinks struct {
	Links struct{ Oem struct{ Dell model.Object } }
}

// action finds the target of an action, such as DellJobService.DeleteJobQueue,
// on a service that the manager or the system links to.
func action(c redfish.Client, owner func(any) (redfish.Link, error), name string) (string, error) {
	var links dellLinks
	if _, err := owner(&links); err != nil {
		return "", err
	}
	serviceName, _, _ := strings.Cut(name, ".")
	var link redfish.Link
	_ = json.Unmarshal(links.Links.Oem.Dell.Raw(serviceName), &link) // No link means no service.
	var service struct{ Actions model.Object }
	if err := c.GetOptional(link, &service); err != nil {
		return "", err
	}
	target := service.Actions.Object("#" + name).Text("target")
	if target == "" {
		return "", model.Unsupported.Errorf("the BMC does not offer %s; it may be no iDRAC, or have old firmware", name)
	}
	return target, nil
}

// upkeepTarget finds an action of the manager's. A verification goes on without it.
func (d *Driver) upkeepTarget(ctx context.Context, s *driver.Script, name string) (target string) {
	d.Read(ctx, s, "find "+name, &target, func(c redfish.Client) (err error) {
		if target, err = action(c, c.Manager, name); redfish.Lacks(err) && s.Work == lifecycle.VerifyWork {
			s.Note("Skipped, since " + err.Error())
			return nil
		}
		return err
	})
	return target
}

func (d *Driver) clearJobQueue(ctx context.Context, s *driver.Script) {
	if target := d.upkeepTarget(ctx, s, "DellJobService.DeleteJobQueue"); target != "" {
		d.Read(ctx, s, "clear the job queue", nil, func(c redfish.Client) error {
			_, err := c.Post(target, struct{ JobID string }{"JID_CLEARALL"})
			return err
		})
	}
}

func (d *Driver) reset(ctx context.Context, s *driver.Script) {
	target := d.upkeepTarget(ctx, s, "DelliDRACCardService.iDRACReset")
	if target == "" {
		return
	}
	ready := func(c redfish.Client) (bool, error) { return isReady(c, "LCStatus") }
	s.Once("reset the iDRAC", nil, func() error {
		return d.Do(ctx, s.Target, func(c redfish.Client) error {
			_, err := c.Post(target, struct{ Force string }{"Graceful"})
			return err
		})
	}, func() (bool, error) {
		// A reset leaves no trace but the silence that follows it. If that has
		// passed, or never came, a second one does no harm.
		up := false
		err := d.Impatient().Do(ctx, s.Target, func(c redfish.Client) (err error) {
			up, err = ready(c)
			return err
		})
		return err != nil || !up, nil //nolint:nilerr // Silence is what is waited for.
	})
	d.AwaitSteady(ctx, s, "await the iDRAC", ready)
}

// isReady asks the Lifecycle Controller for LCStatus or RTStatus. Firmware
// that has no such service is as ready as it will get.
func isReady(c redfish.Client, field string) (bool, error) {
	target, err := action(c, c.Manager, "DellLCService.GetRemoteServicesAPIStatus")
	if err != nil {
		if redfish.Lacks(err) {
			return true, nil
		}
		return false, err
	}
	answer, err := c.Post(target, nil)
	var status model.Object
	return json.Unmarshal(answer.Body, &status) == nil && status.Text(field) == "Ready", err
}

// maxPXEDevices is how many the BIOS of a PowerEdge has at most.
const maxPXEDevices = 16

// InspectInterface returns the inspect interface idrac-redfish. It gives the
// service tag as the serial number, and the NIC that UEFI boots from.
func (d *Driver) InspectInterface() driver.Interface {
	return d.InspectInterfaceWith(func(c redfish.Client, inventory *redfish.Inventory) error {
		var system struct {
			SKU  string
			Bios redfish.Link
		}
		if _, err := c.System(&system); err != nil {
			return err
		}
		if system.SKU != "" {
			inventory.Vendor.Serial = redfish.Label(system.SKU)
		}
		var bios struct{ Attributes map[string]any }
		if err := c.GetOptional(system.Bios, &bios); err != nil || inventory.Boot.Mode != model.UEFI {
			return err
		}
		for n := 1; n <= maxPXEDevices && inventory.Boot.PXE == ""; n++ {
			device := "PxeDev" + strconv.Itoa(n)
			for _, nic := range inventory.Interfaces {
				if bios.Attributes[device+"EnDis"] == "Enabled" && bios.Attributes[device+"Interface"] == nic.Name {
					inventory.Boot.PXE = nic.MAC
				}
			}
		}
		return nil
	})
}
