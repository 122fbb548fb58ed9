package server_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/server"
)

func TestTheAPIOnAUnixSocket(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "api")
	crashed, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	must(t, err)
	crashed.SetUnlinkOnClose(false)
	start := func() (*server.Server, error) {
		c := config.Defaults()
		c.Default.StatePath, c.Default.AuthStrategy = t.TempDir(), "noauth"
		c.API.UnixSocket, c.API.UnixSocketMode = socket, "0660"
		return server.New(t.Context(), server.Options{Config: c, Log: slog.New(slog.DiscardHandler)})
	}
	if _, err := start(); err == nil || !strings.Contains(err.Error(), "another program serves") {
		t.Fatalf("beside a live socket: got %v", err)
	}
	must(t, crashed.Close())
	s, err := start()
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()

	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	proxy := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := proxy.Get("http://ingot.invalid/v1/nodes")
	must(t, err)
	must(t, response.Body.Close())
	info, err := os.Stat(socket)
	must(t, err)
	if response.StatusCode != http.StatusOK || info.Mode().Perm() != 0o660 {
		t.Errorf("got %s from a socket with the mode %s", response.Status, info.Mode())
	}
	stop()
	must(t, <-ended)
}
