// Package rescue is the SSH server through which the user "rescue" gets a shell.
package rescue

import (
	"crypto/ed25519"
	"errors"
	"log/slog"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	user = "rescue"
	// maxLogins bounds the connections that have not yet given the password.
	maxLogins    = 16
	loginTimeout = time.Minute
)

// Server serves one shell user.
type Server struct {
	// Hash comes from the function Hash.
	Hash    string
	HostKey ed25519.PrivateKey
	// Shell runs as the server's own user, in Home.
	Shell, Home string
	Log         *slog.Logger
}

// Start serves in the background until the listener is closed.
func (s Server) Start(listener net.Listener) error {
	signer, err := ssh.NewSignerFromKey(s.HostKey)
	if err != nil {
		return err
	}
	config := &ssh.ServerConfig{MaxAuthTries: 3, PasswordCallback: func(c ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		if matches(s.Hash, password) && c.User() == user {
			return nil, nil
		}
		return nil, errors.New("wrong user or password")
	}}
	config.AddHostKey(signer)
	s.Log.Info("rescue is ready", "address", listener.Addr(), "host_key", ssh.FingerprintSHA256(signer.PublicKey()))
	go func() {
		logins := make(chan struct{}, maxLogins)
		for {
			logins <- struct{}{}
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				<-logins
				time.Sleep(time.Second)
				continue
			}
			go s.serve(conn, config, func() { <-logins })
		}
	}()
	return nil
}

func (s Server) serve(conn net.Conn, config *ssh.ServerConfig, loginEnded func()) {
	defer conn.Close()
	deadline := time.AfterFunc(loginTimeout, func() { conn.Close() })
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	deadline.Stop()
	loginEnded()
	if err != nil {
		return
	}
	s.Log.Info("rescue login", "from", conn.RemoteAddr())
	go ssh.DiscardRequests(requests)
	for c := range channels {
		if c.ChannelType() != "session" {
			_ = c.Reject(ssh.UnknownChannelType, "only sessions are supported")
		} else if channel, requests, err := c.Accept(); err == nil {
			go (&session{server: s, channel: channel}).serve(requests)
		}
	}
}
