package api

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// net/http sends a reply in pieces of 4 KiB, and a node's record is a little
// larger. A second write would be a tenth of the cost of fetching a node.
const (
	smallestGathered = 3 << 10
	largestGathered  = 64 << 10
)

// Gathering returns a listener whose connections can send a reply in one write.
// The server that uses it needs WithConnection as its ConnContext.
func Gathering(l net.Listener) net.Listener { return gatheringListener{l} }

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return &gatheringConn{TCPConn: tcp}, err
	}
	return conn, err
}

type gatheringConn struct {
	*net.TCPConn
	// TLS may write from the goroutine that reads.
	mu   sync.Mutex
	held *[]byte
}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.TCPConn.Write(p)
	}
	*c.held = append(*c.held, p...)
	return len(p), nil
}

// gather sends all that write writes at once.
func (c *gatheringConn) gather(write func()) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = (*buffer)[:0]
	c.mu.Lock()
	c.held = buffer
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.held = nil
		if _, err := c.TCPConn.Write(*buffer); err != nil {
			_ = c.Close() // net/http believes that the reply was sent.
		}
	}()
	write()
}

type connectionKey struct{}

// WithConnection is the ConnContext of a server that listens through Gathering.
func WithConnection(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connectionKey{}, conn)
}

// writeBody ignores errors: a client that has gone needs no answer.
func (c *call) writeBody(body []byte) {
	conn, _ := c.ctx().Value(connectionKey{}).(*gatheringConn)
	flusher, _ := c.ResponseWriter.(http.Flusher)
	if conn == nil || flusher == nil || len(body) < smallestGathered || len(body) > largestGathered {
		_, _ = c.Write(body)
		return
	}
	conn.gather(func() {
		_, _ = c.Write(body)
		flusher.Flush()
	})
}
