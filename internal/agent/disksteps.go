package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/erase"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/image"
	"github.com/ingot-metal/ingot/internal/agentproto"
)

// memoryReserve is left to the agent and the kernel while an image is staged.
const memoryReserve = 96 << 20

// eraseResult is the result of both erase steps.
type eraseResult struct {
	Disks []erase.Outcome `json:"disks"`
}

func (a *Agent) eraser(node agentproto.Node) (erase.Eraser, error) {
	e := erase.Eraser{Disks: a.host.disks, Guard: a.host.guard(), Settings: erase.DefaultSettings(), WipeShared: !a.settings.GuardShared, Log: a.log}
	if err := decode(node.DriverInternalInfo, &e.Settings); err != nil {
		return e, fmt.Errorf("invalid erase settings in driver_internal_info: %w", err)
	}
	var err error
	e.Policy, err = hardware.SkipPolicy(node)
	return e, err
}

func (a *Agent) eraseMetadata(ctx context.Context, c stepCall) (any, error) {
	return a.erase(ctx, c.node, erase.Eraser.Metadata)
}

func (a *Agent) eraseDevices(ctx context.Context, c stepCall) (any, error) {
	return a.erase(ctx, c.node, erase.Eraser.Data)
}

func (a *Agent) erase(ctx context.Context, node agentproto.Node, how func(erase.Eraser, context.Context) ([]erase.Outcome, error)) (any, error) {
	e, err := a.eraser(node)
	if err != nil {
		return nil, err
	}
	outcomes, err := how(e, ctx)
	if err != nil {
		return nil, err
	}
	if unseen := a.machine.DriverlessControllers(); e.Guard.Ramdisk && len(unseen) > 0 && !a.settings.IgnoreDriverless {
		return nil, fmt.Errorf("no driver serves the storage controller %s, so any disks behind it were not erased; if it has none, boot the agent with ingot-ignore-driverless=true",
			strings.Join(unseen, ", "))
	}
	return eraseResult{outcomes}, nil
}

func (a *Agent) writeImage(ctx context.Context, c stepCall) (any, error) {
	var args agentproto.WriteImageArgs
	if err := decode(c.args, &args); err != nil {
		return nil, fmt.Errorf("invalid arguments: %w", err)
	}
	if len(args.Image.URLs) == 0 {
		return nil, errors.New("write_image needs image_info with at least one URL")
	}
	root, err := a.rootDisk(ctx, c.node)
	if err != nil {
		return nil, err
	}
	dev, err := a.host.guard().Open(root.Name)
	if err != nil {
		return nil, err
	}
	defer dev.Close()
	config := a.state.get().Config
	return image.Writer{
		Client:      &http.Client{Transport: a.client, CheckRedirect: checkRedirect},
		IdleTimeout: time.Minute,
		RetryPause:  time.Second,
		AllowMD5:    config.MD5Enabled,
		Formats:     config.PermittedFormats,
		Memory:      a.machine.AvailableMemory() - memoryReserve,
		Log:         a.log,
	}.Write(ctx, dev, args)
}

// checkRedirect drops Referer, which would hand a signed URL to the next host.
func checkRedirect(req *http.Request, via []*http.Request) error {
	req.Header.Del("Referer")
	if len(via) > 10 {
		return errors.New("more than 10 redirects")
	}
	return nil
}

// rootDisk gives a late disk time to appear.
func (a *Agent) rootDisk(ctx context.Context, node agentproto.Node) (hardware.Disk, error) {
	policy, err := hardware.RootPolicy(node)
	if err != nil {
		return hardware.Disk{}, err
	}
	for {
		disks, err := a.host.disks(ctx)
		if err != nil {
			return hardware.Disk{}, err
		}
		root, err := policy.RootDisk(disks)
		if err == nil && !policy.Hinted() && a.settings.GuardShared {
			return root, erase.RefuseShared(root.Name) // nobody chose this disk
		}
		if !errors.Is(err, hardware.ErrNoRootDisk) || ctx.Err() != nil || time.Since(a.started) >= time.Duration(a.settings.RootWaitSeconds)*time.Second {
			return root, err
		}
		pause(ctx, time.Second, nil)
	}
}
