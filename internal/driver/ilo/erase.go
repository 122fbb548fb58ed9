package ilo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
)

// erasePatterns has HPE's name for each pattern of each medium; "" is the default.
var erasePatterns = map[string]map[string]string{
	"hdd": {"": "SanitizeRestrictedOverwrite", "overwrite": "SanitizeRestrictedOverwrite", "crypto": "SanitizeRestrictedCryptoScramble", "zero": "OnePass"},
	"ssd": {"": "SanitizeRestrictedBlockErase", "block": "SanitizeRestrictedBlockErase", "crypto": "SanitizeRestrictedCryptoScramble", "zero": "OnePass"},
}

// parsePatterns returns HPE's name of the pattern for each medium.
func parsePatterns(args model.Object) (map[string]string, error) {
	refusal := model.Invalid.Errorf("erase_pattern takes hdd (overwrite, crypto or zero) and ssd (block, crypto or zero)")
	var given struct {
		Patterns map[string]string `json:"erase_pattern"`
	}
	if args.Decode(&given) != nil {
		return nil, refusal
	}
	chosen := map[string]string{"hdd": erasePatterns["hdd"][""], "ssd": erasePatterns["ssd"][""]}
	for medium, pattern := range given.Patterns {
		if chosen[medium] = erasePatterns[medium][pattern]; chosen[medium] == "" {
			return nil, refusal
		}
	}
	return chosen, nil
}

func (d *Driver) eraseStep() driver.Step {
	return driver.Step{
		Name: "erase_devices", ErasesAll: true, Priority: cleanOnly(), Check: redfish.Checks(parsePatterns), Script: d.eraseDrives,
		Args: map[string]model.Arg{"erase_pattern": {Description: "An object with hdd (overwrite, crypto or zero) and ssd (block, crypto or zero). Default: overwrite and block."}},
	}
}

type drive struct {
	Self                              string `json:"@odata.id"`
	Location, MediaType, SerialNumber string
	DiskDriveStatusReasons            []string
}

// medium is "hdd" for shingled disks too.
func (d drive) medium() string {
	return map[string]string{"HDD": "hdd", "SMR": "hdd", "SSD": "ssd"}[d.MediaType]
}

// eraseTarget is a controller and its drives.
type eraseTarget struct {
	Array  array
	Drives []drive
}

// surveyDrives fails unless every drive that the iLO knows of can be erased.
func surveyDrives(c redfish.Client, sys system) (targets []eraseTarget, err error) {
	arrays, err := readArrays(c, sys)
	if err != nil {
		return nil, err
	}
	serials := map[string]bool{}
	for _, a := range arrays {
		drives, err := redfish.Each[drive](c, a.Links.PhysicalDrives)
		switch {
		case err != nil:
			return nil, err
		case len(drives) == 0:
			continue
		case a.Config == "" || strings.Contains(a.Model, "Smart Array S"):
			return nil, model.DeviceFailed.Errorf("nothing was erased: the %s cannot erase its drives; use deploy.erase_devices", a)
		case len(a.Volumes) > 0:
			return nil, model.DeviceFailed.Errorf("nothing was erased: the %s has logical drives; run raid.delete_configuration first", a)
		case slices.ContainsFunc(drives, func(d drive) bool { return d.medium() == "" || d.Location == "" }):
			return nil, model.DeviceFailed.Errorf("nothing was erased: the %s has a drive of an unknown kind", a)
		}
		for _, one := range drives {
			serials[strings.TrimSpace(one.SerialNumber)] = true
		}
		targets = append(targets, eraseTarget{a, drives})
	}
	if targets == nil {
		return nil, model.DeviceFailed.Errorf("nothing was erased: no Smart Array controller shows a drive")
	}
	return targets, noOtherDrive(c, sys, serials)
}

// noOtherDrive looks for drives, such as NVMe ones, that no Smart Array has.
func noOtherDrive(c redfish.Client, sys system, serials map[string]bool) error {
	subsystems, err := redfish.Each[struct{ Drives []redfish.Link }](c, sys.Storage)
	for _, subsystem := range subsystems {
		for _, link := range subsystem.Drives {
			var other struct {
				SerialNumber string
				Status       struct{ State string }
			}
			if err := c.Get(link, &other); err != nil {
				return err
			}
			if serial := strings.TrimSpace(other.SerialNumber); other.Status.State != "Absent" && (serial == "" || !serials[serial]) {
				return model.DeviceFailed.Errorf("nothing was erased: the drive %s is on no Smart Array controller; use deploy.erase_devices", c.Quote(string(link)))
			}
		}
	}
	return err
}

type eraseAction struct {
	Action, ErasePattern string
	PhysicalDriveList    []string
}

func (d *Driver) eraseDrives(ctx context.Context, s *driver.Script) error {
	patterns, err := parsePatterns(s.Args)
	s.Fail(err)
	var targets []eraseTarget
	d.locate(ctx, s, smartStorage, &targets, func(c redfish.Client, sys system) (err error) {
		targets, err = surveyDrives(c, sys)
		return err
	})
	for _, medium := range []string{"hdd", "ssd"} {
		d.eraseMedium(ctx, s, targets, medium, patterns[medium])
	}
	var failed []string
	wait := driver.Wait{For: "the controllers to erase their drives", Poll: d.options.ErasePoll, Limit: longestErase}
	s.Await("wait for the drives", &failed, wait, func() (over bool, err error) {
		err = d.Impatient().Do(ctx, s.Target, func(c redfish.Client) (err error) {
			over, failed, err = eraseProgress(c, targets)
			return err
		})
		return over, err
	})
	if len(failed) > 0 {
		return model.DeviceFailed.Errorf("these drives were not erased: %s", strings.Join(failed, "; "))
	}
	s.Do("record", nil, func() error {
		for _, target := range targets {
			for _, one := range target.Drives {
				s.Note(fmt.Sprintf("The %s erased the drive %q with the serial number %q by %s", target.Array, one.Location, one.SerialNumber, patterns[one.medium()]))
			}
		}
		return nil
	})
	return nil
}

// eraseMedium starts the erase of one kind of drive, which goes on after POST.
func (d *Driver) eraseMedium(ctx context.Context, s *driver.Script, targets []eraseTarget, medium, pattern string) {
	changes := map[string]staged{}
	for _, target := range targets {
		action := eraseAction{Action: "PhysicalDriveErase", ErasePattern: pattern}
		for _, one := range target.Drives {
			if one.medium() == medium {
				action.PhysicalDriveList = append(action.PhysicalDriveList, one.Location)
			}
		}
		if name := "erase " + medium + " in " + target.Array.Location; action.PhysicalDriveList != nil {
			changes[name] = d.stage(ctx, s, name, target.Array.Config, http.MethodPatch, struct {
				Actions   []eraseAction
				DataGuard string
			}{[]eraseAction{action}, "Disabled"})
		}
	}
	if len(changes) > 0 {
		s.Reboot("reboot for " + medium)
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		v := d.settle(ctx, s, name, changes[name], func(c redfish.Client) (bool, error) {
			var pending struct{ Actions []json.RawMessage }
			err := c.Get(changes[name].Settings, &pending)
			return len(pending.Actions) == 0, err
		})
		// The action is gone from the settings, so the result is about it.
		v.Fresh = true
		s.Fail(v.err())
	}
}

// eraseProgress counts only EraseCompleted as done. A drive that shows no erase
// at all may not have been refreshed yet, and is waited for.
func eraseProgress(c redfish.Client, targets []eraseTarget) (over bool, failed []string, err error) {
	over = true
	for _, target := range targets {
		for _, was := range target.Drives {
			var now drive
			if err := c.Get(redfish.Link(was.Self), &now); err != nil {
				return false, nil, err
			}
			reasons := strings.Join(now.DiskDriveStatusReasons, " ")
			switch {
			case now.SerialNumber != was.SerialNumber:
				reasons = "another drive is there now"
			case slices.Contains(now.DiskDriveStatusReasons, "EraseCompleted"):
				continue
			case !strings.Contains(reasons, "Fail") && !strings.Contains(reasons, "Abort"):
				over = false
				continue
			}
			failed = append(failed, c.Quote(fmt.Sprintf("%s of the %s (%s)", was.Location, target.Array, reasons)))
		}
	}
	return over, failed, nil
}

const systemEraseReason = "A one-button secure erase has begun. It wipes all drives, the BIOS settings and the iLO with its accounts and licences, " +
	"and can take a day. When it is over, set the iLO up again, update driver_info, and end the maintenance."

func (d *Driver) systemEraseStep() driver.Step {
	return driver.Step{Name: "one_button_secure_erase", Priority: cleanOnly(), Reboots: true, Script: d.eraseSystem}
}

func (d *Driver) eraseSystem(ctx context.Context, s *driver.Script) error {
	var before system
	d.locate(ctx, s, feature{name: "one-button secure erase"}, &before, func(_ redfish.Client, sys system) error {
		before = sys
		return need(sys.Oem.Hpe.Actions.Erase.Target, "action SecureSystemErase")
	})
	status := func(c redfish.Client) ([]string, error) {
		sys, err := readSystem(c)
		known := []string{"Initiated", "InProgress", "CompletedWithSuccess"}
		return []string{c.Term(sys.Oem.Hpe.UserDataEraseStatus, known...), c.Term(sys.Oem.Hpe.SystemROMAndiLOEraseStatus, known...)}, err
	}
	underWay := func(status string) bool { return status == "Initiated" || status == "InProgress" }
	s.Once("ask for the erase", nil, func() error {
		return d.Do(ctx, s.Target, func(c redfish.Client) error {
			_, err := c.Post(before.Oem.Hpe.Actions.Erase.Target, struct{ SystemROMAndiLOErase, UserDataErase bool }{true, true})
			return err
		})
	}, func() (found bool, err error) {
		err = d.Do(ctx, s.Target, func(c redfish.Client) error {
			now, err := status(c)
			found = slices.ContainsFunc(now, underWay)
			return err
		})
		return found, err
	})
	s.Reboot("reboot")
	s.Do("enter maintenance", nil, func() error {
		s.Update(func(n *model.Node) { n.EnterMaintenance("", systemEraseReason) })
		return nil
	})
	var outcome []string
	wait := driver.Wait{For: "the one-button secure erase to end, and an operator to end the maintenance", Poll: d.options.ErasePoll, Limit: longestErase}
	s.Await("wait for the operator", &outcome, wait, func() (bool, error) {
		// Until then the login is void, and trying it would lock the new one.
		if s.Node().Maintenance {
			return false, nil
		}
		err := d.Do(ctx, s.Target, func(c redfish.Client) (err error) {
			outcome, err = status(c)
			return err
		})
		return !slices.ContainsFunc(outcome, underWay), err
	})
	if s.Stopped() || slices.Equal(outcome, []string{"CompletedWithSuccess", "CompletedWithSuccess"}) {
		return nil
	}
	return model.DeviceFailed.Errorf("the iLO does not confirm the erase: for user data it says %s, and for the firmware %s; see its secure erase report",
		cmp.Or(outcome[0], "nothing"), cmp.Or(outcome[1], "nothing"))
}
