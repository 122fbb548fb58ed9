package lab

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// A process is a running child whose output goes to a log file.
type process struct {
	cmd *exec.Cmd
	// ended is closed once the child is gone.
	ended chan struct{}
}

func startProcess(cmd *exec.Cmd, logPath string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own the child misses Ctrl-C, so the lab stops it in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", cmd.Path, err)
	}
	p := &process{cmd: cmd, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The outcome stays in cmd.ProcessState.
		close(p.ended)
	}()
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// kill sends SIGKILL and waits until the child is gone.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the child has ended.
	<-p.ended
}
