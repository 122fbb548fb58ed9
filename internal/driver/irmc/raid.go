package irmc

import (
	"context"
	"encoding/xml"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const initLimit = 24 * time.Hour

type raidInterface struct {
	driver.StandardRAID
	d *Driver
}

// RAIDInterface returns the irmc RAID interface.
func (d *Driver) RAIDInterface() driver.Interface { return raidInterface{d: d} }

// Validate implements driver.Interface.
func (r raidInterface) Validate(t *driver.Target) error { return r.d.Validate(t) }

// Steps implements driver.Stepper.
func (r raidInterface) Steps() []driver.Step {
	switches := driver.RAIDArgs()
	for name := range switches {
		switches[name] = model.Arg{Description: "Has no effect: an iRMC makes all volumes at once."}
	}
	return []driver.Step{
		{Name: "create_configuration", Priority: driver.OnRequest(lifecycle.CleanWork), Args: switches, Reboots: true, Script: r.create},
		{Name: "delete_configuration", Priority: driver.OnRequest(lifecycle.CleanWork), Reboots: true, Script: r.delete},
	}
}

// readAdapter returns the zero adapter once the script has stopped.
func (r raidInterface) readAdapter(ctx context.Context, s *driver.Script, name string) adapter {
	a, err := parseAdapter(r.d.readProfile(ctx, s, name, raidProfile))
	s.Fail(err)
	return a
}

func (r raidInterface) apply(ctx context.Context, s *driver.Script, name string, profile func() model.Object) {
	r.d.run(ctx, s, name, func(c redfish.Client) (redfish.Reply, error) { return c.Post(profilesPath+"set", profile()) })
}

// empty deletes the adapter's volumes, and returns it as it then is.
func (r raidInterface) empty(ctx context.Context, s *driver.Script, a adapter) adapter {
	if len(a.LogicalDrives.LogicalDrive) > 0 {
		r.apply(ctx, s, "delete the volumes", a.deletion)
		a = r.readAdapter(ctx, s, "read the emptied RAID adapter")
	}
	s.Do("record the deletion", nil, func() error {
		if left := len(a.LogicalDrives.LogicalDrive); left > 0 {
			return model.DeviceFailed.Errorf("the iRMC accepted the deletion, but still shows %d volumes", left)
		}
		driver.ShowRAID(s, nil)
		return nil
	})
	return a
}

func (r raidInterface) delete(ctx context.Context, s *driver.Script) error {
	a := r.readAdapter(ctx, s, "read the RAID adapter")
	for _, other := range a.all[min(1, len(a.all)):] {
		if drives := string(other.Object("LogicalDrives").Raw("LogicalDrive")); drives != "" && drives != "[]" {
			return model.Unsupported.Errorf("nothing was deleted: a second RAID adapter has volumes, and eLCM configures only the first")
		}
	}
	r.empty(ctx, s, a)
	return nil
}

func (r raidInterface) create(ctx context.Context, s *driver.Script) error {
	var disks []driver.LogicalDisk
	s.Do("choose the volumes", &disks, func() (err error) {
		if s.Node().TargetRAIDConfig == "" {
			return model.Invalid.Errorf("the node has no target_raid_config")
		}
		disks, err = driver.ChooseDisks(s.Node().TargetRAIDConfig, "")
		return err
	})
	before := r.readAdapter(ctx, s, "read the RAID adapter")
	s.Do("check the volumes", nil, func() error { return before.check(disks) })
	emptied := r.empty(ctx, s, before)
	r.apply(ctx, s, "create the volumes", func() model.Object { return emptied.creation(disks) })
	after := r.readAdapter(ctx, s, "read the new volumes")
	s.Do("record the volumes", nil, func() error {
		made := after.match(disks)
		if driver.ShowRAID(s, made); len(made) < len(disks) {
			return model.DeviceFailed.Errorf("the iRMC accepted the volumes, but shows only %d of %d as they were asked for", len(made), len(disks))
		}
		return nil
	})
	// The controller initialises them only while it has power.
	s.PowerOn(ctx, "power on")
	return r.awaitInitialisation(ctx, s, len(disks))
}

// report is the part of the iRMC's system report that ServerView RAID fills.
type report struct {
	RAID *struct {
		Activities []string `xml:"amEMSV>System>Adapter>LogicalDrive>Activity"`
	} `xml:"Software>ServerView>ServerViewRaid"`
}

func (r raidInterface) awaitInitialisation(ctx context.Context, s *driver.Script, volumes int) error {
	var blind bool
	wait := driver.Wait{For: "the controller to initialise the volumes", Poll: r.d.options.InitPoll, Limit: initLimit}
	s.Await("wait for the initialisation", &blind, wait, func() (bool, error) {
		var now report
		err := r.d.elcm.Impatient().Do(ctx, s.Target, func(c redfish.Client) error {
			reply, err := c.Send(http.MethodGet, "/report.xml", nil)
			if err == nil && xml.Unmarshal(reply.Body, &now) != nil {
				return model.DeviceFailed.Errorf("its system report is not XML")
			}
			return err
		})
		if blind = err == nil && now.RAID == nil; err != nil || blind {
			return blind, err
		}
		busy := slices.ContainsFunc(now.RAID.Activities, func(activity string) bool { return strings.TrimSpace(activity) != "Idle" })
		return len(now.RAID.Activities) >= volumes && !busy, nil
	})
	if blind {
		return model.DeviceFailed.Errorf("the volumes were made, but without ServerView RAID the iRMC cannot tell whether they have been initialised")
	}
	return nil
}
