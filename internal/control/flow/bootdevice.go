package flow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// bootFromPayload makes the next boot load the node's payload, if it has one. It
// runs just before the machine starts.
func (j *job) bootFromPayload(ctx context.Context) error {
	boot := j.Node.Boot
	if boot.Payload == (model.Payload{}) {
		if err := j.checkInstanceMayStart(); err != nil {
			return err
		}
		if err := j.releaseMedium(ctx); err != nil {
			return err
		}
		return j.setBootDevice(ctx, boot.Renew, true)
	}
	device, err := j.attach(ctx, boot.Payload)
	if err != nil {
		return err
	}
	return j.chooseBootDevice(ctx, device, !boot.InRamdisk)
}

// forcedPersistence reads driver_info.force_persistent_boot_device. It returns
// nil if that leaves the choice to Ingot.
func forcedPersistence(info model.Object) (*bool, error) {
	const key = "force_persistent_boot_device"
	switch strings.ToLower(info.Text(key)) {
	case "", "default":
		return nil, nil
	case "always":
		return new(true), nil
	case "never":
		return new(false), nil
	}
	// It was a boolean once, of which only true had an effect.
	switch on, err := info.Bool(key, false); {
	case err != nil:
		return nil, model.Invalid.Errorf("driver_info.%s must be Always, Never or Default", key)
	case on:
		return new(true), nil
	}
	return nil, nil
}

// chooseBootDevice sets a device for as long as usual, unless the node says otherwise.
func (j *job) chooseBootDevice(ctx context.Context, device model.BootDevice, persistent bool) error {
	forced, err := forcedPersistence(j.machine.Target.Info)
	switch {
	case err != nil:
		return err
	case forced == nil:
		return j.setBootDevice(ctx, device, persistent)
	case persistent && !*forced && j.Op.Work == lifecycle.PowerWork:
		// The instance has had its one boot. An installer must not run again.
		return nil
	}
	return j.setBootDevice(ctx, device, *forced)
}

func (j *job) attach(ctx context.Context, payload model.Payload) (model.BootDevice, error) {
	b, err := booter(j.machine)
	if err != nil {
		return "", err
	}
	if images, ok := b.(driver.ImageBooter); ok {
		url, err := j.imageURL(payload)
		if err != nil {
			return "", err
		}
		return images.Insert(ctx, j.machine.Target, url)
	}
	device, err := b.Attach(ctx, j.machine.Target, payload)
	selector, selects := machine.Has[driver.BootSelector](j.machine, model.ManagementInterface)
	if err != nil || device != model.BootHTTP || !selects {
		return device, err
	}
	// Most BMCs know only "the network", and the firmware's settings choose the protocol.
	offered, err := selector.BootDevices(ctx, j.machine.Target)
	if !slices.Contains(offered, device) {
		device = model.BootPXE
	}
	return device, err
}

// externalURLKey names, in driver_info, the URL by which this node's BMC reaches the boot service.
const externalURLKey = "external_http_url"

func (j *job) imageURL(payload model.Payload) (string, error) {
	if isURL(payload.ISO) {
		return payload.ISO, nil
	}
	if payload.Keys == "" || j.Config.Netboot.ExternalURL == "" {
		return "", model.Invalid.Errorf("there is no ISO to boot: the node's boot interface or the server's boot address has changed")
	}
	keys, err := j.Store.OpenMediumKeys(j.Node.UUID, payload.Keys)
	if err != nil {
		return "", err
	}
	j.Conceal(keys.URL)
	base := cmp.Or(j.machine.Target.Info.Text(externalURLKey), j.Config.Netboot.ExternalURL)
	return strings.TrimRight(base, "/") + netboot.MediumPath(j.Node.UUID, keys.URL), nil
}

// setBootDevice remembers a lasting device that the BMC will forget.
func (j *job) setBootDevice(ctx context.Context, device model.BootDevice, persistent bool) error {
	err := j.machine.SetBootDevice(ctx, device, persistent)
	var renew model.BootDevice
	if errors.Is(err, driver.ErrBootsOnce) {
		renew, err = device, nil
	}
	if err == nil && renew != j.Node.Boot.Renew {
		j.Update(func(n *model.Node) { n.Boot.Renew = renew })
	}
	return err
}

// bootFromDisk makes every boot from now on load the instance on the disk.
func (j *job) bootFromDisk(ctx context.Context) error {
	device, err := j.withdrawPayload(ctx, j.Node.Agent.Ready())
	if err != nil {
		return err
	}
	if j.machine.Target.BootMode == model.UEFI && j.machine.Quirks().KeepUEFIBootOrder {
		return nil
	}
	return j.chooseBootDevice(ctx, device, true)
}

// withdrawPayload takes any payload out of the boot path, and returns the
// device that holds the instance. An ISO that Ingot built has been read into
// memory. A system may run from any other, which stays in its drive meanwhile.
func (j *job) withdrawPayload(ctx context.Context, running bool) (model.BootDevice, error) {
	inUse := j.Node.Boot.InUse
	if j.Node.Boot.Payload.ISO != "" {
		inUse = j.Node.Boot.Payload
	}
	if running && inUse.ISO != "" {
		j.Update(func(n *model.Node) { n.Boot.Payload, n.Boot.InUse, n.Boot.Renew = model.Payload{}, inUse, "" })
		return model.BootDisk, nil
	}
	j.Update(func(n *model.Node) { n.Boot.Payload, n.Boot.InUse, n.Boot.Renew = model.Payload{}, model.Payload{}, "" })
	b, err := booter(j.machine)
	if err != nil {
		return "", err
	}
	return b.Detach(ctx, j.machine.Target)
}

// releaseMedium ejects the ISO of a system that has stopped, or is about to.
func (j *job) releaseMedium(ctx context.Context) error {
	if j.Node.Boot.InUse.ISO == "" {
		return nil
	}
	_, err := j.withdrawPayload(ctx, false)
	return err
}
