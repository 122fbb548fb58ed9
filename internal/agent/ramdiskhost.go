package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/agent/boot"
	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/kmod"
	"github.com/ingot-metal/ingot/internal/agent/network"
	"github.com/ingot-metal/ingot/internal/agent/rescue"
)

// settleLimit is how much longer than the quiet time devices may keep appearing.
const settleLimit = 5 * time.Minute

// ramdiskHost is a machine that booted Ingot's ramdisk.
type ramdiskHost struct {
	machine hardware.Machine
	quiet   time.Duration
	log     *slog.Logger
	// These stay nil in an agent that only finishes a lockdown.
	modules *kmod.Loader
	devices *kmod.Watcher
	network *network.Manager
}

// start loads drivers and brings the network up, both in the background.
func (h *ramdiskHost) start(ctx context.Context, s Settings) (err error) {
	if h.modules, err = kmod.NewLoader(boot.KernelParams()); err != nil {
		return err
	}
	if h.devices, err = kmod.Watch(h.modules, h.log); err != nil {
		return err
	}
	// Drivers, sd_mod among them, load by the aliases of devices. This one has no device.
	if _, err := os.Stat("/sys/firmware/efi"); err == nil {
		h.devices.Want("efivarfs")
	}
	h.network = network.Start(ctx, s.BootMAC, s.VLANs, h.log)
	return nil
}

func (h *ramdiskHost) guard() disk.Guard               { return disk.Guard{Ramdisk: true} }
func (h *ramdiskHost) addressChanged() <-chan struct{} { return h.network.Bound }
func (h *ramdiskHost) owned() error                    { return nil }

func (h *ramdiskHost) settle(ctx context.Context) error {
	deadline := time.Now().Add(h.quiet + settleLimit)
	for h.devices.Quiet() <= h.quiet || h.machine.ControllersStarting() {
		if time.Now().After(deadline) {
			return fmt.Errorf("drivers are still finding devices after %v, so the list of disks cannot be trusted", settleLimit)
		}
		if pause(ctx, 100*time.Millisecond, nil); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (h *ramdiskHost) disks(ctx context.Context) ([]hardware.Disk, error) {
	if err := h.settle(ctx); err != nil {
		return nil, err
	}
	return h.machine.Disks()
}

func (h *ramdiskHost) sync() error {
	unix.Sync()
	disks, err := h.machine.Disks()
	errs := []error{err}
	for _, d := range disks {
		if d.Size > 0 && !d.ReadOnly && !d.VirtualMedia {
			errs = append(errs, h.flush(d.Name))
		}
	}
	return errors.Join(errs...)
}

// flush forgives a disk that holds nothing of this boot, such as a dead spare.
func (h *ramdiskHost) flush(path string) error {
	err := flush([]string{path})
	if err != nil && h.machine.Unwritten(path) {
		h.log.Warn("a disk did not flush, but nothing was written to it", "disk", path, "error", err)
		return nil
	}
	return err
}

// setClock lets certificates of image servers be checked on a machine whose
// clock is wrong. The hardware clock is left alone.
func (h *ramdiskHost) setClock(now time.Time) {
	if skew := time.Since(now); skew.Abs() > time.Minute {
		at := unix.NsecToTimeval(now.UnixNano())
		h.log.Info("setting the clock", "skew", skew.Round(time.Second), "error", unix.Settimeofday(&at))
	}
}

func (h *ramdiskHost) logs() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range []string{"cmdline", "meminfo", "modules", "mounts", "partitions", "cpuinfo", "mdstat", "interrupts"} {
		files[name], _ = os.ReadFile("/proc/" + name)
	}
	dmesg := make([]byte, maxLog)
	if n, err := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, dmesg); err == nil {
		files["dmesg"] = dmesg[:n]
	}
	return files
}

func (h *ramdiskHost) rescue(s state) error {
	// Busybox's mount tries only the file systems that the kernel already has.
	for _, name := range []string{"ext4", "xfs", "vfat", "isofs"} {
		if err := h.modules.Load(name); err != nil && !errors.Is(err, kmod.ErrUnknown) {
			return err
		}
	}
	listener, err := net.Listen("tcp", ":22")
	if err != nil {
		return err
	}
	if err := (rescue.Server{Hash: s.RescueHash, HostKey: s.HostKey, Shell: "/bin/sh", Home: "/root", Log: h.log}).Start(listener); err != nil {
		return errors.Join(err, listener.Close())
	}
	// Neutron now moves the machine to the tenant's network.
	h.network.ExpectMove()
	return nil
}

// lockdown does every part even if one fails: the links must go down regardless.
func (h *ramdiskHost) lockdown() error {
	errs := []error{h.sync(), os.WriteFile("/proc/sys/vm/drop_caches", []byte("3"), 0)}
	if h.network != nil {
		h.network.Stop()
	}
	return errors.Join(append(errs, network.AllDown())...)
}
