// Package auth decides who a request comes from.
package auth

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// ErrNoLogin means that a request lacks valid credentials.
var ErrNoLogin = errors.New("the user name or password is missing or wrong")

// Authenticator names the caller of a request, or refuses it.
type Authenticator interface {
	Authenticate(r *http.Request) (model.Actor, error)
}

// Anyone needs no login.
type Anyone struct{}

// Authenticate refuses only what another site has made a browser send.
func (Anyone) Authenticate(r *http.Request) (model.Actor, error) {
	if err := new(http.CrossOriginProtection).Check(r); err != nil {
		return model.Actor{}, model.Forbidden.Errorf("A web page of another site cannot use this API.")
	}
	return model.Actor{}, nil
}

// Local is Anyone for a server on a loopback address.
type Local struct{}

// Authenticate also refuses a page whose own name was pointed at loopback.
func (Local) Authenticate(r *http.Request) (model.Actor, error) {
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if !IsLoopback(host) {
		return model.Actor{}, model.Forbidden.Errorf("Without [DEFAULT]auth_strategy, this API answers only under localhost or a loopback address.")
	}
	return Anyone{}.Authenticate(r)
}

// IsLoopback reports whether a host name or address can only be this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}
