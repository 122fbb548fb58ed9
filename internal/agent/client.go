package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// apiVersion is the first in which continue_inspection replies with the token.
	apiVersion = "1.84"
	maxReply   = 16 << 20
)

// client calls the server.
type client struct {
	base *url.URL
	// api trusts the pinned certificate, and other the usual authorities.
	api, other *http.Transport
	// onDate gets the server's time from each reply.
	onDate func(time.Time)
}

func newClient(s Settings, onDate func(time.Time)) (*client, error) {
	base, err := url.Parse(s.APIURL)
	if err != nil {
		return nil, err
	}
	transport := func() *http.Transport {
		return &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 30 * time.Second,
			IdleConnTimeout:     30 * time.Second,
			DisableCompression:  true,
		}
	}
	c := &client{base: base, api: transport(), other: transport(), onDate: onDate}
	if len(s.Fingerprint) > 0 {
		c.api.TLSClientConfig = &tls.Config{
			InsecureSkipVerify: true, // the pin replaces the checks of name, issuer and dates
			VerifyConnection: func(cs tls.ConnectionState) error {
				if have := sha256.Sum256(cs.PeerCertificates[0].Raw); !bytes.Equal(have[:], s.Fingerprint) {
					return fmt.Errorf("the server's certificate has the fingerprint %x, not %x", have, s.Fingerprint)
				}
				return nil
			},
		}
	}
	return c, nil
}

// RoundTrip serves downloads, which may also come from the server itself.
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host == c.base.Host {
		return c.api.RoundTrip(req)
	}
	return c.other.RoundTrip(req)
}

func (c *client) close() {
	c.api.CloseIdleConnections()
	c.other.CloseIdleConnections()
}

// refusal is a reply that is not a success.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return fmt.Sprintf("HTTP %d: %.300s", r.status, r.text) }

// worthRetrying holds for the network, a node that is locked or not yet ready, and overload.
func worthRetrying(err error) bool {
	var r refusal
	return !errors.As(err, &r) || r.status >= 500 ||
		r.status == http.StatusNotFound || r.status == http.StatusConflict || r.status == http.StatusTooManyRequests
}

// call follows no redirect, which would take the token elsewhere. secret is
// kept out of the error, should the server quote the request.
func (c *client) call(ctx context.Context, method, path string, body, reply any, secret string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base.String()+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	req.Header.Set("X-OpenStack-Ironic-API-Version", apiVersion)
	resp, err := c.api.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil && resp.TLS != nil {
		c.onDate(date)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	switch {
	case err != nil:
		return err
	case resp.StatusCode/100 != 2:
		text := strings.TrimSpace(string(data))
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
		return refusal{resp.StatusCode, text}
	case reply == nil || len(data) == 0:
		return nil
	}
	return json.Unmarshal(data, reply)
}

// localAddress is this machine's address on the route to the server. No packet is sent.
func (c *client) localAddress(ctx context.Context) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(c.base.Hostname(), cmp.Or(c.base.Port(), "443")))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	ip := conn.LocalAddr().(*net.UDPAddr).IP
	if ip.IsLinkLocalUnicast() {
		return "", fmt.Errorf("only the link-local address %s reaches the server", ip)
	}
	return ip.String(), nil
}
