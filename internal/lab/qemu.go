package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const monitorTimeout = time.Minute

// netdevID is QEMU's name for the cable of a port.
func netdevID(port int) string { return fmt.Sprint("cable", port) }

// A qemu is one run of the emulator, from power-on to power-off or reset.
type qemu struct {
	*process
	monitor net.Conn
	replies *json.Decoder
	// plugged is done when the cables are free for the next run.
	plugged sync.WaitGroup
}

// startQEMU returns once QEMU answers, so a bad argument or a missing file is
// an error here and not a machine that seems to have powered itself off.
func startQEMU(emulator string, arguments []string, cables []*cable, log Log) (*qemu, error) {
	cmd := exec.Command(emulator, arguments...)
	// QEMU gets its sockets as descriptors 3 and up: the monitor's, then one for each cable.
	cmd.Args = append(cmd.Args, "-chardev", "socket,fd=3,id=monitor", "-mon", "chardev=monitor,mode=control")
	for port := range cables {
		cmd.Args = append(cmd.Args, "-netdev", fmt.Sprintf("socket,fd=%d,id=%s", 4+port, netdevID(port)))
	}
	ours, theirs, err := socketPairs(1 + len(cables))
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = theirs
	log = log.FromNow()
	p, err := startProcess(cmd, log.Path)
	closeAll(theirs)
	if err != nil {
		closeAll(ours)
		return nil, err
	}

	monitor, nics := ours[0], ours[1:]
	q := &qemu{process: p, monitor: monitor, replies: json.NewDecoder(monitor)}
	for port, cable := range cables {
		q.plugged.Go(func() { cable.plug(nics[port]) })
	}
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
	q.plugged.Wait()
}

func closeAll[T io.Closer](sockets []T) {
	for _, socket := range sockets {
		_ = socket.Close() // Nothing was written to it.
	}
}

func socketPairs(count int) (ours []net.Conn, theirs []*os.File, err error) {
	for range count {
		conn, file, err := socketPair()
		if err != nil {
			closeAll(ours)
			closeAll(theirs)
			return nil, nil, err
		}
		ours = append(ours, conn)
		theirs = append(theirs, file)
	}
	return ours, theirs, nil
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
