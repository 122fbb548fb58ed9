// Package httpboot serves the boot files to firmware and loaders, and ISO
// images and published files to BMCs.
package httpboot

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/boot/netboot/files"
)

// ScriptPath is the path of the script that DHCP should name to iPXE.
const ScriptPath = "/" + media.ScriptFile

const (
	// maxConnections bounds the open connections; more wait to be accepted.
	maxConnections = 1024
	maxHeaderBytes = 8 << 10
	// requestTimeout is how long a client may take to send a request, or its next one.
	requestTimeout = 15 * time.Second
	// stallTimeout is how long a client may take to accept each part of a
	// reply. The whole has no limit, since ramdisks are large and ROMs slow.
	stallTimeout = time.Minute
)

// Config says where to listen and what to serve.
type Config struct {
	// Addr is a host and port.
	Addr  string
	Files *files.Tree
	// Published, if set, serves the paths under publish.Prefix.
	Published http.Handler
	// Log is slog's default if nil.
	Log *slog.Logger
}

// A Server is the HTTP boot service.
type Server struct {
	listener net.Listener
	http     *http.Server
}

// Listen binds the port.
func Listen(config Config) (*Server, error) {
	listener, err := net.Listen("tcp", config.Addr)
	switch {
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("HTTP boot: %s needs root or CAP_NET_BIND_SERVICE: %w", config.Addr, err)
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("HTTP boot: %s is in use; stop what listens there or choose another port: %w", config.Addr, err)
	case err != nil:
		return nil, fmt.Errorf("HTTP boot: %w", err)
	}
	log := cmp.Or(config.Log, slog.Default())
	return &Server{
		listener: netutil.LimitListener(resettingListener{listener}, maxConnections),
		http: &http.Server{
			Handler:        withStallTimeout(routes(config, log)),
			ReadTimeout:    requestTimeout,
			WriteTimeout:   stallTimeout,
			MaxHeaderBytes: maxHeaderBytes,
			ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		},
	}, nil
}

// Addr returns the address that the server is bound to.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve answers requests until Close, and then returns nil.
func (s *Server) Serve() error {
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("HTTP boot: %w", err)
	}
	return nil
}

// Close stops the server and cuts downloads short; the scripts retry them. It
// can be called more than once.
func (s *Server) Close() error {
	err := s.http.Close()
	_ = s.listener.Close() // Already closed, unless Serve never started.
	return err
}

func withStallTimeout(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(stallWriter{w}, r)
	})
}

// A stallWriter moves the write deadline on for as long as the client reads.
type stallWriter struct{ http.ResponseWriter }

func (w stallWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}
