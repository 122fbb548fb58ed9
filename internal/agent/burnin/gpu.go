package burnin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// gpuGrace is how much longer than asked gpu-burn may take to start and stop.
const gpuGrace = 10 * time.Minute

// GPU runs gpu-burn, which needs NVIDIA's driver and so cannot be built in.
type GPU struct {
	// Dir holds the program gpu_burn and its kernel.
	Dir string
	// Memory is a share such as 95%, or a number of MB.
	Memory  string
	Runtime time.Duration
	// Count is how many GPUs the machine must have, or 0 for any number.
	Count int
}

// GPUResult says how many GPUs passed.
type GPUResult struct {
	GPUs int `json:"gpus"`
}

var gpuVerdict = regexp.MustCompile(`^GPU (\d+): (OK|FAULTY)$`)

// Run goes by what gpu-burn prints, since it exits with 0 for a faulty GPU too,
// and calls one that has died OK.
func (g GPU) Run(ctx context.Context) (result GPUResult, err error) {
	if err := g.checkCount(ctx); err != nil {
		return result, err
	}
	var faulty []string
	died := false
	err = g.run(ctx, g.Runtime+gpuGrace, []string{"-m", g.Memory, strconv.Itoa(int(g.Runtime.Seconds()))}, func(line string) {
		died = died || strings.Contains(line, "(DIED!)")
		switch verdict := gpuVerdict.FindStringSubmatch(line); {
		case verdict == nil:
		case verdict[2] == "OK":
			result.GPUs++
		default:
			faulty = append(faulty, verdict[1])
		}
	})
	switch {
	case err != nil:
		return result, err
	case faulty != nil:
		return result, fmt.Errorf("GPU %s gave wrong results", strings.Join(faulty, ", "))
	case died:
		return result, errors.New("a GPU stopped working under load")
	case result.GPUs < max(g.Count, 1):
		return result, fmt.Errorf("gpu-burn gave a verdict on only %d GPUs", result.GPUs)
	}
	return result, nil
}

func (g GPU) checkCount(ctx context.Context) error {
	if g.Count == 0 {
		return nil
	}
	found := 0
	err := g.run(ctx, gpuGrace, []string{"-l"}, func(line string) {
		if strings.HasPrefix(line, "ID") {
			found++
		}
	})
	if err == nil && found != g.Count {
		return fmt.Errorf("the machine has %d GPUs, and should have %d", found, g.Count)
	}
	return err
}

// run gives see each line of output. When it ends, so does all that gpu-burn started.
func (g GPU) run(ctx context.Context, limit time.Duration, args []string, see func(line string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gpu-burn did not end within %v", limit))
	defer cancel()
	output, input := io.Pipe()
	defer output.Close()
	cmd := exec.CommandContext(ctx, filepath.Join(g.Dir, "gpu_burn"), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.Dir, input, input
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	killGroup := func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Cancel, cmd.WaitDelay = killGroup, 2*time.Second
	if err := cmd.Start(); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s cannot be run: add gpu-burn, with its libraries and NVIDIA's driver, to the ramdisk", cmd.Path)
	} else if err != nil {
		return err
	}
	go func() {
		err := cmd.Wait()
		_ = killGroup() // fails if nothing is left
		input.CloseWithError(err)
	}()
	lines, last := bufio.NewScanner(output), ""
	lines.Split(scanRedrawnLines)
	for lines.Scan() {
		if line := strings.TrimSpace(lines.Text()); line != "" {
			see(line)
			last = line
		}
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case lines.Err() != nil:
		return fmt.Errorf("gpu-burn: %w: %.200q", lines.Err(), last)
	}
	return nil
}

// scanRedrawnLines also ends a line at a carriage return, by which progress is shown.
func scanRedrawnLines(data []byte, atEOF bool) (int, []byte, error) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}
