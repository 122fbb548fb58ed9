package ipmi

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/types"
)

// socket is the UDP connection that the library is handed in place of a proxy.
// That lets the driver resolve names under a context, dial IPv6, interrupt a
// read, and see each datagram first.
type socket struct {
	net.Conn
	client *client.Client

	mu sync.Mutex
	// sent is the last datagram, and ending replaces the end of the next.
	sent, ending []byte
}

const maxDatagramBytes = 1500

func (s *socket) Write(datagram []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent = slices.Concat(datagram[:len(datagram)-len(s.ending)], s.ending)
	s.ending = nil
	return s.Conn.Write(s.sent)
}

func (s *socket) lastSent() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent
}

func (s *socket) endNextWith(ending []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ending = ending
}

// Dial implements proxy.Dialer.
func (s *socket) Dial(_, _ string) (net.Conn, error) { return s, nil }

// Read drops datagrams that make the library panic. It parses them in a
// goroutine of its own, where nothing could recover.
func (s *socket) Read(buffer []byte) (int, error) {
	for {
		n, err := s.Conn.Read(buffer)
		if err != nil {
			return n, err
		}
		if datagram := padRefusal(buffer[:n]); s.survives(datagram) {
			return copy(buffer, datagram), nil
		}
	}
}

// padRefusal completes a handshake reply that stops after its error status, as
// ipmi_sim's do. The library would drop the status and call the reply too short.
func padRefusal(datagram []byte) []byte {
	const (
		formatAt, typeAt, lengthAt, payloadAt = 4, 5, 14, 16
		rmcpPlus, openSessionReply, rakp4     = 0x06, 0x11, 0x15
		shortest                              = 8
	)
	if len(datagram) < payloadAt+2 || len(datagram) >= payloadAt+shortest || datagram[formatAt] != rmcpPlus ||
		datagram[typeAt] < openSessionReply || datagram[typeAt] > rakp4 || datagram[payloadAt+1] == 0 {
		return datagram
	}
	padded := make([]byte, payloadAt+shortest)
	copy(padded, datagram)
	padded[lengthAt], padded[lengthAt+1] = shortest, 0
	return padded
}

func (s *socket) survives(datagram []byte) (ok bool) {
	defer func() { ok = recover() == nil }()
	// The copy has no spare capacity for a bad length to reach into.
	exact := append(make([]byte, 0, len(datagram)), datagram...)
	_ = s.client.ParseRmcpResponse(context.Background(), exact, types.Command{}, &client.CommandRawResponse{})
	return true
}
