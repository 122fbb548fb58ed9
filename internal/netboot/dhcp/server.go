// Package dhcp is a DHCPv4 server for enrolled machines. It gives them an
// address and, when there is something to boot, the way to it. To any other
// machine it says nothing.
package dhcp

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"golang.org/x/sync/errgroup"
)

const (
	// workers bounds the requests in hand. More wait in the socket's buffer,
	// and clients repeat those that overflow it.
	workers = 16
	// maxPacket is the largest request that is read in full.
	maxPacket = 1500
	// answerTimeout gives up on the directory once the client has asked again.
	answerTimeout = 10 * time.Second
)

// A Server answers DHCP on one interface.
type Server struct {
	responder responder
	conn      net.PacketConn
	open      context.Context // Ends with Close.
	cancel    context.CancelFunc
}

// Listen checks the configuration and binds port 67 on its interface.
func Listen(config Config) (*Server, error) {
	config.setDefaults()
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("DHCP: %w", err)
	}
	conn, err := bind(config.Interface, config.Address.Addr())
	if err != nil {
		return nil, fmt.Errorf("DHCP: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &Server{responder: responder{config}, conn: conn, open: ctx, cancel: cancel}, nil
}

// Serve answers requests until Close, and then returns nil.
func (s *Server) Serve() error {
	var group errgroup.Group
	for range workers {
		group.Go(s.work)
	}
	return group.Wait()
}

// Close stops the server. It can be called more than once.
func (s *Server) Close() error {
	s.cancel()
	return ignoreClosed(s.conn.Close())
}

func (s *Server) work() error {
	packet := make([]byte, maxPacket)
	for {
		n, _, err := s.conn.ReadFrom(packet)
		if err != nil {
			_ = s.Close() // Ends the other workers, so that Serve can report.
			return ignoreClosed(err)
		}
		s.handle(packet[:n])
	}
}

func (s *Server) handle(packet []byte) {
	log := s.responder.Log
	request, err := dhcpv4.FromBytes(packet)
	if err != nil {
		log.Debug("ignoring a malformed DHCP packet", "error", err)
		return
	}
	ctx, cancel := context.WithTimeout(s.open, answerTimeout)
	defer cancel()
	reply, err := s.responder.answer(ctx, request)
	if reply != nil {
		_, err = s.conn.WriteTo(reply.ToBytes(), destination(request, reply))
	}
	if err != nil && s.open.Err() == nil {
		log.Warn("cannot answer a DHCP request", "mac", request.ClientHWAddr.String(), "error", err)
	}
}

// destination follows RFC 2131, section 4.1. A client with no address yet gets
// a broadcast, since a unicast to it would need a raw socket.
func destination(request, reply *dhcpv4.DHCPv4) *net.UDPAddr {
	switch {
	case address(request.GatewayIPAddr).IsValid():
		return &net.UDPAddr{IP: request.GatewayIPAddr, Port: dhcpv4.ServerPort}
	case address(reply.ClientIPAddr).IsValid():
		return &net.UDPAddr{IP: reply.ClientIPAddr, Port: dhcpv4.ClientPort}
	default:
		return &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort}
	}
}
