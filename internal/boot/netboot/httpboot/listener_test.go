package httpboot

import (
	"bytes"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
)

// connect returns both ends of a connection whose client has closed its side.
func connect(t *testing.T) (client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	tcp, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tcp.Close() })
	server, err = resettingListener{listener}.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if err := tcp.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(server); err != nil {
		t.Fatal(err)
	}
	return tcp, server
}

func TestAClientThatIsDoneIsReset(t *testing.T) {
	client, server := connect(t)
	server.Close()
	if _, err := io.ReadAll(client); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v", err)
	}
}

func TestAClientThatStillReadsGetsEverything(t *testing.T) {
	client, server := connect(t)
	reply := bytes.Repeat([]byte("x"), 16<<20)
	go func() {
		_, _ = server.Write(reply) // The client notices.
		server.Close()
	}()
	if got, _ := io.ReadAll(client); len(got) != len(reply) {
		t.Errorf("got %d of %d bytes", len(got), len(reply))
	}
}
