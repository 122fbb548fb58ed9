// Package tftp serves the boot files to firmware and loaders that can only
// fetch them by TFTP. It accepts no writes.
package tftp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"syscall"
	"time"

	pintftp "github.com/pin/tftp/v3"

	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/boot/netboot/files"
	"github.com/ingot-metal/ingot/internal/model"
)

const (
	// maxTransfers bounds the transfers under way; each holds a socket.
	maxTransfers = 512
	// maxBlock is the most data that fits an Ethernet frame. PXE ROMs cannot
	// all put fragments together.
	maxBlock = 1468
)

// Config says where to listen and what to serve.
type Config struct {
	// Addr is a host and port. Firmware asks only on port 69.
	Addr  string
	Files *files.Tree
	// Log is slog's default if nil.
	Log *slog.Logger
}

// A Server is the TFTP service.
type Server struct {
	log       *slog.Logger
	files     *files.Tree
	conn      net.PacketConn
	protocol  *pintftp.Server
	transfers chan struct{}
	open      context.Context // Ends with Close.
	cancel    context.CancelFunc
}

// Listen binds the port.
func Listen(config Config) (*Server, error) {
	s := &Server{
		log:       cmp.Or(config.Log, slog.Default()),
		files:     config.Files,
		transfers: make(chan struct{}, maxTransfers),
	}
	var err error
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
	select {
	case s.transfers <- struct{}{}:
		defer func() { <-s.transfers }()
	default:
		log.Warn("refusing a TFTP request: too many transfers are under way", "limit", maxTransfers)
		return errors.New("too many transfers")
	}
	file, err := s.files.Open(s.open, name, netboot.ClientAddress(client.String()))
	if errors.Is(err, model.NotFound) {
		return errors.New("no such file")
	} else if err != nil {
		log.Error("cannot serve a boot file", "error", err)
		return errors.New("the boot file is not available; see Ingot's log")
	}
	defer file.Close()
	file.Fetched()
	outgoing.SetSize(file.Size())
	if _, err := transfer.ReadFrom(untilClosed{s.open, bufio.NewReaderSize(file, 64<<10)}); err != nil {
		// This is routine: firmware starts a transfer just to learn the size.
		log.Debug("a TFTP transfer ended early", "error", err)
		return err
	}
	log.Info("sent a boot file by TFTP")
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
