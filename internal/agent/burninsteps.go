package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/agent/burnin"
	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/erase"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const (
	maxBurnInSeconds = 30 * 24 * 3600
	maxBurnInWorkers = 4096
	burnInPort       = "9000"
	// burnInReserve is left to the agent and the kernel while memory is tested.
	burnInReserve = 64 << 20
)

func (a *Agent) burnInSteps() []step {
	both := []proto.StepKind{proto.Clean, proto.Service}
	const timeout, workers = "Seconds to run; 86400.", "How many workers to run; one for each processor."
	return []step{
		a.burnInStep("burnin_cpu", "cpu", both, burnInCPU, map[string]string{"timeout": timeout, "cpu": workers}),
		a.burnInStep("burnin_memory", "vm", both, a.burnInMemory, map[string]string{
			"timeout": timeout, "vm": workers, "vm-bytes": "How much to test in all, as 512m or a share of the free memory; 98%.",
		}),
		a.burnInStep("burnin_gpu", "gpu", both, burnInGPUs, map[string]string{
			"timeout": timeout, "memory": "How much of each GPU's memory to use, in MB or as a share; 95%.",
			"count": "How many GPUs there must be; by default any number.", "install_dir": "The ramdisk's folder with gpu-burn; /opt/gpu-burn.",
		}),
		// It destroys data, so servicing does not have it.
		a.burnInStep("burnin_disk", "fio_disk", both[:1], a.burnInDisks, map[string]string{
			"loops": "How often to write and read each disk; 4.", "runtime": "Seconds to run, in place of loops.",
		}),
		a.burnInStep("burnin_network", "fio_network", both, a.burnInNetwork, map[string]string{
			"config":  "An object with role (writer or reader) and partner (the other machine's address).",
			"runtime": "Seconds for each direction; 21600.", "pairing_timeout": "Seconds to wait for the partner; 900.",
		}),
	}
}

// burnInStep makes a step whose arguments default to driver_info's agent_burnin_GROUP_NAME.
func (a *Agent) burnInStep(name, group string, kinds []proto.StepKind, run func(context.Context, *burnInCall) (any, error), args map[string]string) step {
	prefix, info := "agent_burnin_"+group+"_", map[string]proto.ArgInfo{}
	for arg, text := range args {
		info[arg] = proto.ArgInfo{Description: text + " Overrides driver_info's " + prefix + arg + "."}
	}
	return step{Step: proto.Step{Name: name, Abortable: true, ArgsInfo: info}, kinds: kinds, run: func(ctx context.Context, c stepCall) (any, error) {
		call := &burnInCall{node: c.node, prefix: prefix}
		if err := errors.Join(decode(c.args, &call.args), decode(c.node.DriverInfo, &call.info)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		result, err := run(ctx, call)
		if result != nil {
			shown, _ := json.Marshal(result)
			a.log.Info("burn-in ended", "step", name, "result", string(shown))
			if file := call.text("outputfile", ""); file != "" {
				a.journal.attach("burn-in/"+path.Base(path.Join("/", file)), shown)
			}
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		return result, err
	}}
}

// burnInCall reads a burn-in's settings, and keeps their errors.
type burnInCall struct {
	node       proto.Node
	prefix     string
	args, info map[string]json.RawMessage
	err        error
}

// text takes 60 and "60" alike, since command-line clients send strings.
func (c *burnInCall) text(name, fallback string) string {
	for _, raw := range []json.RawMessage{c.args[name], c.info[c.prefix+name]} {
		var text string
		if raw != nil && json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		if text = strings.TrimSpace(text); text != "" {
			return text
		}
	}
	return fallback
}

func (c *burnInCall) number(name string, fallback, least, most int) int {
	n, err := strconv.Atoi(c.text(name, strconv.Itoa(fallback)))
	if err != nil || n < least || n > most {
		c.err = errors.Join(c.err, fmt.Errorf("%s must be a whole number from %d to %d", name, least, most))
	}
	return n
}

func (c *burnInCall) seconds(name string, fallback, least int) time.Duration {
	return time.Duration(c.number(name, fallback, least, maxBurnInSeconds)) * time.Second
}

func (c *burnInCall) workers(name string) int {
	if n := c.number(name, 0, 0, maxBurnInWorkers); n > 0 {
		return n
	}
	return runtime.NumCPU()
}

func burnInCPU(ctx context.Context, c *burnInCall) (any, error) {
	workers, timeout := c.workers("cpu"), c.seconds("timeout", 86400, 1)
	if c.err != nil {
		return nil, c.err
	}
	return burnin.CPU(ctx, workers, timeout)
}

var gpuMemory = regexp.MustCompile(`^([1-9]\d{0,8}|([1-9]\d?|100)%)$`)

func burnInGPUs(ctx context.Context, c *burnInCall) (any, error) {
	test := burnin.GPU{
		Dir: c.text("install_dir", "/opt/gpu-burn"), Memory: c.text("memory", "95%"),
		Runtime: c.seconds("timeout", 86400, 1), Count: c.number("count", 0, 0, maxBurnInWorkers),
	}
	switch {
	case c.err != nil:
		return nil, c.err
	case !gpuMemory.MatchString(test.Memory):
		return nil, errors.New("memory must be a number of MB, or a share such as 95%")
	case !path.IsAbs(test.Dir):
		return nil, errors.New("install_dir must be an absolute path")
	}
	return test.Run(ctx)
}

func (a *Agent) burnInMemory(ctx context.Context, c *burnInCall) (any, error) {
	workers, timeout := c.workers("vm"), c.seconds("timeout", 86400, 1)
	size, err := memoryAmount(c.text("vm-bytes", "98%"), a.machine.AvailableMemory())
	if err := errors.Join(c.err, err); err != nil {
		return nil, err
	}
	return burnin.Memory(ctx, workers, size, timeout)
}

// memoryAmount reads an amount as stress-ng does.
func memoryAmount(text string, free int64) (int64, error) {
	text = strings.ToLower(text)
	digits := strings.TrimRight(text, "%bkmgt")
	unit, known := map[string]float64{"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40, "%": float64(free) / 100}[text[len(digits):]]
	n, err := strconv.ParseFloat(digits, 64)
	// The kernel's page tables take a 512th of what is mapped.
	most := float64(free - free/256 - burnInReserve)
	switch share := strings.HasSuffix(text, "%"); {
	case err != nil || !known || !(n > 0) || share && n > 100:
		return 0, errors.New("vm-bytes must be like 512m, 4g or 98%")
	case !share && n*unit > most:
		return 0, fmt.Errorf("vm-bytes is more than the %d MiB that can be spared", int64(max(0, most))>>20)
	}
	return int64(min(n*unit, most)), nil
}

// uncached is a disk whose reads come from the device.
type uncached struct{ *disk.Device }

func (d uncached) Sync() error {
	return errors.Join(d.Device.Sync(), unix.Fadvise(int(d.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func (a *Agent) burnInDisks(ctx context.Context, c *burnInCall) (any, error) {
	loops, limit := c.number("loops", 4, 1, 1000), c.seconds("runtime", 0, 0)
	var selfTest bool
	if boolean(&selfTest).Set(c.text("smart_test", "false")) != nil || selfTest {
		c.err = errors.Join(c.err, errors.New("smart_test is not supported; a hardware manager with smartctl can run self-tests"))
	}
	if c.err != nil {
		return nil, c.err
	}
	devices, err := a.openForBurnIn(ctx, c.node)
	for _, d := range devices {
		defer d.Close()
	}
	if err != nil {
		return nil, err
	}
	var total int64
	for _, d := range devices {
		if limit == 0 {
			total += d.Size * int64(loops)
		}
	}
	var done atomic.Int64
	var running sync.WaitGroup
	results, errs := make([]burnin.DiskResult, len(devices)), make([]error, len(devices))
	for i, d := range devices {
		running.Go(func() {
			results[i], errs[i] = burnin.Disk(ctx, uncached{d}, d.Size, loops, limit, func(n int64) {
				reportProgress(ctx, proto.Progress{Activity: "testing disks", Done: done.Add(n), Total: total})
			})
			if results[i].Name = d.Path; errs[i] != nil {
				errs[i] = fmt.Errorf("%s: %w", d.Path, errs[i])
			}
		})
	}
	running.Wait()
	return results, errors.Join(errs...)
}

// openForBurnIn opens the disks that an erase would write, before any is written.
func (a *Agent) openForBurnIn(ctx context.Context, node proto.Node) (devices []*disk.Device, err error) {
	policy, err := hardware.SkipPolicy(node)
	if err != nil {
		return nil, err
	}
	all, err := a.host.disks(ctx)
	if err != nil {
		return nil, err
	}
	if err := policy.CheckSkips(all); err != nil {
		return nil, err
	}
	for _, d := range hardware.Volumes(all) {
		if d.ReadOnly || policy.Excluded(d, all) != "" {
			continue
		}
		if a.settings.GuardShared {
			if err := erase.RefuseShared(d.Name); err != nil {
				return devices, err
			}
		}
		dev, err := a.host.guard().Open(d.Name)
		if err != nil {
			return devices, err
		}
		devices = append(devices, dev)
	}
	if len(devices) == 0 {
		return nil, errors.New("there is no disk to test")
	}
	return devices, nil
}

func (a *Agent) burnInNetwork(ctx context.Context, c *burnInCall) (_ any, err error) {
	var config struct{ Role, Partner string }
	if json.Unmarshal([]byte(c.text("config", "")), &config) != nil || config.Partner == "" || config.Role != "writer" && config.Role != "reader" {
		return nil, errors.New("config must be an object with role (writer or reader) and partner; pairing through a coordination service is not supported")
	}
	link := burnin.Link{Partner: config.Partner, Port: burnInPort, Runtime: c.seconds("runtime", 21600, 1), Patience: c.seconds("pairing_timeout", 900, 1)}
	if c.err != nil {
		return nil, c.err
	}
	if config.Role == "writer" {
		if link.Listener, err = net.Listen("tcp", net.JoinHostPort(a.settings.ListenHost, burnInPort)); err != nil {
			return nil, err
		}
	}
	return link.Run(ctx)
}
