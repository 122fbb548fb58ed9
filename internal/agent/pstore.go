package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/agent/kmod"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

func (a *Agent) pstoreStep() step {
	return step{Step: proto.Step{Name: "erase_pstore", Abortable: true}, kinds: []proto.StepKind{proto.Clean}, run: a.erasePstore}
}

type pstoreResult struct {
	Removed int `json:"removed"`
}

// erasePstore removes the crash logs that earlier systems left in the firmware.
func (a *Agent) erasePstore(context.Context, stepCall) (any, error) {
	var result pstoreResult
	// A new mount reads the firmware again, and so shows whether the records really went.
	for _, verifying := range []bool{false, true} {
		err := a.host.withPstore(func(dir string) error {
			records, err := os.ReadDir(dir)
			if verifying && len(records) > 0 {
				return fmt.Errorf("%d records are still there", len(records))
			}
			for _, r := range records {
				err = errors.Join(err, os.Remove(filepath.Join(dir, r.Name())))
			}
			result.Removed += len(records)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("erase_pstore: %w", err)
		}
	}
	return result, nil
}

func (foreignHost) withPstore(func(string) error) error { return errNotRamdisk }

func (h *ramdiskHost) withPstore(use func(dir string) error) error {
	const dir = "/sys/fs/pstore"
	// The kernel takes one store. ACPI's is built in; without it, records go to UEFI variables.
	if backend, _ := os.ReadFile("/sys/module/pstore/parameters/backend"); len(backend) < 2 || backend[0] == '(' {
		if _, err := os.Stat("/sys/firmware/efi"); err == nil {
			if err := h.modules.Load("efi_pstore"); err != nil && !errors.Is(err, kmod.ErrUnknown) {
				return err
			}
		}
	}
	if err := unix.Mount("pstore", dir, "pstore", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount %s: %w", dir, err)
	}
	return errors.Join(use(dir), unix.Unmount(dir, 0))
}
