package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/ingot-metal/ingot/internal/model/config"
)

func (s *Server) listenForAPI(c config.API) (net.Listener, error) {
	if c.UnixSocket == "" {
		return s.listen(net.JoinHostPort(c.HostIP, strconv.Itoa(c.Port)))
	}
	mode, err := strconv.ParseUint(c.UnixSocketMode, 8, 9)
	if err != nil {
		return nil, errors.New("[api]unix_socket_mode must be permissions in octal, such as 0660")
	}
	if err := removeDeadSocket(c.UnixSocket); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", c.UnixSocket)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, listener.Close)
	return listener, os.Chmod(c.UnixSocket, fs.FileMode(mode))
}

// removeDeadSocket removes what a server that crashed has left, and nothing else.
func removeDeadSocket(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s exists, and is no socket", path)
	}
	conn, err := net.Dial("unix", path)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return os.Remove(path)
	} else if err != nil {
		return err
	}
	return errors.Join(fmt.Errorf("another program serves %s", path), conn.Close())
}
