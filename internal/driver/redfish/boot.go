package redfish

import (
	"context"
	"fmt"
	"maps"
	"slices"

	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// readBackAttempts allows for a BMC that shows a change late.
const readBackAttempts = 3

var bootTargets = map[model.BootDevice]schema.BootSourceOverrideTarget{
	model.BootPXE:   schema.PxeBootSourceOverrideTarget,
	model.BootDisk:  schema.HddBootSourceOverrideTarget,
	model.BootCDROM: schema.CdBootSourceOverrideTarget,
	model.BootSetup: schema.BiosSetupBootSourceOverrideTarget,
}

// bootSource is the writable part of a system's Boot.
type bootSource struct {
	Target  schema.BootSourceOverrideTarget  `json:"BootSourceOverrideTarget,omitempty"`
	Enabled schema.BootSourceOverrideEnabled `json:"BootSourceOverrideEnabled,omitempty"`
	Mode    schema.BootSourceOverrideMode    `json:"BootSourceOverrideMode,omitempty"`
}

func (b bootSource) active() bool {
	return b.Enabled != "" && b.Enabled != schema.DisabledBootSourceOverrideEnabled &&
		b.Target != "" && b.Target != schema.NoneBootSourceOverrideTarget
}

func (b bootSource) persistent() bool { return b.Enabled == schema.ContinuousBootSourceOverrideEnabled }

// honours lets Continuous stand for Once, which is how sushy-tools reads back.
// The reverse would boot the wrong device later.
func (b bootSource) honours(want bootSource) bool {
	if !want.active() {
		return !b.active()
	}
	return b.active() && b.Target == want.Target && (b.persistent() || !want.persistent())
}

// BootDevice implements driver.BootSelector. A target that has no name in the
// API, such as UefiShell, reads as no device.
func (d *Driver) BootDevice(ctx context.Context, t *driver.Target) (driver.BootOverride, error) {
	s, err := call(ctx, d, t, (*conn).system)
	if err != nil {
		return driver.BootOverride{}, err
	}
	for device, target := range bootTargets {
		if s.Boot.active() && target == s.Boot.Target {
			return driver.BootOverride{Device: device, Persistent: s.Boot.persistent()}, nil
		}
	}
	return driver.BootOverride{}, nil
}

// BootDevices implements driver.BootSelector.
func (d *Driver) BootDevices(ctx context.Context, t *driver.Target) ([]model.BootDevice, error) {
	s, err := call(ctx, d, t, (*conn).system)
	if err != nil {
		return nil, err
	}
	return s.bootDevices(), nil
}

func (s *system) bootDevices() []model.BootDevice {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(bootTargets)), func(device model.BootDevice) bool {
		return len(s.Boot.Allowed) > 0 && !slices.Contains(s.Boot.Allowed, bootTargets[device])
	})
}

// SetBootDevice implements driver.BootSelector. An empty device clears the
// override. It succeeds only when the BMC shows the new override, and it leaves
// the boot mode as it was.
func (d *Driver) SetBootDevice(ctx context.Context, t *driver.Target, override driver.BootOverride) error {
	want := bootSource{Target: bootTargets[override.Device], Enabled: schema.OnceBootSourceOverrideEnabled}
	switch {
	case override.Device == "":
		want = bootSource{Target: schema.NoneBootSourceOverrideTarget, Enabled: schema.DisabledBootSourceOverrideEnabled}
	case want.Target == "":
		return model.Unsupported.Errorf("Redfish has no boot device %q", override.Device)
	case override.Persistent:
		want.Enabled = schema.ContinuousBootSourceOverrideEnabled
	}
	// The mode outlives one attempt, in case a retry finds it already changed.
	var mode schema.BootSourceOverrideMode
	return d.do(ctx, t, func(c *conn) error {
		s, err := c.system()
		if err != nil {
			return err
		}
		if offered := s.bootDevices(); override.Device != "" && !slices.Contains(offered, override.Device) {
			return model.Unsupported.Errorf("the BMC does not offer the boot device %q, only %q", override.Device, offered)
		}
		if mode == "" {
			mode = s.Boot.Mode
		}
		// Some BMCs fail when sent the mode, and others change it when it is
		// left out. So it is sent only to put it back.
		if s, err = c.setBoot(s, want); err != nil || mode == "" || s.Boot.Mode == "" || s.Boot.Mode == mode {
			return err
		}
		_, err = c.setBoot(s, bootSource{Target: want.Target, Enabled: want.Enabled, Mode: mode})
		return err
	})
}

// setBoot writes an override once, and returns the system as read back.
func (c *conn) setBoot(s *system, want bootSource) (*system, error) {
	err := c.patch(s.link, s.ETag, struct{ Boot bootSource }{want})
	if err != nil && !unanswered(err) {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		now, unreadable := c.system()
		switch {
		case unreadable == nil && now.Boot.honours(want) && (want.Mode == "" || now.Boot.Mode == want.Mode):
			return now, nil
		case err != nil:
			return nil, err
		case unreadable != nil:
			return nil, fmt.Errorf("reading the boot override back: %w", unreadable)
		case attempt == readBackAttempts:
			return nil, fmt.Errorf("the BMC accepted the boot override %s but reports %s", c.describe(want), c.describe(now.Boot.bootSource))
		}
		if err := pause(c.ctx, c.options.ConnectionRetryInterval); err != nil {
			return nil, fmt.Errorf("reading the boot override back: %w", err)
		}
	}
}

func (c *conn) describe(b bootSource) string {
	text := fmt.Sprintf("%s/%s", b.Target, b.Enabled)
	if b.Mode != "" {
		text += "/" + string(b.Mode)
	}
	return c.quote(text)
}
