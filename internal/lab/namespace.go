package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
)

// isolatedVariable tells the second copy of a program that it is inside.
const isolatedVariable = "INGOT_LAB_ISOLATED"

// Isolated reports whether this process was started by Isolate.
func Isolated() bool { return os.Getenv(isolatedVariable) != "" && os.Getpid() == 1 }

// Isolate runs this program again, with the same arguments and the variables
// in env added, in network and PID namespaces of its own. It returns that
// copy's exit status. The copy gets files as descriptors 3 and up.
//
// The copy is the first process of its PID namespace, so the kernel kills all
// that it started when it ends, however it ends. It dies with this process.
func Isolate(env []string, files ...*os.File) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	// The parent-death signal follows the thread that forked, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)

	var cmd *exec.Cmd
	for _, attributes := range namespaceChoices() {
		cmd = exec.Command(self, os.Args[1:]...)
		cmd.Env = append(append(os.Environ(), isolatedVariable+"=1"), env...)
		cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdout, os.Stderr, files
		cmd.SysProcAttr = attributes
		if err = cmd.Start(); err == nil {
			break
		}
	}
	if err != nil {
		return 0, fmt.Errorf("making a private network, which needs root or unprivileged user namespaces: %w", err)
	}

	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			_ = cmd.Process.Signal(s) // It fails only if the copy has just ended.
		case err := <-ended:
			var exit *exec.ExitError
			if errors.As(err, &exit) && exit.Exited() {
				return exit.ExitCode(), nil
			}
			return 0, err
		}
	}
}

// namespaceChoices lists the ways to get the namespaces, best first. Root does
// without a user namespace if it can: inside one, it could no longer enter
// another user's home folder.
func namespaceChoices() []*syscall.SysProcAttr {
	const private = syscall.CLONE_NEWNET | syscall.CLONE_NEWPID
	unprivileged := &syscall.SysProcAttr{
		Cloneflags:  private | syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 0, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 0, HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	if os.Geteuid() != 0 {
		return []*syscall.SysProcAttr{unprivileged}
	}
	return []*syscall.SysProcAttr{{Cloneflags: private, Pdeathsig: syscall.SIGKILL}, unprivileged}
}
