// Package erase destroys the data, or only the signatures, on a machine's disks.
package erase

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agentproto"
)

// Method is how a disk was erased.
type Method string

// The methods.
const (
	NVMeCrypto   Method = "nvme-format-crypto"
	NVMeUserData Method = "nvme-format-user-data"
	Overwrite    Method = "overwrite"
	Metadata     Method = "metadata"
	Skipped      Method = "skipped"
)

// maxPasses is above any standard's count; more is taken for a mistake.
const maxPasses = 100

// Outcome is what was done to one disk.
type Outcome struct {
	Name   string `json:"name"`
	Serial string `json:"serial"`
	Model  string `json:"model"`
	Size   int64  `json:"size"`
	Method Method `json:"method"`
	// Reason says why the disk was skipped, or overwritten rather than erased by its firmware.
	Reason       string `json:"reason,omitempty"`
	RandomPasses int    `json:"random_passes,omitempty"`
	Zeroized     bool   `json:"zeroized,omitempty"`
	// Samples is how many places were read back after a full erase.
	Samples int `json:"verified_samples,omitempty"`
}

// DefaultSettings apply to the keys that the server leaves out.
func DefaultSettings() agentproto.EraseSettings {
	return agentproto.EraseSettings{RandomPasses: 1, Zeroize: true, NVMeSecureErase: true, ATASecureErase: true}
}

// Eraser erases the disks of one machine.
type Eraser struct {
	// Disks lists the disks once they have settled.
	Disks    func(context.Context) ([]hardware.Disk, error)
	Guard    disk.Guard
	Policy   hardware.Policy
	Settings agentproto.EraseSettings
	// WipeShared turns off the guard for cluster file systems.
	WipeShared bool
	Log        *slog.Logger
}

type method func(context.Context, *disk.Device, hardware.Disk, *Outcome) error

// Data erases every disk in full. Any disk that fails is an error.
func (e Eraser) Data(ctx context.Context) ([]Outcome, error) {
	if n := e.Settings.RandomPasses; n < 0 || n > maxPasses {
		return nil, fmt.Errorf("agent_erase_devices_iterations is %d; it must be 0 to %d", n, maxPasses)
	}
	return e.all(ctx, e.Settings.SkipReadOnly, func(ctx context.Context, dev *disk.Device, d hardware.Disk, out *Outcome) error {
		var admin nvmeAdmin
		if d.Transport == "nvme" {
			admin = nvmeDevice{dev}
		}
		return e.data(ctx, dev, admin, d.Transport, out)
	})
}

// Metadata destroys partition tables and signatures, and leaves the data.
func (e Eraser) Metadata(ctx context.Context) ([]Outcome, error) {
	return e.all(ctx, true, func(ctx context.Context, dev *disk.Device, _ hardware.Disk, out *Outcome) error {
		out.Method = Metadata
		return dev.WipeSignatures(ctx)
	})
}

// all goes on until a fresh listing shows no disk that it has not handled.
func (e Eraser) all(ctx context.Context, skipReadOnly bool, erase method) ([]Outcome, error) {
	var outcomes []Outcome
	for {
		disks, err := e.Disks(ctx)
		if err != nil {
			return nil, err
		}
		if err := e.Policy.CheckSkips(disks); err != nil {
			return nil, err
		}
		var targets []hardware.Disk
		for _, d := range disks {
			if slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Name == d.Name && o.Serial == d.Serial && o.Size == d.Size }) {
				continue
			}
			reason := e.Policy.Excluded(d, disks)
			if reason == "" && d.ReadOnly && skipReadOnly {
				reason = "it is read-only"
			}
			if reason == "" {
				targets = append(targets, d)
				continue
			}
			e.Log.Info("skipping a disk", "disk", d.Name, "reason", reason)
			out := outcomeOf(d)
			out.Method, out.Reason = Skipped, reason
			outcomes = append(outcomes, out)
		}
		if !slices.ContainsFunc(disks, func(d hardware.Disk) bool { return d.Size > 0 && !d.VirtualMedia }) {
			return nil, errors.New("no disks found, so nothing was erased")
		}
		if len(targets) == 0 {
			return outcomes, nil
		}
		done, err := e.batch(ctx, targets, erase)
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, done...)
	}
}

func outcomeOf(d hardware.Disk) Outcome {
	return Outcome{Name: d.Name, Serial: d.Serial, Model: d.Model, Size: d.Size}
}

func (e Eraser) batch(ctx context.Context, targets []hardware.Disk, erase method) ([]Outcome, error) {
	// Every guard is checked before the first write.
	for _, d := range targets {
		if err := e.check(d); err != nil {
			return nil, err
		}
	}
	outcomes, errs := make([]Outcome, len(targets)), make([]error, len(targets))
	var group errgroup.Group
	if e.Settings.Concurrency > 0 {
		group.SetLimit(e.Settings.Concurrency)
	}
	for first, d := range targets {
		if slices.ContainsFunc(targets[:first], d.SameVolume) {
			continue
		}
		// Paths to one volume take turns, or they would spoil each other's
		// verification. Each is erased, as faulty disks can share a name.
		group.Go(func() error {
			for i, path := range targets {
				if i == first || d.SameVolume(path) {
					outcomes[i] = outcomeOf(path)
					errs[i] = e.one(ctx, path, erase, &outcomes[i])
				}
			}
			return nil
		})
	}
	return outcomes, errors.Join(append(errs, group.Wait())...)
}

func (e Eraser) check(d hardware.Disk) error {
	if d.ReadOnly {
		return fmt.Errorf("%s is read-only and cannot be erased; list it in skip_block_devices, or set agent_erase_skip_read_only", d.Name)
	}
	if e.WipeShared {
		return nil
	}
	return RefuseShared(d.Name)
}

// RefuseShared fails if the disk holds a cluster file system.
func RefuseShared(path string) error {
	dev, err := disk.OpenReadOnly(path)
	if err != nil {
		return err
	}
	defer dev.Close()
	kind, err := dev.SharedFileSystem()
	if kind != "" {
		return fmt.Errorf("%s holds %s, which other machines may be using; list it in skip_block_devices, or boot the agent with ipa-guard-special-filesystems=false", path, kind)
	}
	return err
}

func (e Eraser) one(ctx context.Context, d hardware.Disk, erase method, out *Outcome) error {
	dev, err := e.Guard.Open(d.Name)
	if err != nil {
		return err
	}
	defer dev.Close()
	if dev.Size != d.Size {
		return fmt.Errorf("%s changed its size from %d to %d bytes", d.Name, d.Size, dev.Size)
	}
	if err := erase(ctx, dev, d, out); err != nil {
		return fmt.Errorf("erase %s (serial %q): %w", d.Name, d.Serial, err)
	}
	e.Log.Info("erased a disk", "disk", d.Name, "method", out.Method)
	return nil
}

// data prefers the drive's own erase, which also reaches its spare blocks.
func (e Eraser) data(ctx context.Context, dev *disk.Device, admin nvmeAdmin, transport string, out *Outcome) error {
	switch {
	case admin != nil && e.Settings.NVMeSecureErase:
		e.Log.Info("formatting", "disk", dev.Path)
		err := formatNVMe(dev, admin, out)
		if err == nil {
			return nil
		}
		if !errors.Is(err, errCannotFormat) && !e.Settings.ContinueIfSecureFails {
			return fmt.Errorf("secure erase failed, and continue_if_disk_secure_erase_fails is off: %w", err)
		}
		out.Reason = err.Error()
	case admin != nil:
		out.Reason = "NVMe secure erase is turned off"
	case transport == "sata" && e.Settings.ATASecureErase:
		out.Reason = "this agent does not support ATA secure erase"
	}
	return e.overwrite(ctx, dev, out)
}
