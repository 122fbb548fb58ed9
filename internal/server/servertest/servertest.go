// Package servertest runs a whole Ingot server inside a test.
package servertest

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/driver/vendors"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/server"
)

// Options set up a test server. The zero value is the default configuration.
type Options struct {
	// Conf is the text of an ironic.conf.
	Conf string
	// Dir is the data folder; by default a new one.
	Dir   string
	Seams server.Seams
	// Log is discarded if nil.
	Log *slog.Logger
}

// Server is a running server on a free loopback port.
type Server struct {
	*server.Server
	URL    string
	Dir    string
	Client *client.Client
	// Stop waits until the server has ended. The end of the test calls it too.
	Stop func()
}

// Start runs a server.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	file := filepath.Join(opts.Dir, "ironic.conf")
	if err := os.WriteFile(file, []byte(opts.Conf), 0o600); err != nil {
		t.Fatal(err)
	}
	c, warnings, err := config.Load([]string{file}, nil, vendors.Options()...)
	if err != nil || len(warnings) > 0 {
		t.Fatalf("bad configuration: %v %v", err, warnings)
	}
	c.Default.StatePath, c.API.Port = opts.Dir, 0
	ctx, cancel := context.WithCancel(context.Background())
	inner, err := server.New(ctx, server.Options{Config: c, Log: opts.Log, Seams: opts.Seams})
	if err != nil {
		cancel()
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- inner.Run(ctx) }()
	s := &Server{Server: inner, URL: "http://" + inner.Addr().String(), Dir: opts.Dir}
	s.Client = client.New(s.URL)
	s.Stop = sync.OnceFunc(func() {
		s.Client.HTTP.CloseIdleConnections()
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("the server ended with: %v", err)
		}
	})
	t.Cleanup(s.Stop)
	return s
}
