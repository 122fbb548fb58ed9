package probe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/driver/vendors"
	"github.com/ingot-metal/ingot/internal/model"
)

// bmc is the BMC under the probe, as the driver sees it.
type bmc struct {
	d      *redfish.Driver
	target *driver.Target
}

// overview holds the three resources that say most about a BMC.
type overview struct {
	root struct {
		Vendor, RedfishVersion                      string
		SessionService, UpdateService, EventService redfish.Link
	}
	system struct {
		Manufacturer, Model, SerialNumber, PowerState string
		Boot                                          model.Object
		Actions                                       struct {
			Reset struct {
				Target string
				Types  []string `json:"ResetType@Redfish.AllowableValues"`
			} `json:"#ComputerSystem.Reset"`
		}
	}
	manager struct{ Model, FirmwareVersion, DateTime string }
}

func (b bmc) describe(ctx context.Context) (r report, err error) {
	var o overview
	err = b.d.Do(ctx, b.target, func(c redfish.Client) error {
		path, err := c.System(&o.system)
		if err != nil {
			return err
		}
		r.System.Path = string(path)
		if _, err := c.Manager(&o.manager); err != nil && !redfish.Lacks(err) {
			return err
		}
		return c.Root(&o.root)
	})
	if err != nil {
		return r, err
	}
	r.BMC.Vendor, r.BMC.Model = cmp.Or(o.root.Vendor, o.system.Manufacturer), o.manager.Model
	r.BMC.Firmware, r.BMC.Redfish = o.manager.FirmwareVersion, o.root.RedfishVersion
	r.System.Manufacturer, r.System.Model = o.system.Manufacturer, o.system.Model
	r.System.Serial, r.System.Power = o.system.SerialNumber, strings.ToLower(o.system.PowerState)
	for _, check := range b.checks(ctx, o, &r) {
		// An empty answer means that the BMC lacks the feature.
		detail, err := check.ask()
		f := feature{Name: check.name, Supported: new(detail != ""), Detail: strings.TrimSpace(detail)}
		if err != nil && !redfish.Lacks(err) {
			f.Supported, f.Detail = nil, err.Error()
		}
		r.Features = append(r.Features, f)
	}
	b.advise(&r, o)
	return r, ctx.Err()
}

type check struct {
	name string
	ask  func() (detail string, err error)
}

// yes is the answer for a feature of which there is no more to say.
func yes(has bool) string { return map[bool]string{true: " "}[has] }

func count(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(what, ": ", n)
}

func (b bmc) checks(ctx context.Context, o overview, r *report) []check {
	d, t := b.d, b.target
	told := func(detail string) func() (string, error) { return func() (string, error) { return detail, nil } }
	read := func(ask func(redfish.Client) (string, error)) func() (string, error) {
		return func() (detail string, err error) {
			err = d.Do(ctx, t, func(c redfish.Client) (err error) {
				detail, err = ask(c)
				return err
			})
			return detail, err
		}
	}
	reset := o.system.Actions.Reset
	return []check{
		{"sessions", told(yes(o.root.SessionService != ""))},
		{"power", told(cmp.Or(strings.Join(reset.Types, ", "), yes(reset.Target != "")))},
		{"boot device", func() (string, error) {
			devices, err := d.BootDevices(ctx, t)
			if len(devices) == 0 || !o.system.Boot.Has("BootSourceOverrideEnabled") {
				return "", err
			}
			return model.Join(devices), err
		}},
		{"boot mode", told(strings.ToLower(o.system.Boot.Text("BootSourceOverrideMode")))},
		{"secure boot", func() (string, error) {
			settings, err := d.BootSettings(ctx, t)
			if settings.Secure == nil {
				return "", err
			}
			return map[bool]string{true: "on", false: "off"}[*settings.Secure], err
		}},
		{virtualMedia, func() (string, error) {
			slots, err := d.Media(ctx, t)
			return count(len(slices.DeleteFunc(slots, func(s driver.MediaSlot) bool {
				return !slices.Contains(s.Types, "CD") && !slices.Contains(s.Types, "DVD")
			})), "CD drives"), err
		}},
		{"UEFI HTTP boot", told(yes(strings.Contains(o.system.Boot.Text("BootSourceOverrideTarget@Redfish.AllowableValues"), `"UefiHttp"`)))},
		{"inspection", read(func(c redfish.Client) (string, error) {
			i, err := c.Inventory()
			for _, nic := range i.Interfaces {
				r.MACs = append(r.MACs, nic.MAC)
			}
			if i.CPU.Count+len(i.Disks)+len(i.Interfaces) == 0 && i.Memory.PhysicalMB == 0 {
				return "", err
			}
			return fmt.Sprintf("CPUs: %d, memory: %d GiB, disks: %d, NICs: %d", i.CPU.Count, i.Memory.PhysicalMB>>10, len(i.Disks), len(i.Interfaces)), err
		})},
		{"BIOS settings", func() (string, error) {
			values, registry, err := d.BIOSInterface().(driver.BIOSReader).BIOS(ctx, t)
			if len(values) == 0 {
				return "", err
			}
			return fmt.Sprintf("settings: %d, in a registry: %d", len(values), len(registry)), err
		}},
		{"RAID", read(raidControllers)},
		{"firmware update", read(func(c redfish.Client) (string, error) {
			var service struct{ Actions model.Object }
			err := c.GetOptional(o.root.UpdateService, &service)
			return yes(service.Actions.Has("#UpdateService.SimpleUpdate")), err
		})},
		{"clock", told(o.manager.DateTime)},
		{"sensors", func() (string, error) {
			sensors, err := d.Sensors(ctx, t)
			return count(len(sensors), "readings"), err
		}},
		{"health", func() (string, error) { return d.Health(ctx, t) }},
		{"indicators", func() (string, error) {
			lights, err := d.Indicators(ctx, t)
			return count(len(lights), "lights"), err
		}},
		{"event subscriptions", told(yes(o.root.EventService != ""))},
	}
}

const virtualMedia = "virtual media"

func raidControllers(c redfish.Client) (string, error) {
	storage, err := c.Storage()
	var found []string
	for _, s := range storage {
		var drives []string
		for _, drive := range s.Drives {
			drives = append(drives, drive.ID)
		}
		if s.RAID {
			found = append(found, fmt.Sprintf("%s (%s)", s.ID, strings.Join(drives, ", ")))
		}
	}
	return strings.Join(found, "; "), err
}

// advise says how to enrol the machine.
func (b bmc) advise(r *report, o overview) {
	r.Node = enrolment{Driver: "redfish", DriverInfo: b.target.Info.Masked().With("redfish_system_id", r.System.Path)}
	r.MACs, r.Notes = append([]string{}, r.MACs...), []string{}
	note := func(when bool, text string) {
		if when {
			r.Notes = append(r.Notes, text)
		}
	}
	advice := vendors.Of(r.BMC.Vendor).Advice
	r.Node.Driver = cmp.Or(advice.Type, r.Node.Driver)
	media := cmp.Or(advice.MediaBoot, "redfish-virtual-media")
	note(advice.Note != "", advice.Note)
	note(slices.ContainsFunc(r.Features, func(f feature) bool { return f.Name == virtualMedia && f.Supported != nil && *f.Supported }),
		"To boot without DHCP, set boot_interface to "+media+".")
	note(len(r.MACs) == 0, "The BMC lists no MAC address, so give the one of the NIC that boots with --mac.")
	types := o.system.Actions.Reset.Types
	note(len(types) > 0 && !slices.Contains(types, "ForceOff"), "The BMC cannot power the machine off, so set disable_power_off.")
	note(b.target.Info.Text("redfish_verify_ca") == "false" && !b.target.Info.Has("redfish_tls_fingerprint"),
		"The BMC's certificate was not checked. Prefer to give redfish_verify_ca a file with its authority, or to set redfish_tls_fingerprint.")
}
