package irmc

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// savedBIOS is the key of driver_info that holds the profile from before a deploy.
const savedBIOS = "irmc_bios_config"

func biosOf(profile model.Object) model.Object {
	return below(profile, strings.Split(biosProfile, "/")...)
}

func withBIOS(profile model.Object, value any, keys ...string) model.Object {
	return withBelow(profile, value, append(strings.Split(biosProfile, "/"), keys...)...)
}

// settingsIn spells the values of a profile as the API shows them.
func settingsIn(profile model.Object) map[string]string {
	bios, values := biosOf(profile), map[string]string{}
	for group, names := range biosNames {
		settings := bios.Object(group)
		for name, own := range names {
			switch raw := string(settings.Raw(own)); raw {
			case "":
			case "true", "false":
				values[name] = strings.ToUpper(raw[:1]) + raw[1:]
			default:
				values[name] = settings.Text(own)
			}
		}
	}
	return values
}

type biosInterface struct{ d *Driver }

// BIOSInterface returns the irmc BIOS interface.
func (d *Driver) BIOSInterface() driver.Interface { return biosInterface{d} }

// Validate implements driver.Interface.
func (b biosInterface) Validate(t *driver.Target) error { return b.d.Validate(t) }

// BIOS implements driver.BIOSReader. It reads only a profile that the iRMC has
// stored, because making one restarts the machine.
func (b biosInterface) BIOS(ctx context.Context, t *driver.Target) (map[string]string, model.BIOSRegistry, error) {
	var profile model.Object
	err := b.d.elcm.Do(ctx, t, func(c redfish.Client) error { return get(c, storedProfile(biosProfile), &profile) })
	if redfish.Lacks(err) {
		return nil, nil, nil
	}
	return settingsIn(profile), nil, err
}

// Steps implements driver.Stepper.
func (b biosInterface) Steps() []driver.Step {
	return []driver.Step{{
		Name: "apply_configuration", Priority: driver.OnRequest(lifecycle.CleanWork), Args: driver.BIOSArgs(),
		Check: redfish.Checks(parseSettings), Script: b.d.applyBIOS,
	}}
}

// parseSettings returns the profile that makes the changes.
func parseSettings(args model.Object) (profile model.Object, err error) {
	changes, err := driver.ParseBIOSSettings(args)
	for _, change := range changes {
		var known []string
		found := false
		for group, names := range biosNames {
			if known = slices.AppendSeq(known, maps.Keys(names)); names[change.Name] != "" {
				profile, found = withBIOS(profile, typed(change.Value), group, names[change.Name]), true
			}
		}
		if slices.Sort(known); !found {
			return "", model.Invalid.Errorf("an iRMC has no BIOS setting %q.%s", model.Shorten(change.Name, 80), model.Suggest(change.Name, known))
		}
	}
	return profile, err
}

// typed turns text back into what the API showed as text.
func typed(value json.RawMessage) any {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return value
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return lower == "true"
	}
	return text
}

func (d *Driver) applyBIOS(ctx context.Context, s *driver.Script) error {
	var profile model.Object
	d.elcm.Read(ctx, s, "make the profile", &profile, func(c redfish.Client) (err error) {
		var versions model.Object
		if _, err := listSessions(c); err != nil {
			return err
		}
		if err := get(c, profilesPath+"version", &versions); err != nil {
			return err
		}
		profile, err = parseSettings(s.Args)
		if version := versions.Object("Server").Text("@Version"); version != "" {
			profile = withBelow(profile, version, "Server", "@Version")
		}
		if version := biosOf(versions).Text("@Version"); version != "" {
			profile = withBIOS(profile, version, "@Version")
		}
		return err
	})
	return d.setBIOS(ctx, s, profile)
}

// setBIOS applies a profile, and compares: eLCM passes over what a model lacks.
func (d *Driver) setBIOS(ctx context.Context, s *driver.Script, profile model.Object) error {
	d.run(ctx, s, "apply the BIOS settings", func(c redfish.Client) (redfish.Reply, error) {
		return c.SendAs(http.MethodPost, profilesPath+"set", "application/x-www-form-urlencoded", withBIOS(profile, "execute", "@Processing"))
	})
	now := settingsIn(d.readProfile(ctx, s, "read the BIOS settings", biosProfile))
	s.Do("refresh the stored settings", nil, func() error { return s.RefreshBIOS(ctx) })
	// eLCM has left the machine off, or running whatever is on its disk.
	s.Reboot("start the machine")
	wanted := settingsIn(profile)
	// The firmware carries this one out, and clears it.
	delete(wanted, "pending_tpm_operation")
	maps.DeleteFunc(wanted, func(name, value string) bool { return now[name] == value })
	if len(wanted) > 0 {
		return model.DeviceFailed.Errorf("these BIOS settings do not have the values asked for: %s", model.Join(slices.Sorted(maps.Keys(wanted))))
	}
	return nil
}

// backUpBIOS keeps an earlier copy: in a rebuild, the BIOS is as the tenant left it.
func (d *Driver) backUpBIOS(ctx context.Context, s *driver.Script) error {
	if s.Target.Info.Has(savedBIOS) {
		return nil
	}
	profile := d.readProfile(ctx, s, "read the BIOS settings", biosProfile)
	s.Do("save the profile", nil, func() error {
		if len(biosOf(profile).Fields()) == 0 {
			return model.DeviceFailed.Errorf("the iRMC's profile holds no BIOS settings")
		}
		s.SetInfo(savedBIOS, profile)
		return nil
	})
	return nil
}

func (d *Driver) restoreBIOS(ctx context.Context, s *driver.Script) error {
	profile := s.Target.Info.Object(savedBIOS)
	if !s.Target.Info.Has(savedBIOS) {
		s.Note("No BIOS settings were saved at the last deploy, so none were restored")
		return nil
	}
	if len(biosOf(profile).Fields()) == 0 {
		return model.Invalid.Errorf("driver_info.%s is not a BIOS profile; remove it to go on", savedBIOS)
	}
	s.Fail(d.setBIOS(ctx, s, profile))
	s.Do("forget the profile", nil, func() error {
		s.SetInfo(savedBIOS, nil)
		return nil
	})
	return nil
}
