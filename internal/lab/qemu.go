package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	netdevID       = "cable"
	monitorTimeout = time.Minute
)

// A qemu is one run of the emulator, from power-on to power-off or reset.
type qemu struct {
	*process
	monitor net.Conn
	replies *json.Decoder
	// unplugged is closed when the cable is free for the next run.
	unplugged chan struct{}
}

// startQEMU returns once QEMU answers, so a bad argument or a missing file is
// an error here and not a machine that seems to have powered itself off.
func startQEMU(emulator string, arguments []string, cable *cable, log Log) (*qemu, error) {
	nic, theirNIC, err := socketPair()
	if err != nil {
		return nil, err
	}
	monitor, theirMonitor, err := socketPair()
	if err != nil {
		return nil, errors.Join(err, nic.Close(), theirNIC.Close())
	}
	cmd := exec.Command(emulator, append(arguments,
		"-netdev", "socket,fd=3,id="+netdevID,
		"-chardev", "socket,fd=4,id=monitor", "-mon", "chardev=monitor,mode=control")...)
	cmd.ExtraFiles = []*os.File{theirNIC, theirMonitor}
	log = log.FromNow()
	p, err := startProcess(cmd, log.Path)
	theirNIC.Close()
	theirMonitor.Close()
	if err != nil {
		return nil, errors.Join(err, nic.Close(), monitor.Close())
	}

	q := &qemu{process: p, monitor: monitor, replies: json.NewDecoder(monitor), unplugged: make(chan struct{})}
	go func() {
		defer close(q.unplugged)
		cable.plug(nic)
	}()
	if err := q.greet(); err != nil {
		q.stop()
		return nil, fmt.Errorf("%w: %s", err, log.Tail(5))
	}
	return q, nil
}

// greet waits for QEMU to speak first, as the monitor's protocol asks.
func (q *qemu) greet() error {
	if err := q.monitor.SetDeadline(time.Now().Add(monitorTimeout)); err != nil {
		return err
	}
	if err := q.replies.Decode(&struct{}{}); err != nil {
		return fmt.Errorf("QEMU did not greet: %w", err)
	}
	return q.execute("qmp_capabilities")
}

// execute runs a monitor command that has no arguments.
func (q *qemu) execute(command string) error {
	if err := q.monitor.SetDeadline(time.Now().Add(monitorTimeout)); err != nil {
		return err
	}
	if err := json.NewEncoder(q.monitor).Encode(map[string]string{"execute": command}); err != nil {
		return fmt.Errorf("sending %s to QEMU: %w", command, err)
	}
	// Events come on the same stream, and have neither member.
	for {
		var reply struct {
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		switch err := q.replies.Decode(&reply); {
		case err != nil:
			return fmt.Errorf("QEMU did not answer %s: %w", command, err)
		case reply.Error != nil:
			return fmt.Errorf("QEMU refused %s: %s", command, reply.Error.Desc)
		case reply.Return != nil:
			return nil
		}
	}
}

func (q *qemu) stop() {
	q.kill()
	q.monitor.Close()
	<-q.unplugged
}

// socketPair returns a connection and the file to give a child as its other end.
func socketPair() (net.Conn, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "lab"), os.NewFile(uintptr(fds[1]), "qemu")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn, theirs, nil
}
