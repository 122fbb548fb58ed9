// Package openstack talks to Keystone, Neutron, Glance and Nova. It knows no node.
package openstack

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// A Kind is one of a cloud's services.
type Kind struct {
	// Name is for messages, and Type is the catalogue's.
	Name, Type string
	// Version ends the base of its paths.
	Version string
}

// Session is a login to one service. It logs in when it is first needed, so
// that a server can start while the cloud is down.
type Session struct {
	kind     Kind
	settings config.Service
	login    *tokens.AuthOptions
	http     http.Client
	// turn lets one caller at a time log in.
	turn   chan struct{}
	client atomic.Pointer[gophercloud.ServiceClient]
}

// NewSession checks the settings, and contacts nobody.
func NewSession(kind Kind, settings config.Service) (s *Session, err error) {
	s = &Session{kind: kind, settings: settings, turn: make(chan struct{}, 1)}
	for option, text := range map[string]string{"auth_url": settings.AuthURL, "endpoint_override": settings.Endpoint} {
		if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https")) {
			return nil, fmt.Errorf("%s must be an http or https URL", option)
		}
	}
	if settings.AuthType != "none" {
		if s.login, err = loginOptions(settings.Login); err != nil {
			return nil, err
		}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = settings.Timeout, 16
	// A redirect would take a password, or a caller's token, to another host.
	s.http = http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	transport.TLSClientConfig, err = tlsConfig(settings.Login)
	return s, err
}

func loginOptions(l config.Login) (*tokens.AuthOptions, error) {
	o := &tokens.AuthOptions{AllowReauth: true}
	domain := func(id, name string) (string, string) {
		if id != "" || name == "" {
			return cmp.Or(id, "default"), ""
		}
		return "", name
	}
	switch {
	case l.AuthURL == "":
		return nil, errors.New("auth_url is missing")
	case l.AuthType == "v3applicationcredential":
		if o.ApplicationCredentialID, o.ApplicationCredentialSecret = l.CredentialID, l.CredentialSecret; l.CredentialID == "" || l.CredentialSecret == "" {
			return nil, errors.New("application_credential_id or application_credential_secret is missing")
		}
		return o, nil
	case l.Password == "" || (l.Username == "" && l.UserID == ""):
		return nil, errors.New("username or password is missing")
	case l.SystemScope != "":
		o.Scope.System = true
	case l.ProjectID != "":
		o.Scope.ProjectID = l.ProjectID
	case l.ProjectName != "":
		o.Scope.ProjectName = l.ProjectName
		o.Scope.DomainID, o.Scope.DomainName = domain(l.ProjectDomainID, l.ProjectDomainName)
	default:
		return nil, errors.New("project_name, project_id or system_scope is missing")
	}
	if o.UserID, o.Password = l.UserID, l.Password; l.UserID == "" {
		o.Username = l.Username
		o.DomainID, o.DomainName = domain(l.UserDomainID, l.UserDomainName)
	}
	return o, nil
}

func tlsConfig(l config.Login) (*tls.Config, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: l.Insecure}
	if l.CAFile != "" {
		pem, err := os.ReadFile(l.CAFile)
		if err != nil {
			return nil, fmt.Errorf("cafile: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("cafile: %s holds no PEM certificate", l.CAFile)
		}
	}
	if l.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(l.CertFile, cmp.Or(l.KeyFile, l.CertFile))
		if err != nil {
			return nil, fmt.Errorf("certfile: %w", err)
		}
		secure.Certificates = []tls.Certificate{certificate}
	}
	return secure, nil
}

func (s *Session) connect(ctx context.Context) (*gophercloud.ServiceClient, error) {
	if client := s.client.Load(); client != nil {
		return client, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.settings.Timeout)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, s.explain("Keystone", ctx.Err())
	}
	if client := s.client.Load(); client != nil {
		return client, nil
	}
	provider, err := s.logIn(ctx)
	if err != nil {
		return nil, err
	}
	endpoint, err := s.locate(provider)
	if err != nil {
		return nil, err
	}
	// In the catalogue the version may be missing, or a project's ID may follow it.
	endpoint, _, _ = strings.Cut(strings.TrimRight(endpoint, "/")+"/", "/"+s.kind.Version+"/")
	endpoint = strings.TrimRight(endpoint, "/") + "/"
	client := &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: endpoint, ResourceBase: endpoint + s.kind.Version + "/", Type: s.kind.Type}
	s.client.Store(client)
	return client, nil
}

func (s *Session) logIn(ctx context.Context) (*gophercloud.ProviderClient, error) {
	if s.login == nil {
		return &gophercloud.ProviderClient{HTTPClient: s.http}, nil
	}
	provider, err := openstack.NewClient(s.settings.AuthURL)
	if err != nil {
		return nil, err
	}
	provider.HTTPClient, provider.ReauthBeforeTokenExpiration = s.http, 2*time.Minute
	if err := openstack.AuthenticateV3(ctx, provider, s.login, gophercloud.EndpointOpts{}); err != nil {
		return nil, s.loginFailure(err)
	}
	return provider, nil
}

func (s *Session) locate(provider *gophercloud.ProviderClient) (string, error) {
	if s.settings.Endpoint != "" {
		return s.settings.Endpoint, nil
	}
	result, _ := provider.GetAuthResult().(tokens.CreateResult)
	catalogue, err := result.ExtractServiceCatalog()
	if err != nil {
		return "", s.explain("Keystone", err)
	}
	for _, face := range s.settings.Interfaces {
		for _, entry := range catalogue.Entries {
			for _, e := range entry.Endpoints {
				if region := s.settings.Region; entry.Type == s.kind.Type && e.Interface == strings.TrimSuffix(face, "URL") && (region == "" || region == e.RegionID) {
					return e.URL, nil
				}
			}
		}
	}
	return "", model.Unavailable.Errorf("Keystone's catalogue has no %s endpoint of the type %s in %s",
		strings.Join(s.settings.Interfaces, " or "), s.kind.Type, cmp.Or(s.settings.Region, "any region"))
}

// Access returns the service's URL and a token that is good for a while.
func (s *Session) Access(ctx context.Context) (endpoint, token string, err error) {
	client, err := s.connect(ctx)
	if err != nil {
		return "", "", err
	}
	return client.Endpoint, client.AuthenticatedHeaders()["X-Auth-Token"], nil
}

// Timeout is how long one request may take.
func (s *Session) Timeout() time.Duration { return s.settings.Timeout }

// home returns the project of the session's own login, or nil if it has none.
func (s *Session) home(ctx context.Context) (*tokens.Project, error) {
	client, err := s.connect(ctx)
	if err != nil || s.login == nil {
		return nil, err
	}
	result, _ := client.GetAuthResult().(tokens.CreateResult)
	return result.ExtractProject()
}
