// Package dhcp is a DHCP server, for IPv4 or IPv6, for enrolled machines. It
// gives them an address and, when there is something to boot, the way to it; as
// a proxy, only the latter. To any other machine it says nothing, unless
// discovery is on.
package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv6"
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
	sockets   []socket
	open      context.Context // Ends with Close.
	cancel    context.CancelFunc
}

// A handler returns the reply to a packet and where it goes, or no reply.
type handler func(ctx context.Context, packet []byte, from *net.UDPAddr) ([]byte, *net.UDPAddr, error)

type socket struct {
	*net.UDPConn
	handle handler
}

// Listen checks the configuration and binds its ports on its interface.
func Listen(config Config) (*Server, error) {
	config.setDefaults()
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("DHCP: %w", err)
	}
	s := &Server{responder: responder{config}}
	s.open, s.cancel = context.WithCancel(context.Background())
	own := config.Address.Addr()
	link, err := findInterface(config.Interface, own)
	add := func(at netip.Addr, port uint16, shared bool, handle handler) {
		if err != nil {
			return
		}
		var conn *net.UDPConn
		if conn, err = bind(link, netip.AddrPortFrom(at, port), shared); err == nil {
			s.sockets = append(s.sockets, socket{conn, handle})
		}
	}
	switch {
	case config.Proxy:
		// Bound so, it takes no renewal away from a DHCP server on this very host.
		add(address(net.IPv4bcast), dhcpv4.ServerPort, true, s.handle4)
		add(own, bootServerPort, false, s.handleBootRequest)
	case own.Is4():
		add(netip.IPv4Unspecified(), dhcpv4.ServerPort, false, s.handle4)
	default:
		add(netip.IPv6Unspecified(), dhcpv6.DefaultServerPort, false, s.handle6)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("DHCP: %w", err), s.Close())
	}
	return s, nil
}

// Serve answers requests until Close, and then returns nil.
func (s *Server) Serve() error {
	var group errgroup.Group
	for _, socket := range s.sockets {
		for range workers {
			group.Go(func() error { return s.work(socket) })
		}
	}
	return group.Wait()
}

// Close stops the server. It can be called more than once.
func (s *Server) Close() (err error) {
	s.cancel()
	for _, socket := range s.sockets {
		err = errors.Join(err, ignoreClosed(socket.Close()))
	}
	return err
}

func (s *Server) work(socket socket) error {
	packet := make([]byte, maxPacket)
	for {
		n, from, err := socket.ReadFromUDP(packet)
		if err != nil {
			_ = s.Close() // Ends the other workers, so that Serve can report.
			return ignoreClosed(err)
		}
		ctx, cancel := context.WithTimeout(s.open, answerTimeout)
		reply, to, err := socket.handle(ctx, packet[:n], from)
		cancel()
		if reply != nil {
			_, err = socket.WriteToUDP(reply, to)
		}
		if err != nil && s.open.Err() == nil {
			s.responder.Log.Warn("cannot answer a DHCP request", "from", from.IP, "error", err)
		}
	}
}

func (s *Server) malformed(err error) ([]byte, *net.UDPAddr, error) {
	s.responder.Log.Debug("ignoring a malformed DHCP packet", "error", err)
	return nil, nil, nil
}

func (s *Server) handle4(ctx context.Context, packet []byte, _ *net.UDPAddr) ([]byte, *net.UDPAddr, error) {
	request, err := dhcpv4.FromBytes(packet)
	if err != nil {
		return s.malformed(err)
	}
	reply, err := s.responder.answer(ctx, request)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", request.ClientHWAddr, err)
	} else if reply == nil {
		return nil, nil, nil
	}
	return reply.ToBytes(), destination(request, reply), nil
}

func (s *Server) handleBootRequest(ctx context.Context, packet []byte, from *net.UDPAddr) ([]byte, *net.UDPAddr, error) {
	request, err := dhcpv4.FromBytes(packet)
	if err != nil {
		return s.malformed(err)
	}
	reply, err := s.responder.answerAsProxy(ctx, request, dhcpv4.MessageTypeRequest, dhcpv4.MessageTypeAck)
	if reply == nil {
		return nil, nil, err
	}
	return reply.ToBytes(), from, nil
}

func (s *Server) handle6(ctx context.Context, packet []byte, from *net.UDPAddr) ([]byte, *net.UDPAddr, error) {
	request, err := dhcpv6.FromBytes(packet)
	if err != nil {
		return s.malformed(err)
	}
	reply, err := s.responder.answer6(ctx, request, from.IP)
	if reply == nil {
		return nil, nil, err
	}
	return reply.ToBytes(), from, nil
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
