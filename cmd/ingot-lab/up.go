package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"

	"github.com/ingot-metal/ingot/internal/lab"
)

// hostSocketFD is where lab.Isolate puts the first file that it is given.
const hostSocketFD = 3

// hostSocket listens on the host. A socket stays in the network where it was
// made, so it is the one way into the lab.
func hostSocket(address string) (*os.File, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || !parsed.Addr().IsLoopback() {
		return nil, fmt.Errorf("--listen %s: the lab's API has no login, so it needs a loopback address and a port", address)
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(parsed))
	if err != nil {
		return nil, fmt.Errorf("%w (stop what is there, or choose another address with --listen)", err)
	}
	defer listener.Close()
	return listener.File()
}

// up keeps the lab running until it is interrupted.
func (w workspace) up(ctx context.Context, l *lab.Lab) error {
	socket := os.NewFile(hostSocketFD, "host socket")
	listener, err := net.FileListener(socket)
	socket.Close()
	if err != nil {
		return err
	}
	defer listener.Close()
	failed := make(chan error, 1)
	go func() { failed <- forward(listener, l.Server.Address) }()

	text, err := guide(l, "http://"+listener.Addr().String())
	if err != nil {
		return err
	}
	if err := os.WriteFile(w.guidePath(), []byte(text), 0o644); err != nil {
		return err
	}
	fmt.Printf("\n%s\nThis text is also in %s\nThe lab is ready. Ctrl-C stops it.\n", text, w.guidePath())

	select {
	case <-ctx.Done():
		fmt.Println("\nStopping the lab.")
		return nil
	case err := <-failed:
		return fmt.Errorf("forwarding the API: %w", err)
	case <-l.Server.Ended():
		return fmt.Errorf("the server ended; the end of %s:\n%s", l.Server.Log.Path, l.Server.Log.Tail(30))
	}
}

// forward joins each of the listener's connections to a new one to target.
func forward(listener net.Listener, target netip.AddrPort) error {
	for {
		outside, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer outside.Close()
			inside, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(target))
			if err != nil {
				return
			}
			defer inside.Close()
			// Either end learns of a failed copy from the closed connection.
			go func() {
				_, _ = io.Copy(inside, outside)
				_ = inside.CloseWrite()
			}()
			_, _ = io.Copy(outside, inside)
		}()
	}
}
