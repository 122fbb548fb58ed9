package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/ingot-metal/ingot/internal/lab"
)

const (
	// firstSocketFD is where lab.Isolate puts the first file that it is given.
	firstSocketFD = 3
	sshPort       = 22
)

// hostSockets listens on the host: for the API, and then for each machine's SSH.
// A socket stays in the network where it was made, so these are the only ways
// into the lab. They stay open until the program ends.
func hostSockets(apiAddress string, machines int) ([]*os.File, error) {
	var sockets []*os.File
	for _, address := range append([]string{apiAddress}, slices.Repeat([]string{"127.0.0.1:0"}, machines)...) {
		socket, err := hostSocket(address)
		if err != nil {
			return nil, err
		}
		sockets = append(sockets, socket)
	}
	return sockets, nil
}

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

// up keeps the lab running until it is interrupted. The image may be "".
func (w workspace) up(ctx context.Context, l *lab.Lab, image string) error {
	targets := []func() netip.AddrPort{func() netip.AddrPort { return l.Server.Address }}
	for _, host := range l.Hosts {
		targets = append(targets, func() netip.AddrPort { return netip.AddrPortFrom(host.Address(), sshPort) })
	}
	failed := make(chan error, len(targets))
	var addresses []netip.AddrPort
	for i, target := range targets {
		socket := os.NewFile(uintptr(firstSocketFD+i), "host socket")
		listener, err := net.FileListener(socket)
		socket.Close()
		if err != nil {
			return err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().(*net.TCPAddr).AddrPort())
		go func() { failed <- forward(listener, target) }()
	}

	text, err := guide(l, image, addresses[0], addresses[1:])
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
		return fmt.Errorf("forwarding into the lab: %w", err)
	case <-l.Server.Ended():
		return fmt.Errorf("the server ended; the end of %s:\n%s", l.Server.Log.Path, l.Server.Log.Tail(30))
	}
}

// forward joins each of the listener's connections to a new one to target.
func forward(listener net.Listener, target func() netip.AddrPort) error {
	for {
		outside, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer outside.Close()
			address := target()
			if !address.IsValid() {
				return // The machine has no address yet.
			}
			inside, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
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
