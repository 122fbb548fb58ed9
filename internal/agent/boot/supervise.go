package boot

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/unix"
)

// Supervise is process 1. It mounts the kernel's file systems, runs the agent,
// reaps orphans, and starts the agent again unless it ended with status 0,
// which it does only after a lockdown. It never returns: the kernel would panic.
func Supervise() {
	signal.Notify(make(chan os.Signal, 1)) // no signal may end init
	if err := prepare(); err != nil {
		say("%v", err)
	}
	delays := backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: 30 * time.Second}
	for {
		err := runAgent()
		if err == nil {
			break
		}
		pause := delays.NextBackOff()
		say("%v; starting it again in %v", err, pause)
		time.Sleep(pause)
	}
	say("the agent has stopped for good")
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); errors.Is(err, syscall.ECHILD) {
			time.Sleep(time.Minute)
		}
	}
}

func say(format string, args ...any) { fmt.Fprintf(os.Stderr, "ingot-init: "+format+"\n", args...) }

func prepare() error {
	var errs []error
	for _, m := range []struct{ kind, dir, options string }{
		{"proc", "/proc", ""}, {"sysfs", "/sys", ""}, {"devtmpfs", "/dev", ""},
		{"devpts", "/dev/pts", "mode=0620,ptmxmode=0666"}, {"tmpfs", "/run", "mode=0755"},
		{"securityfs", securityDir, ""},
	} {
		err := os.MkdirAll(m.dir, 0o755)
		if err == nil {
			err = unix.Mount(m.kind, m.dir, m.kind, unix.MS_NOSUID, m.options)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("mount %s: %w", m.dir, err))
		}
	}
	return errors.Join(append(errs,
		os.WriteFile("/proc/sys/kernel/modprobe", []byte(Modprobe), 0),
		unix.Sethostname([]byte("ingot-ramdisk")))...)
}

func runAgent() error {
	// The kernel passes init the parameters that it does not know; they are not flags.
	pid, err := syscall.ForkExec("/init", []string{"ingot-agent"}, &syscall.ProcAttr{
		Env: []string{"PATH=" + Path}, Files: []uintptr{0, 1, 2},
	})
	if err != nil {
		return fmt.Errorf("the agent did not start: %w", err)
	}
	for {
		var status syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return fmt.Errorf("wait for the agent: %w", err)
		case ended != pid:
		case status.Signaled():
			return fmt.Errorf("the agent was ended by a signal (%v)", status.Signal())
		case status.ExitStatus() != 0:
			return fmt.Errorf("the agent ended with status %d", status.ExitStatus())
		default:
			return nil
		}
	}
}
