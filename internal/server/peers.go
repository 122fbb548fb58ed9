package server

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/server/api"
	"github.com/ingot-metal/ingot/internal/server/forward"
)

// describe returns what the other servers are to know of this one.
func (s *Server) describe(c *config.Config) (model.Server, error) {
	self := model.Server{Host: c.Default.Host, Group: c.Conductor.Group, Seat: c.Default.Host + "/" + s.Addr().String()}
	if !model.IsGroupName(self.Group) {
		return self, fmt.Errorf("[conductor]conductor_group %q must be at most 255 letters, digits and ._-", model.Shorten(self.Group, 80))
	}
	for _, h := range s.Services.Machines.Registry {
		self.Drivers = append(self.Drivers, h.Name)
	}
	return self, nil
}

// servePeers takes the requests that other servers forward, and returns the
// address by which they reach this one.
func (s *Server) servePeers(c *config.Config, front *api.API) (string, error) {
	seed, err := s.Services.Store.DerivedKey("peer identity")
	if err != nil {
		return "", err
	}
	if front.Peers, err = forward.New(seed); err != nil {
		return "", err
	}
	host := cmp.Or(c.Ingot.PeerAddress, c.API.HostIP)
	listener, err := s.listen(net.JoinHostPort(host, strconv.Itoa(c.Ingot.PeerPort)))
	if err != nil {
		return "", fmt.Errorf("cannot serve the other servers; see [ingot]peer_address and peer_port: %w", err)
	}
	front.Auth = forward.Trusting{Authenticator: front.Auth}
	s.serveHTTP(listener, front.Peers.TLS, s.shareLibrary(front.Peers, forward.Receive(front.Handler())))
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = c.Default.Host
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(host, port), err
}

// maxAgentURLs keeps the kernel's command line short.
const maxAgentURLs = 5

// agentParams returns the kernel parameters that lead an agent to this server
// and, should it die, to the others of its group.
func (s *Server) agentParams(fromMedium bool) string {
	roster := s.Services.Store.Roster()
	if roster.Self.AgentURL == "" {
		return ""
	}
	var urls []string
	for _, other := range roster.Group(roster.Self) {
		if other.AgentPin == roster.Self.AgentPin && len(urls) < maxAgentURLs {
			urls = append(urls, other.AgentURL)
		}
	}
	if external := s.Services.Config.Deploy.ExternalCallbackURL; fromMedium && external != "" {
		urls = []string{strings.TrimRight(external, "/")}
	}
	return fmt.Sprintf("%s=%s %s=%s", proto.ParamAPIURL, strings.Join(urls, ","), proto.ParamFingerprint, roster.Self.AgentPin)
}
