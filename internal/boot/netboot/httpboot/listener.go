package httpboot

import (
	"net"

	"golang.org/x/sys/unix"
)

// A resettingListener's connections leave nothing behind once their client is done.
//
// GRUB closes its side of a connection, and boots without waiting for the
// server's. The kernel would keep that connection for minutes. GRUB uses the
// same ports at every boot, so the machine's next boot could not connect.
type resettingListener struct{ net.Listener }

func (l resettingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return resettingConn{tcp}, err
	}
	return conn, err
}

type resettingConn struct{ *net.TCPConn }

func (c resettingConn) Close() error {
	if c.clientIsDone() {
		_ = c.SetLinger(0) // If this fails, the connection closes as usual.
	}
	return c.TCPConn.Close()
}

// clientIsDone reports whether the client has closed its side, and has all that was sent.
func (c resettingConn) clientIsDone() (done bool) {
	raw, err := c.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		done = err == nil && info.State == unix.BPF_TCP_CLOSE_WAIT && info.Unacked == 0 && info.Notsent_bytes == 0
	})
	return err == nil && done
}
