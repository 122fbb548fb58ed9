package bmc

import (
	"net"
	"sync/atomic"
)

// RefusedLogins counts the logins that failed, as a BMC does to lock an account.
func (s *Server) RefusedLogins() int {
	return int(s.service.sessions.refused.Load() + s.unfinishedHandshakes.Load())
}

// handshakeCounter counts the RMCP+ handshakes that began and did not succeed.
// In IPMI it is the client that first notices a wrong password.
type handshakeCounter struct {
	net.PacketConn
	unfinished *atomic.Int64
}

// WriteTo looks at the BMC's replies, by IPMI 2.0 sections 13.6, 13.21 and 13.23.
func (c handshakeCounter) WriteTo(packet []byte, to net.Addr) (int, error) {
	const (
		formatAt, payloadTypeAt, statusAt = 4, 5, 17
		rmcpPlus, rakp2, rakp4            = 0x06, 0x13, 0x15
	)
	if len(packet) > statusAt && packet[formatAt] == rmcpPlus {
		switch payloadType := packet[payloadTypeAt]; {
		case payloadType == rakp2:
			c.unfinished.Add(1)
		case payloadType == rakp4 && packet[statusAt] == 0:
			c.unfinished.Add(-1)
		}
	}
	return c.PacketConn.WriteTo(packet, to)
}
