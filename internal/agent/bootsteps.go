package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/agent/bootloader"
	"github.com/ingot-metal/ingot/internal/agent/efi"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/agent/raid"
)

const (
	powerOff = unix.LINUX_REBOOT_CMD_POWER_OFF
	restart  = unix.LINUX_REBOOT_CMD_RESTART

	maxPatterns, maxPatternSize = 100, 1000
)

var errForeignBoot = errors.New("this agent is not running in Ingot's ramdisk, so it leaves the machine's power, kernel and firmware alone")

func (a *Agent) nvramSteps() []step {
	return []step{{Step: proto.Step{Name: "clean_uefi_nvram", Abortable: true, ArgsInfo: map[string]proto.ArgInfo{
		"match_patterns": {Description: `Regular expressions; a boot entry whose device path matches one is deleted. The default is ["^HD\\(", "shim.*\\.efi", "grub.*\\.efi"].`},
	}}, kinds: []proto.StepKind{proto.Clean, proto.Deploy}, run: a.cleanNVRAM}}
}

func (a *Agent) underUEFI() bool {
	_, err := os.Stat(filepath.Join(a.machine.Root, "sys/firmware/efi"))
	return err == nil
}

func (a *Agent) loadModule(name string) error {
	h, own := a.host.(*ramdiskHost)
	if !own {
		return errForeignBoot
	}
	return h.modules.Load(name)
}

// nvram returns nil on a machine that was booted by a BIOS.
func (a *Agent) nvram() (*efi.NVRAM, error) {
	if a.host.owned() != nil {
		return nil, errForeignBoot
	} else if !a.underUEFI() {
		return nil, nil
	}
	variables, err := efi.Mount()
	return &variables, err
}

func (a *Agent) cleanNVRAM(_ context.Context, c stepCall) (any, error) {
	args := struct {
		Patterns []string `json:"match_patterns"`
	}{}
	if decode(c.args, &args) != nil || len(args.Patterns) > maxPatterns {
		return nil, fmt.Errorf("match_patterns must be a list of at most %d strings", maxPatterns)
	}
	if args.Patterns == nil {
		args.Patterns = []string{`^HD\(`, `shim.*\.efi`, `grub.*\.efi`}
	}
	var patterns []*regexp.Regexp
	for _, text := range args.Patterns {
		if len(text) > maxPatternSize {
			return nil, fmt.Errorf("match_patterns: one is longer than %d bytes", maxPatternSize)
		}
		pattern, err := regexp.Compile("(?i)" + text)
		if err != nil {
			return nil, fmt.Errorf("match_patterns: %w", err)
		}
		patterns = append(patterns, pattern)
	}
	variables, err := a.nvram()
	if err != nil {
		return nil, err
	} else if variables == nil {
		return nil, errors.New("the machine was booted by a BIOS, so its UEFI boot entries cannot be reached")
	}
	removed, err := variables.Remove(func(e efi.Entry) bool {
		return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(e.Path) })
	})
	if err != nil {
		return nil, err
	}
	return map[string][]efi.Entry{"removed": append([]efi.Entry{}, removed...)}, nil
}

func (a *Agent) installBootloader(ctx context.Context, raw json.RawMessage) (any, error) {
	var p proto.BootloaderParams
	if err := decode(raw, &p); err != nil {
		return nil, fmt.Errorf("invalid parameters: %w", err)
	}
	if a.deployment.installed == "" {
		done, err := a.install(ctx, p)
		if err != nil {
			return nil, err
		}
		a.log.Info("the image can boot", "how", done)
		a.deployment.installed = done
	}
	return sentence{"install_bootloader: " + a.deployment.installed}, nil
}

func (a *Agent) install(ctx context.Context, p proto.BootloaderParams) (string, error) {
	variables, err := a.nvram()
	if err != nil {
		return "", err
	}
	to := a.deployment.place
	if to == (place{}) {
		if to, err = a.findImage(ctx); err != nil {
			return "", err
		}
	}
	request := bootloader.Request{Disk: to.disk, Array: to.array, UEFI: p.BootMode == "uefi"}
	if p.RootUUID != nil {
		request.RootUUID = *p.RootUUID
	}
	return bootloader.Installer{
		Guard: a.host.guard(), Load: a.loadModule, NVRAM: variables, RunImageCode: a.state.get().Config.RunImageCode,
	}.Install(ctx, request)
}

// findImage serves an agent that was restarted after it wrote the image. Lookup
// does not tell the node's RAID, so an array could be mistaken for its disk.
func (a *Agent) findImage(ctx context.Context) (place, error) {
	node, err := a.currentNode(ctx)
	if err != nil {
		return place{}, err
	}
	found, err := a.rootPlace(ctx, node)
	if err != nil || found.array != nil {
		return found, err
	}
	arrays, err := raid.Scan([]string{found.disk})
	if err == nil && len(arrays) > 0 {
		err = fmt.Errorf("the agent was restarted after it wrote the image, and cannot tell whether %s or an array on it holds it; deploy again", found.disk)
	}
	return found, err
}

// shutDown flushes the disks, and gives the reply time to leave.
func (a *Agent) shutDown(how int) func(context.Context, json.RawMessage) (any, error) {
	return func(ctx context.Context, _ json.RawMessage) (any, error) {
		if a.host.owned() != nil {
			return nil, errForeignBoot
		}
		if err := a.host.sync(); err != nil {
			return nil, err
		}
		pause(ctx, time.Second, nil)
		return nil, unix.Reboot(how)
	}
}
