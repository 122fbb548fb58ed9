// Package tftp hands iPXE to firmware that can only boot by TFTP. It serves
// the two loaders and nothing else, and accepts no writes.
package tftp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	pintftp "github.com/pin/tftp/v3"

	"github.com/ingot-metal/ingot/internal/bootmedia"
)

// DefaultDir is where Debian's ipxe package puts the loaders.
const DefaultDir = "/usr/lib/ipxe"

const (
	// maxTransfers bounds the transfers under way; each holds a socket.
	maxTransfers = 512
	// maxLoader is the largest loader, in bytes. Loaders are kept in memory.
	maxLoader = 16 << 20
	// maxBlock is the most data that fits an Ethernet frame. PXE ROMs cannot
	// all put fragments together.
	maxBlock = 1468
)

// Config says where to listen and where the loaders are.
type Config struct {
	// Addr is a host and port. Firmware asks only on port 69.
	Addr string
	// Dir is DefaultDir if empty.
	Dir string
	// Log is slog's default if nil.
	Log *slog.Logger
}

// A Server serves the loaders as they were when it started.
type Server struct {
	log       *slog.Logger
	loaders   map[string][]byte
	conn      net.PacketConn
	protocol  *pintftp.Server
	transfers chan struct{}
	open      context.Context // Ends with Close.
	cancel    context.CancelFunc
}

// Listen reads the loaders and binds the port.
func Listen(config Config) (*Server, error) {
	s := &Server{
		log:       cmp.Or(config.Log, slog.Default()),
		loaders:   map[string][]byte{},
		transfers: make(chan struct{}, maxTransfers),
	}
	var err error
	for _, name := range []string{bootmedia.BIOSLoader, bootmedia.UEFILoader} {
		if s.loaders[name], err = readLoader(filepath.Join(cmp.Or(config.Dir, DefaultDir), name)); err != nil {
			return nil, fmt.Errorf("TFTP: cannot read an iPXE loader (Debian's ipxe package installs them in %s): %w", DefaultDir, err)
		}
	}
	s.conn, err = net.ListenPacket("udp", config.Addr)
	switch {
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("TFTP: %s needs root or CAP_NET_BIND_SERVICE: %w", config.Addr, err)
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("TFTP: %s is in use; stop the other TFTP server, such as dnsmasq or tftpd-hpa: %w", config.Addr, err)
	case err != nil:
		return nil, fmt.Errorf("TFTP: %w", err)
	}
	s.open, s.cancel = context.WithCancel(context.Background())
	s.protocol = pintftp.NewServer(s.send, nil)
	s.protocol.SetBlockSize(maxBlock)
	s.protocol.SetTimeout(time.Second)
	s.protocol.SetRetries(5)
	s.protocol.SetBackoff(func(int) time.Duration { return 0 })
	return s, nil
}

func readLoader(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxLoader {
		return nil, fmt.Errorf("%s is not a regular file of 1 byte to %d MiB", path, maxLoader>>20)
	}
	return os.ReadFile(path)
}

// Addr returns the address that the server is bound to.
func (s *Server) Addr() net.Addr { return s.conn.LocalAddr() }

// Serve answers requests until Close, and then returns nil.
func (s *Server) Serve() error { return s.protocol.Serve(s.conn) }

// Close stops the server and cuts transfers short. A client that has gone
// silent can hold it up for six seconds. It can be called more than once.
func (s *Server) Close() error {
	s.cancel()
	s.protocol.Shutdown()
	// Shutdown closes the socket only if Serve has started.
	if err := s.conn.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// send serves one request. The client sees the text of the error.
func (s *Server) send(name string, transfer io.ReaderFrom) error {
	outgoing := transfer.(pintftp.OutgoingTransfer)
	client := outgoing.RemoteAddr()
	log := s.log.With("file", name, "client", client.IP.String())
	loader, ok := s.loaders[strings.TrimPrefix(name, "/")]
	if !ok {
		log.Debug("refusing a TFTP request for a file that is not a loader")
		return errors.New("no such file")
	}
	select {
	case s.transfers <- struct{}{}:
		defer func() { <-s.transfers }()
	default:
		log.Warn("refusing a TFTP request: too many transfers are under way", "limit", maxTransfers)
		return errors.New("too many transfers")
	}
	outgoing.SetSize(int64(len(loader)))
	if _, err := transfer.ReadFrom(untilClosed{s.open, bytes.NewReader(loader)}); err != nil {
		// This is routine: firmware starts a transfer just to learn the size.
		log.Debug("a TFTP transfer ended early", "error", err)
		return err
	}
	log.Info("sent a boot loader by TFTP")
	return nil
}

// untilClosed is a reader that fails once the server is closed.
type untilClosed struct {
	open context.Context
	data io.Reader
}

func (r untilClosed) Read(p []byte) (int, error) {
	if r.open.Err() != nil {
		return 0, errors.New("the server is stopping")
	}
	return r.data.Read(p)
}
