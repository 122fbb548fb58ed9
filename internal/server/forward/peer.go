// Package forward carries API requests from one server to another. Both ends
// prove by TLS that they hold the database's sealing key.
package forward

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/auth"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
)

const (
	originHeader = "Ingot-Origin"
	serverName   = "ingot-peer"
	// dialTimeout covers the handshake, which a paused server never finishes.
	dialTimeout = 3 * time.Second
	// replyTimeout is longer than any call to a BMC.
	replyTimeout = 4 * time.Minute
)

// Link is one server's end.
type Link struct {
	// TLS suits both the listener and the dialer.
	TLS *tls.Config
}

// New makes the identity that all servers have in common from 32 secret bytes.
func New(seed []byte) (*Link, error) {
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		DNSNames: []string{serverName}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		Subject: pkix.Name{CommonName: serverName}, SerialNumber: big.NewInt(1), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	return &Link{&tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: serverName, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}}, nil
}

// origin is what the first server knew of a request.
type origin struct {
	Caller  *policy.Caller
	Address string
	Secure  bool
}

type originKey struct{}

// Forwarded reports whether a request came from another server.
func Forwarded(r *http.Request) bool { return r.Context().Value(originKey{}) != nil }

// Forward lets the first of servers that can be reached answer a request. It
// is sent at most once. After an error nothing has been written to w.
func (l *Link) Forward(w http.ResponseWriter, r *http.Request, caller *policy.Caller, servers []model.Server) (status int, err error) {
	from, err := json.Marshal(origin{caller, r.RemoteAddr, r.TLS != nil})
	if err != nil {
		return 0, err
	}
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "https", serverName, r.URL.RawQuery
			p.Out.Header.Del("Authorization")
			p.Out.Header.Del(auth.TokenHeader)
			p.Out.Header.Del("Cookie")
			p.Out.Header.Set(originHeader, base64.StdEncoding.EncodeToString(from))
		},
		// On a kept connection that has died, nobody could tell whether the request arrived.
		Transport: &http.Transport{
			DisableKeepAlives: true, ResponseHeaderTimeout: replyTimeout,
			DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return l.dial(ctx, servers) },
		},
		ModifyResponse: func(reply *http.Response) error {
			status = reply.StatusCode
			clear(w.Header())
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			if err = cause; model.KindOf(cause) == "" {
				err = model.Unavailable.Errorf("A server of the conductor group %q took the request but gave no answer, so it may or may not have been carried out: %w",
					servers[0].Group, cause)
			}
		},
	}
	proxy.ServeHTTP(w, r)
	return status, err
}

// Get fetches a file from another server.
func (l *Link) Get(ctx context.Context, from model.Server, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+from.PeerAddress+path, nil)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: l.TLS}
	transport := &http.Transport{DisableKeepAlives: true, ResponseHeaderTimeout: 10 * dialTimeout, DialTLSContext: dialer.DialContext}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("it answered with status %d", reply.StatusCode), reply.Body.Close())
	}
	return reply.Body, nil
}

func (l *Link) dial(ctx context.Context, servers []model.Server) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: l.TLS}
	var failures []error
	for _, s := range servers {
		conn, err := dialer.DialContext(ctx, "tcp", s.PeerAddress)
		if err == nil {
			return conn, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", s.Host, err))
	}
	return nil, model.Unavailable.Errorf("The request needs a server of the conductor group %q, and none could be reached. Try again later. (%w)",
		servers[0].Group, errors.Join(failures...))
}

// Receive shows api each request as the first server saw it. It must be
// served only under a Link's TLS.
func Receive(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var from origin
		text, err := base64.StdEncoding.DecodeString(r.Header.Get(originHeader))
		if err != nil || json.Unmarshal(text, &from) != nil {
			http.Error(w, "This port is for Ingot's servers.", http.StatusBadRequest)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), originKey{}, from))
		if r.RemoteAddr = from.Address; !from.Secure {
			r.TLS = nil
		}
		api.ServeHTTP(w, r)
	})
}

// Trusting takes another server's word for who a caller is, and otherwise
// asks the Authenticator in it.
type Trusting struct{ auth.Authenticator }

// Authenticate implements auth.Authenticator.
func (t Trusting) Authenticate(r *http.Request) (*policy.Caller, error) {
	if from, forwarded := r.Context().Value(originKey{}).(origin); forwarded {
		return from.Caller, nil
	}
	return t.Authenticator.Authenticate(r)
}
