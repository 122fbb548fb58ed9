package ipmi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// Boot options, from IPMI 2.0 table 28-14.
const (
	optionValidClearing = 3
	keepAfterTimeout    = 0x08

	optionBootFlags = 5
	flagValid       = 0x80
	flagPersistent  = 0x40
	flagEFI         = 0x20
	selectorMask    = 0x3c

	// supermicroUEFIDisk is a reserved selector that Supermicro's firmware needs.
	supermicroUEFIDisk = 0x24

	codeNoSuchOption types.CompletionCode = 0x80
)

var selectors = map[model.BootDevice]byte{
	model.BootPXE:   0x04,
	model.BootDisk:  0x08,
	model.BootSafe:  0x0c,
	model.BootCDROM: 0x14,
	model.BootSetup: 0x18,
}

// bootFlags is the first two bytes of the boot flags option.
type bootFlags struct{ flags, selector byte }

// newBootFlags takes a machine of unknown boot mode to be UEFI.
func newBootFlags(t *driver.Target, override driver.BootOverride) bootFlags {
	b := bootFlags{selector: selectors[override.Device]}
	if override.Device != "" {
		b.flags = flagValid
		if override.Persistent {
			b.flags |= flagPersistent
		}
	}
	if t.BootMode != model.BIOS {
		b.flags |= flagEFI
		if override.Device == model.BootDisk && strings.HasPrefix(strings.ToLower(t.Properties.Text("vendor")), "supermicro") {
			b.selector = supermicroUEFIDisk
		}
	}
	return b
}

func parseBootFlags(reply []byte) (bootFlags, error) {
	if len(reply) < 4 {
		return bootFlags{}, errShort(types.CommandGetSystemBootOptions)
	}
	if option := reply[1] & 0x7f; option != optionBootFlags {
		return bootFlags{}, fmt.Errorf("the BMC answered with boot option %d in place of the boot flags", option)
	}
	return bootFlags{reply[2] & (flagValid | flagPersistent | flagEFI), reply[3] & selectorMask}, nil
}

func (b bootFlags) device() model.BootDevice {
	if b.selector == supermicroUEFIDisk {
		return model.BootDisk
	}
	for device, selector := range selectors {
		if selector == b.selector {
			return device
		}
	}
	return ""
}

func (b bootFlags) override() driver.BootOverride {
	if b.flags&flagValid == 0 || b.device() == "" {
		return driver.BootOverride{}
	}
	return driver.BootOverride{Device: b.device(), Persistent: b.flags&flagPersistent != 0}
}

func readBootFlags(ctx context.Context, s *session) (bootFlags, error) {
	reply, err := s.ask(ctx, types.CommandGetSystemBootOptions, optionBootFlags, 0, 0)
	if err != nil {
		return bootFlags{}, err
	}
	return parseBootFlags(reply)
}

// BootDevices implements driver.BootSelector. IPMI cannot ask the BMC.
func (d *Driver) BootDevices(_ context.Context, t *driver.Target) ([]model.BootDevice, error) {
	if err := d.Validate(t); err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(selectors)), nil
}

// BootDevice implements driver.BootSelector.
func (d *Driver) BootDevice(ctx context.Context, t *driver.Target) (driver.BootOverride, error) {
	b, err := call(ctx, d, t, readBootFlags)
	return b.override(), err
}

// SetBootDevice implements driver.BootSelector. An empty device clears the
// override.
func (d *Driver) SetBootDevice(ctx context.Context, t *driver.Target, override driver.BootOverride) error {
	if _, ok := selectors[override.Device]; !ok && override.Device != "" {
		return model.Unsupported.Errorf("IPMI has no boot device %q", override.Device)
	}
	return d.do(ctx, t, func(ctx context.Context, s *session) error {
		if !s.settings.forceBootDevice || !override.Persistent {
			return s.setBootFlags(ctx, t, override)
		}
		once := driver.BootOverride{Device: override.Device}
		return cmp.Or(s.setBootFlags(ctx, t, once), driver.ErrBootsOnce)
	})
}

func (s *session) setBootFlags(ctx context.Context, t *driver.Target, override driver.BootOverride) error {
	want := newBootFlags(t, override)
	if s.settings.disableBootTimeout && override.Device != "" {
		err := s.order(ctx, types.CommandSetSystemBootOptions, optionValidClearing, keepAfterTimeout)
		if err != nil && !hasCode(err, codeNoSuchOption) {
			return fmt.Errorf("turning off the boot timeout (ipmi_disable_boot_timeout=false skips this): %w", err)
		}
	}
	// Mode, persistence and device go in one request, or BMCs lose one of them.
	err := s.order(ctx, types.CommandSetSystemBootOptions, optionBootFlags, want.flags, want.selector, 0, 0, 0)
	if err != nil && !unanswered(err) {
		return err
	}
	got, unreadable := readBootFlags(ctx, s)
	switch {
	case unreadable == nil && got == want:
		return nil
	case err != nil:
		return err
	case unreadable != nil:
		return fmt.Errorf("reading the boot device back: %w", unreadable)
	case got.device() != override.Device && got.override() != override:
		return fmt.Errorf("the BMC accepted the boot device %q but reports %q", override.Device, got.device())
	}
	// Some BMCs, ipmi_sim among them, report the device but never its flags.
	return nil
}
